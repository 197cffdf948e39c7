#include "core/data/labels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/slips.h"

// Beyond 2^53 different whole numbers share a double, so they match by their digits.
static bool class_value(cb_text name, double *value) {
    return cb_cell_number(name, value) && fabs(*value) < 0x1p53;
}

typedef struct cb_label_slot {
    uint64_t key; // shared by names that are spelled alike
    int id;       // plus 1
} slot;

static uint64_t key_of(cb_text name) {
    double value;
    return class_value(name, &value) ? cb_hash(0, &value, sizeof value) : cb_cell_key(0, name);
}

static void index_class(cb_labels *labels, int id) {
    const uint64_t key = key_of(cb_text_of(labels->names[id]));
    size_t at = key % labels->slot_count;
    while (labels->slots[at].id != 0)
        at = (at + 1) % labels->slot_count;
    labels->slots[at] = (slot){key, id + 1};
}

static int look_up(const cb_labels *labels, cb_text name, bool takes_alike) {
    const uint64_t key = key_of(name);

    int alike = -1;
    for (size_t at = key; labels->slots && labels->slots[at %= labels->slot_count].id != 0; at++) {
        const int id = labels->slots[at].id - 1;
        if (labels->slots[at].key != key)
            continue;
        if (cb_text_equal(name, cb_text_of(labels->names[id])))
            return id;
        alike = takes_alike && alike < 0 ? id : alike;
    }
    return alike;
}

static cb_status rebuild_index(cb_labels *labels, cb_error *err) {
    const size_t slot_count = 4 * ((size_t)labels->count + 1);
    slot *slots;
    CB_TRY(CB_NEW(slots, slot_count, err));
    free(labels->slots);
    labels->slots = slots;
    labels->slot_count = slot_count;
    for (int id = 0; id < labels->count; id++)
        index_class(labels, id);
    return CB_OK;
}

cb_status cb_labels_add(cb_labels *labels, cb_text name, cb_error *err) {
    if (2 * (size_t)labels->count >= labels->slot_count)
        CB_TRY(rebuild_index(labels, err));
    CB_TRY(CB_RESERVE(labels->names, labels->capacity, (size_t)labels->count + 1, err));
    labels->names[labels->count] = cb_text_copy(name, err);
    if (!labels->names[labels->count])
        return CB_FAILED;
    index_class(labels, labels->count++);
    return CB_OK;
}

int cb_labels_find_exactly(const cb_labels *labels, cb_text name) {
    return look_up(labels, name, false);
}

int cb_labels_find(const cb_labels *labels, cb_text name) {
    const int id = look_up(labels, name, !labels->is_exact);
    double value;
    const bool is_id = id < 0 && labels->takes_ids && class_value(name, &value) && value >= 0 &&
                       value < labels->count && value == floor(value);
    return is_id ? (int)value : id;
}

void cb_labels_free(cb_labels *labels) {
    for (int id = 0; id < labels->count; id++)
        free(labels->names[id]);
    free((void *)labels->names);
    free(labels->slots);
    *labels = (cb_labels){0};
}

static int compare_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_values(const void *a, const void *b) {
    const double x = strtod(*(char *const *)a, NULL), y = strtod(*(char *const *)b, NULL);
    return x != y ? CB_ORDER(x, y) : compare_bytes(a, b);
}

cb_status cb_labels_sort(cb_labels *labels, cb_error *err) {
    bool is_numeric = true;
    double value;
    for (int id = 0; id < labels->count; id++)
        is_numeric &= cb_cell_number(cb_text_of(labels->names[id]), &value);
    if (labels->count > 0)
        qsort((void *)labels->names, (size_t)labels->count, sizeof *labels->names,
              is_numeric ? compare_values : compare_bytes);
    return rebuild_index(labels, err);
}

cb_status cb_labels_id(const cb_labels *labels, const cb_records *records, size_t row, cb_text name,
                       int *id, cb_error *err) {
    *id = cb_labels_find(labels, name);
    if (*id >= 0)
        return CB_OK;
    char cause[1024] = "";
    if (name.size < records->items[row].label.size)
        cb_string_append(cause, sizeof cause, "has '%s', which ", cb_cell_excerpt(name).text);
    cb_string_append(cause, sizeof cause, "is not among the model's classes:");
    int shown = 0;
    for (; shown < labels->count && strlen(cause) + 2 * sizeof(cb_excerpt) < sizeof cause; shown++)
        cb_string_append(cause, sizeof cause, "%s '%s'", shown > 0 ? "," : "",
                         cb_cell_excerpt(cb_text_of(labels->names[shown])).text);
    if (shown < labels->count)
        cb_string_append(cause, sizeof cause, " and %d more", labels->count - shown);
    return cb_label_refuse(
        records, row, cause,
        "Correct it, train with rows of that class, or name another column with --label.", err);
}

cb_items cb_labels_of(const cb_labels *labels, const cb_record *record) {
    switch (labels->task) {
    case CB_TASK_MULTILABEL:
        return cb_items_of(record->label, labels->separator);
    case CB_TASK_TAG:
        return (cb_items){record->label, '\n', false};
    case CB_TASK_QA:
        return (cb_items){.rest = {"", 0}};
    default:
        return (cb_items){.rest = record->label};
    }
}

cb_status cb_labels_target(const cb_labels *labels, const cb_records *records, size_t row,
                           float *target, cb_error *err) {
    const cb_text label = records->items[row].label;
    double value = 0;
    if (labels->task != CB_TASK_REGRESS) {
        int id;
        CB_TRY(cb_labels_id(labels, records, row, label, &id, err));
        value = id;
    } else if (!cb_cell_number(label, &value) || fabs(value) > FLT_MAX) {
        return cb_label_refuse(
            records, row, "is not a finite number, which regression needs",
            "Write it like 3.5, empty the cell to skip the row, or train with --task "
            "classify.",
            err);
    }
    *target = (float)value;
    return CB_OK;
}
