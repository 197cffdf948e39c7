#include "lib/predict/prediction_writer.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/cell.h"

// ---- CSV and TSV

// The header, or a row, as it is being written.
typedef struct {
    const cb_prediction_writer *writer;
    const cb_task *task;
    bool is_header;
    cb_buffer *cell, *out;
} csv_line;

// Puts the cell, and empties it.
static cb_status end_cell(const csv_line *line, cb_error *err) {
    CB_TRY(cb_put_cell(&line->writer->rows, cb_buffer_text(line->cell), line->out, err));
    line->cell->size = 0;
    return CB_OK;
}

// Numbers are rounded and labels are joined. Spans keep the form that they have in JSON.
static cb_status format_value(const csv_line *line, const json_t *value, cb_error *err) {
    const bool is_span = line->task->type->has_windows;
    if (!is_span && json_is_number(value))
        return cb_buffer_printf(line->cell, err, "%.6g", json_number_value(value));
    if (is_span || !json_is_array(value) || line->writer->lists_labels)
        return cb_json_cell(value ? value : json_null(), line->cell, err);
    for (size_t i = 0; i < json_array_size(value); i++)
        CB_TRY(cb_buffer_printf(line->cell, err, "%.*s%s", i > 0, &line->task->labels.separator,
                                json_string_value(json_array_get(value, i))));
    return CB_OK;
}

// In the column NAME, or NAME_SUFFIX.
static cb_status put_result(const csv_line *line, const char *name, const char *suffix,
                            const json_t *value, cb_error *err) {
    CB_TRY(line->is_header
               ? cb_buffer_printf(line->cell, err, "%s%s%s%s", line->writer->rows.prefix, name,
                                  suffix ? "_" : "", suffix ? suffix : "")
               : format_value(line, value, err));
    return end_cell(line, err);
}

// Flattens the task's cells(): each rank of --top-k and each class's probability is a column.
static cb_status put_results(const csv_line *line, json_t *results, int64_t top_k, cb_error *err) {
    const json_t *ranked = json_object_get(results, "predictions");
    const int ranks = ranked ? (int)CB_MIN(top_k, line->task->labels.count) : 1;
    const char *key;
    json_t *value;
    CB_TRY(cb_json_memory(err));
    CB_TRY(put_result(line, "prediction", NULL, json_object_get(results, "prediction"), err));
    for (int rank = 1; rank < ranks; rank++) {
        char number[16];
        snprintf(number, sizeof number, "%d", rank + 1);
        CB_TRY(put_result(line, "prediction", number, json_array_get(ranked, (size_t)rank), err));
    }
    json_object_foreach(results, key, value) {
        if (strcmp(key, "prediction") != 0 && value != ranked && !json_is_object(value))
            CB_TRY(put_result(line, key, NULL, value, err));
    }
    json_object_foreach(json_object_get(results, "probabilities"), key, value) {
        CB_TRY(put_result(line, "probability", key, value, err));
    }
    return CB_OK;
}

// The header if `cells` is NULL.
static cb_status put_line(const cb_prediction_writer *writer, const cb_text *cells,
                          const cb_prediction *p, cb_buffer *out, cb_error *err) {
    cb_buffer cell = {0};
    const csv_line line = {writer, p->task, !cells, &cell, out};
    json_t *results = p->task->type->cells(p);
    cb_status status = cb_put_cells(&writer->rows, cells, out, err);
    if (status == CB_OK)
        status = put_results(&line, results, p->style->top_k, err);
    if (status == CB_OK)
        cb_end_line(out);
    json_decref(results);
    cb_buffer_free(&cell);
    return status;
}

// ---- Any format

cb_status cb_prediction_writer_start(cb_prediction_writer *writer, const cb_prediction *prediction,
                                     bool has_bom, cb_buffer *out, cb_error *err) {
    const cb_labels *labels = &prediction->task->labels;
    for (int id = 0; id < labels->count; id++)
        writer->lists_labels |= cb_cell_holds(cb_text_of(labels->names[id]), labels->separator);
    CB_TRY(cb_row_writer_start(
        &writer->rows, (const char *const[]){"prediction", "probabilit", NULL}, has_bom, out, err));
    return cb_is_delimited(writer->rows.format) ? put_line(writer, NULL, prediction, out, err)
                                                : CB_OK;
}

cb_status cb_prediction_writer_add(const cb_prediction_writer *writer, cb_input_row row,
                                   const cb_prediction *p, cb_buffer *out, cb_error *err) {
    return cb_is_delimited(writer->rows.format)
               ? put_line(writer, row.cells, p, out, err)
               : cb_put_object(&writer->rows, row, p->task->type->cells(p), out, err);
}

// ---- Earlier results

static bool has_result_keys(const cb_prediction_writer *writer, const cb_prediction *p,
                            cb_text line) {
    char key[sizeof writer->rows.prefix + 32];
    snprintf(key, sizeof key, "%sprediction", writer->rows.prefix);
    json_error_t problem;
    json_t *row = cb_json_load(line, 0, false, &problem);
    const bool has_spans = (json_object_get(row, "entities") && json_object_size(row) == 1) ||
                           (json_object_get(row, "answer") && json_object_get(row, "probability"));
    const bool has_keys = writer->rows.format == CB_FORMAT_JSONL ? json_object_get(row, key) != NULL
                          : p->task->type->has_windows
                              ? has_spans
                              : json_object_get(row, "logits") && !json_object_get(row, "text");
    json_decref(row);
    return has_keys;
}

// One of the model's classes, and then its probability as "0.7311".
static bool starts_with_class(const cb_labels *labels, cb_text line) {
    cb_scanner fields = cb_scanner_start(line);
    fields.delimiter = '\t';
    const cb_text name = cb_scan_field(&fields).text, share = cb_scan_field(&fields).text;
    double number;
    for (int id = 0; id < labels->count; id++)
        if (cb_text_equal(name, cb_text_of(labels->names[id])))
            return share.size == strlen("0.7311") && cb_cell_number(share, &number) && number <= 1;
    return false;
}

bool cb_prediction_writer_is_own(const cb_prediction_writer *writer,
                                 const cb_prediction *prediction, cb_text header, cb_text old) {
    if (cb_is_delimited(writer->rows.format))
        return cb_starts_with_header(old, header);
    cb_scanner lines = cb_scanner_start(cb_text_trim(old));
    const cb_text first = cb_scan_line(&lines);
    if (writer->rows.format == CB_FORMAT_JSONL || prediction->style->json)
        return has_result_keys(writer, prediction, first);
    return starts_with_class(&prediction->task->labels, first);
}
