#include "core/data/labels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/slips.h"

// Beyond 2^53 different whole numbers share a double, so they match by their digits.
static bool class_value(cb_text name, double *value) {
    return cb_cell_number(name, value) && fabs(*value) < 0x1p53;
}

// The slot that holds the class, or the empty one where it belongs.
static int *find_slot(const cb_labels *labels, cb_text name) {
    double value = 0, other;
    const bool is_number = class_value(name, &value);
    size_t at = is_number ? cb_hash(0, &value, sizeof value) : cb_hash(0, name.bytes, name.size);
    for (;; at++) {
        int *slot = &labels->slots[at % labels->slot_count];
        if (*slot == 0)
            return slot;
        const cb_text held = cb_text_of(labels->names[*slot - 1]);
        if (cb_text_equal(held, name) || (is_number && class_value(held, &other) && other == value))
            return slot;
    }
}

static void index_class(cb_labels *labels, int id) {
    int *slot = find_slot(labels, cb_text_of(labels->names[id]));
    if (*slot == 0)
        *slot = id + 1;
}

static cb_status rebuild_index(cb_labels *labels, cb_error *err) {
    const size_t slot_count = 4 * ((size_t)labels->count + 1);
    int *slots;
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

int cb_labels_find(const cb_labels *labels, cb_text name) {
    return labels->slots ? *find_slot(labels, name) - 1 : -1;
}

void cb_labels_free(cb_labels *labels) {
    for (int id = 0; id < labels->count; id++)
        free(labels->names[id]);
    free((void *)labels->names);
    free(labels->slots);
    *labels = (cb_labels){0};
}

static cb_status refuse_unknown(const cb_labels *labels, const cb_records *records, size_t row,
                                cb_error *err) {
    char cause[1024] = "is not among the model's classes:";
    int id = 0;
    for (; id < labels->count && strlen(cause) + 2 * sizeof(cb_excerpt) < sizeof cause; id++)
        cb_string_append(cause, sizeof cause, "%s '%s'", id > 0 ? "," : "",
                         cb_cell_excerpt(cb_text_of(labels->names[id])).text);
    if (id < labels->count)
        cb_string_append(cause, sizeof cause, " and %d more", labels->count - id);
    return cb_label_refuse(
        records, row, cause,
        "Correct it, train with rows of that class, or name another column with --label.", err);
}

cb_status cb_labels_target(const cb_labels *labels, const cb_records *records, size_t row,
                           float *target, cb_error *err) {
    const cb_text label = records->items[row].label;
    double value = 0;
    if (labels->task != CB_TASK_REGRESS) {
        value = cb_labels_find(labels, label);
        if (value < 0)
            return refuse_unknown(labels, records, row, err);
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

static cb_task_kind detect_task(const cb_records *records) {
    size_t numbers = 0, fractions = 0;
    double value;
    for (size_t row = 0; row < records->count; row++)
        if (cb_cell_number(records->items[row].label, &value))
            numbers++, fractions += value != floor(value);
    // A few words among fractions are faults to report, not a reason to classify.
    return 2 * numbers > records->count && fractions > 0 ? CB_TASK_REGRESS : CB_TASK_CLASSIFY;
}

// "1.0" as "1", so that a class's name does not depend on which spelling comes first.
static cb_text without_zero_fraction(cb_text name) {
    double value;
    size_t size = name.size;
    while (size > 0 && name.bytes[size - 1] == '0')
        size--;
    if (size > 1 && name.bytes[size - 1] == '.' &&
        class_value((cb_text){name.bytes, size - 1}, &value) && class_value(name, &value))
        name.size = size - 1;
    return name;
}

static int compare_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_values(const void *a, const void *b) {
    const double x = strtod(*(char *const *)a, NULL), y = strtod(*(char *const *)b, NULL);
    return x != y ? (x > y) - (x < y) : compare_bytes(a, b);
}

static cb_status check_class_count(const cb_labels *labels, const cb_records *records,
                                   cb_error *err) {
    if (labels->count == 1)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: every row has the label '%s', and a classifier needs two classes. Add "
                       "rows of another class, or name another column with --label.",
                       records->path, cb_cell_excerpt(cb_text_of(labels->names[0])).text);
    if (labels->count > CB_MAX_CLASSES)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: there are more than %d different labels, the limit for classes. Name "
                       "another column with --label, or pass --task regress for quantities.",
                       records->path, CB_MAX_CLASSES);
    return CB_OK;
}

static cb_status collect_classes(cb_labels *labels, const cb_records *records, cb_error *err) {
    bool is_numeric = true;
    for (size_t row = 0; row < records->count && labels->count <= CB_MAX_CLASSES; row++) {
        const cb_text label = records->items[row].label;
        double value;
        if (cb_labels_find(labels, label) >= 0)
            continue;
        is_numeric &= cb_cell_number(label, &value);
        CB_TRY(cb_labels_add(labels, without_zero_fraction(label), err));
    }
    CB_TRY(check_class_count(labels, records, err));
    qsort((void *)labels->names, (size_t)labels->count, sizeof *labels->names,
          is_numeric ? compare_values : compare_bytes);
    return rebuild_index(labels, err);
}

cb_status cb_labels_collect(cb_labels *labels, const cb_records *records, cb_task_kind task,
                            cb_error *err) {
    if (records->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there are no labelled rows. Add some.",
                       records->path);
    labels->task = task == CB_TASK_DETECT ? detect_task(records) : task;
    if (labels->task == CB_TASK_CLASSIFY) {
        CB_TRY(collect_classes(labels, records, err));
        return task == CB_TASK_DETECT ? cb_labels_check_slips(labels, records, err) : CB_OK;
    }
    float target;
    for (size_t row = 0; row < records->count; row++)
        CB_TRY(cb_labels_target(labels, records, row, &target, err));
    return CB_OK;
}
