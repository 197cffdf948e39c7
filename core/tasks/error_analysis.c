#include "core/tasks/error_analysis.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"

enum { MISTAKES = 20, LONGEST_NAME = 200 };

static double share(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

json_t *cb_per_class_json(const cb_accumulator *accumulator, const cb_labels *labels) {
    json_t *classes = labels->count > 0 ? json_object() : NULL;
    for (int id = 0; id < labels->count; id++) {
        const cb_class_counts c = accumulator->counts[id];
        const cb_tag tag = cb_tag_of(cb_text_of(labels->names[id]));
        if (accumulator->types && (accumulator->types[id] != id || tag.prefix == 'O'))
            continue;
        char type[256];
        snprintf(type, sizeof type, "%.*s", (int)tag.type.size, tag.type.bytes);
        json_object_set_new(
            classes, accumulator->types && tag.type.size < sizeof type ? type : labels->names[id],
            json_pack("{s:f, s:f, s:f, s:I}", "precision", share(c.both, c.predicted), "recall",
                      share(c.both, c.labelled), "f1", cb_f1_of(c), "support",
                      (json_int_t)c.labelled));
    }
    return classes;
}

const json_t *cb_rows_shown(const json_t *results, const char *part) {
    const json_t *metrics = json_object_get(results, part);
    return strcmp(part, "train") == 0 && cb_integer_at(metrics, "truncated") > 0 &&
                   json_object_get(results, "train_rows")
               ? json_object_get(results, "train_rows")
               : json_object_get(metrics, "n");
}

typedef struct {
    cb_row_result verdict;
    size_t row;
} instance;

static int by_classes(const void *a, const void *b) {
    const cb_row_result *x = &((const instance *)a)->verdict, *y = &((const instance *)b)->verdict;
    return x->label != y->label ? CB_ORDER(x->label, y->label)
                                : CB_ORDER(x->predicted, y->predicted);
}

static int most_confident_first(const void *a, const void *b) {
    const instance *x = a, *y = b;
    const int order = CB_ORDER(y->verdict.confidence, x->verdict.confidence);
    return order != 0 ? order : CB_ORDER(x->row, y->row);
}

static json_t *confusion(instance *cases, size_t count) {
    json_t *cells = json_array();
    qsort(cases, count, sizeof *cases, by_classes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_classes(&cases[first], &cases[end]) == 0)
            end++;
        json_array_append_new(cells, json_pack("[i, i, I]", (int)cases[first].verdict.label,
                                               (int)cases[first].verdict.predicted,
                                               (json_int_t)(end - first)));
    }
    return cells;
}

static json_t *name(const cb_labels *labels, float id) {
    if (id < 0)
        return json_null();
    char start[LONGEST_NAME + sizeof "..."];
    cb_cell_shorten(start, sizeof start, cb_text_of(labels->names[(int)id]));
    return cb_json_string(start);
}

static json_t *describe_miss(cb_row_result v, const cb_labels *labels) {
    if (labels->task == CB_TASK_REGRESS)
        return json_pack("{s:o}", "predicted", cb_json_number(v.predicted));
    if (labels->task == CB_TASK_QA)
        return json_pack("{s:[I, I], s:o}", "predicted_span", (json_int_t)v.answer.begin,
                         (json_int_t)v.answer.end, "confidence", cb_json_number(v.confidence));
    return json_pack("{s:o, s:o, s:o}", "label", name(labels, v.label), "predicted",
                     name(labels, v.predicted), "confidence", cb_json_number(v.confidence));
}

static json_t *mistakes(instance *cases, size_t count, const cb_labels *labels,
                        const cb_records *records) {
    json_t *list = json_array();
    qsort(cases, count, sizeof *cases, most_confident_first);
    for (const instance *c = cases; c < cases + count && json_array_size(list) < MISTAKES; c++) {
        const cb_record *record = &records->items[c->row];
        if (c->verdict.label == c->verdict.predicted)
            continue;
        json_t *place = json_pack("{s:I, s:I}", "row", (json_int_t)record->row + 1, "line",
                                  (json_int_t)record->line);
        json_array_append_new(list, cb_json_merge(place, describe_miss(c->verdict, labels)));
    }
    return list;
}

cb_status cb_error_analysis_json(const cb_accumulator *accumulator, const cb_labels *labels,
                                 const cb_records *records, json_t **analysis, cb_error *err) {
    instance *cases;
    size_t count = 0;
    CB_TRY(CB_NEW(cases, accumulator->rows, err));
    for (size_t row = 0; row < accumulator->rows; row++)
        if (isfinite(accumulator->results[row].confidence))
            cases[count++] = (instance){accumulator->results[row], row};
    json_t *cells = labels->task == CB_TASK_CLASSIFY ? confusion(cases, count) : NULL;
    *analysis = json_pack("{s:s*, s:o*, s:o*, s:o}", "unit",
                          labels->task == CB_TASK_TAG  ? "entities"
                          : labels->task == CB_TASK_QA ? "answers"
                                                       : NULL,
                          "per_class", cb_per_class_json(accumulator, labels), "confusion", cells,
                          "mistakes", mistakes(cases, count, labels, records));
    free(cases);
    return cb_json_memory(err);
}
