#include "core/data/slips.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/names.h"

// Above this many classes, fewer than two rows a class means that the column is something else.
enum { FEW_CLASSES = 20 };

#define OR_KEEP_IT ", or pass --task classify to make it a class."

typedef struct {
    size_t rows, first_row;
    char *folded; // the name without differences of case, Unicode form or a final point
} class_facts;

cb_status cb_label_refuse(const cb_records *records, size_t row, const char *cause, const char *fix,
                          cb_error *err) {
    const cb_record *record = &records->items[row];
    return CB_FAIL(err, CB_BAD_INPUT, "%s:%zu: the label '%s' %s. %s", records->path, record->line,
                   cb_cell_excerpt(record->label).text, cause, fix);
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
    return cb_name_is_listed(label, "nan,inf,+inf,#N/A,#DIV/0!,#VALUE!,#REF!,#NAME?") ||
           (is_among_numbers && cb_name_is_listed(label, "infinity,NA,N/A,<NA>,null,none,?,\\N"));
}

static cb_status check_class(const cb_records *records, const class_facts *facts,
                             bool is_among_numbers, cb_error *err) {
    const size_t row = facts->first_row;
    const cb_text label = records->items[row].label;
    double value;
    if (marks_missing_value(label, is_among_numbers))
        return cb_label_refuse(records, row, "is not a value",
                               "Empty the cell to skip the row" OR_KEEP_IT, err);
    if (is_numbers_with_commas(label))
        return cb_label_refuse(records, row, "has a decimal comma, or lists several classes",
                               "Write a fraction with a point, give each row one class" OR_KEEP_IT,
                               err);
    if (is_among_numbers && facts->rows == 1 && !cb_cell_number(label, &value))
        return cb_label_refuse(records, row, "stands only once, among numbers",
                               "Correct it, remove any lines above the header" OR_KEEP_IT, err);
    return CB_OK;
}

static cb_status fold(const char *name, char **folded, cb_error *err) {
    *folded = (char *)utf8proc_NFKC_Casefold((const uint8_t *)name);
    if (!*folded)
        *folded = cb_text_copy(cb_text_of(name), err);
    if (!*folded)
        return CB_FAILED;
    const size_t size = strlen(*folded);
    if (size > 1 && (*folded)[size - 1] == '.')
        (*folded)[size - 1] = '\0';
    return CB_OK;
}

// Among spellings of one name, the most frequent comes first.
static int compare_folded(const void *a, const void *b) {
    const class_facts *x = a, *y = b;
    const int order = strcmp(x->folded, y->folded);
    if (order != 0)
        return order;
    return x->rows != y->rows ? (x->rows < y->rows ? 1 : -1)
                              : (x->first_row > y->first_row) - (x->first_row < y->first_row);
}

static cb_status check_spellings(const cb_labels *labels, const cb_records *records,
                                 class_facts *facts, cb_error *err) {
    for (int id = 0; id < labels->count; id++)
        CB_TRY(fold(labels->names[id], &facts[id].folded, err));
    qsort(facts, (size_t)labels->count, sizeof *facts, compare_folded);
    for (int i = 1; i < labels->count; i++) {
        if (strcmp(facts[i - 1].folded, facts[i].folded) != 0)
            continue;
        const cb_record *usual = &records->items[facts[i - 1].first_row];
        char cause[256] = "";
        cb_string_append(
            cause, sizeof cause,
            "differs from '%s' on line %zu only in case, Unicode form or a final point",
            cb_cell_excerpt(usual->label).text, usual->line);
        return cb_label_refuse(records, facts[i].first_row, cause, "Spell them alike" OR_KEEP_IT,
                               err);
    }
    return CB_OK;
}

static cb_status check_classes(const cb_labels *labels, const cb_records *records,
                               class_facts *facts, cb_error *err) {
    size_t numbers = 0;
    for (size_t row = 0; row < records->count; row++) {
        const cb_text label = records->items[row].label;
        class_facts *own = &facts[cb_labels_find(labels, label)];
        double value;
        numbers += cb_cell_number(label, &value);
        if (own->rows++ == 0)
            own->first_row = row;
    }
    for (int id = 0; id < labels->count; id++)
        CB_TRY(check_class(records, &facts[id], 2 * numbers > records->count, err));
    if (labels->count > FEW_CLASSES && 2 * (size_t)labels->count > records->count)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: %d different labels in %zu rows is fewer than two rows a class. Name "
                       "another column with --label, or pass --task regress or --task classify.",
                       records->path, labels->count, records->count);
    return check_spellings(labels, records, facts, err);
}

cb_status cb_labels_check_slips(const cb_labels *labels, const cb_records *records, cb_error *err) {
    class_facts *facts;
    CB_TRY(CB_NEW(facts, (size_t)labels->count, err));
    const cb_status status = check_classes(labels, records, facts, err);
    for (int id = 0; id < labels->count; id++)
        free(facts[id].folded);
    free(facts);
    return status;
}
