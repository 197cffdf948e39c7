#include "core/data/labels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/names.h"

// Above this many classes, a column with fewer than two rows a class is taken for a mistake.
enum { FEW_CLASSES = 20 };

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

static cb_status refuse(const cb_records *records, size_t row, const char *cause, const char *fix,
                        cb_error *err) {
    const cb_record *record = &records->items[row];
    return CB_FAIL(err, CB_BAD_INPUT, "%s:%zu: the label '%s' %s. %s", records->path, record->line,
                   cb_cell_excerpt(record->label).text, cause, fix);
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
    return refuse(records, row, cause,
                  "Correct it, train with rows of that class, or name another column with --label.",
                  err);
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
        return refuse(records, row, "is not a finite number, which regression needs",
                      "Write it like 3.5, empty the cell to skip the row, or train with --task "
                      "classify.",
                      err);
    }
    *target = (float)value;
    return CB_OK;
}

// "3,5" may be three and a half, or the classes 3 and 5.
static bool is_numbers_with_commas(cb_text label) {
    if (!cb_cell_holds(label, ','))
        return false;
    double value;
    for (cb_text item; cb_list_next(&label, &item);)
        if (!cb_cell_number(item, &value))
            return false;
    return true;
}

// "none" or "NA" may well name a class among words, but not among numbers.
static bool marks_missing_value(cb_text label, bool is_among_numbers) {
    return cb_name_is_listed(label, "nan,inf,+inf,#N/A") ||
           (is_among_numbers && cb_name_is_listed(label, "infinity,NA,N/A,<NA>,null,none,?,-,\\N"));
}

static cb_status detect_task(const cb_records *records, cb_task_kind *task, cb_error *err) {
    size_t numbers = 0, fractions = 0;
    double value;
    for (size_t row = 0; row < records->count; row++)
        if (cb_cell_number(records->items[row].label, &value))
            numbers++, fractions += value != floor(value);
    const bool is_numeric = 2 * numbers > records->count;
    *task = is_numeric && fractions > 0 ? CB_TASK_REGRESS : CB_TASK_CLASSIFY;
    for (size_t row = 0; row < records->count && numbers < records->count; row++) {
        const cb_text label = records->items[row].label;
        if (marks_missing_value(label, is_numeric))
            return refuse(records, row, "is not a value",
                          "Empty the cell to skip the row, or pass --task classify to make it a "
                          "class.",
                          err);
        if (is_numbers_with_commas(label))
            return refuse(records, row, "has a decimal comma, or lists several classes",
                          "Write a fraction with a point, give each row one class, or pass --task "
                          "classify to make it a class.",
                          err);
    }
    return CB_OK;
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

static int compare_without_case(const void *a, const void *b) {
    const int order = strcasecmp(*(char *const *)a, *(char *const *)b);
    return order != 0 ? order : compare_bytes(a, b);
}

static cb_status sort_classes(cb_labels *labels, int (*compare)(const void *, const void *),
                              cb_error *err) {
    qsort((void *)labels->names, (size_t)labels->count, sizeof *labels->names, compare);
    return rebuild_index(labels, err);
}

static cb_status check_spellings(cb_labels *labels, const cb_records *records, cb_error *err) {
    CB_TRY(sort_classes(labels, compare_without_case, err));
    for (size_t row = 0; row < records->count; row++) {
        const int id = cb_labels_find(labels, records->items[row].label);
        if (id + 1 == labels->count || strcasecmp(labels->names[id], labels->names[id + 1]) != 0)
            continue;
        char cause[128] = "";
        cb_string_append(cause, sizeof cause, "differs from '%s' only in case",
                         cb_cell_excerpt(cb_text_of(labels->names[id + 1])).text);
        return refuse(records, row, cause,
                      "Spell them alike, or pass --task classify to keep them apart.", err);
    }
    return CB_OK;
}

static cb_status check_class_count(const cb_labels *labels, const cb_records *records,
                                   bool is_asked_for, cb_error *err) {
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
    if (!is_asked_for && labels->count > FEW_CLASSES && 2 * (size_t)labels->count > records->count)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: %d different labels in %zu rows is fewer than two rows a class. Name "
                       "another column with --label, or pass --task regress or --task classify.",
                       records->path, labels->count, records->count);
    return CB_OK;
}

static cb_status collect_classes(cb_labels *labels, const cb_records *records, bool is_asked_for,
                                 cb_error *err) {
    bool is_numeric = true;
    for (size_t row = 0; row < records->count && labels->count <= CB_MAX_CLASSES; row++) {
        const cb_text label = records->items[row].label;
        double value;
        if (cb_labels_find(labels, label) >= 0)
            continue;
        is_numeric &= cb_cell_number(label, &value);
        CB_TRY(cb_labels_add(labels, without_zero_fraction(label), err));
    }
    CB_TRY(check_class_count(labels, records, is_asked_for, err));
    if (!is_asked_for)
        CB_TRY(check_spellings(labels, records, err));
    return sort_classes(labels, is_numeric ? compare_values : compare_bytes, err);
}

cb_status cb_labels_collect(cb_labels *labels, const cb_records *records, cb_task_kind task,
                            cb_error *err) {
    if (records->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there are no labelled rows. Add some.",
                       records->path);
    labels->task = task;
    if (task == CB_TASK_DETECT)
        CB_TRY(detect_task(records, &labels->task, err));
    if (labels->task == CB_TASK_CLASSIFY)
        return collect_classes(labels, records, task == CB_TASK_CLASSIFY, err);
    float target;
    for (size_t row = 0; row < records->count; row++)
        CB_TRY(cb_labels_target(labels, records, row, &target, err));
    return CB_OK;
}
