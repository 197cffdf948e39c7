#include "lib/predict/prediction.h"

#include "core/io/escape.h"
#include "core/io/json.h"

static cb_status format_fields(const json_t *fields, cb_buffer *out, cb_error *err) {
    CB_TRY(cb_json_memory(err));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        CB_TRY(cb_buffer_append(out, "\t", i > 0, err));
        CB_TRY(cb_display_append(out, json_string_value(json_array_get(fields, i)), err));
    }
    return cb_buffer_append(out, "\n", 1, err);
}

cb_status cb_prediction_format(const cb_prediction *p, cb_buffer *out, cb_error *err) {
    json_t *row = p->style->json ? cb_prediction_json(p) : cb_prediction_fields(p);
    const cb_status status = (p->style->json ? cb_display_json : format_fields)(row, out, err);
    json_decref(row);
    return status;
}
