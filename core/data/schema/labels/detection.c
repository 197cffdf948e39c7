#include "core/data/schema/labels/detection.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/labels/label_counts.h"
#include "core/data/schema/labels/missing.h"
#include "core/data/schema/names.h"

#define EITHER_TASK "Pass --task regress for quantities, or --task classify for classes."

// ---- Lists

// The items of "Food, drink" stand in no other label. Those of "joy,pride" do.
static cb_status lists_classes(const cb_labels *cells, char separator, bool *does, cb_error *err) {
    cb_label_counts counts = {0};
    cb_status status = CB_OK;
    size_t in_lists = 0, shared = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int id = 0; id < cells->count && status == CB_OK; id++) {
            const cb_text cell = cb_text_of(cells->names[id]);
            cb_items items = cb_items_of(cell, separator);
            for (cb_text name; status == CB_OK && cb_items_next(&items, &name);) {
                const int found = cb_labels_find_exactly(&counts.spellings, name);
                if (pass == 0)
                    status = cb_label_counts_add(&counts, name, err);
                else if (name.size < cell.size)
                    in_lists++, shared += found >= 0 && counts.rows && counts.rows[found] > 1;
            }
        }
    }
    *does = in_lists > 0 && 4 * shared >= 3 * in_lists;
    cb_label_counts_free(&counts);
    return status;
}

static cb_status count_cells(cb_label_counts *cells, const cb_records *records, cb_error *err) {
    return cb_label_counts_add_rows(cells, &(cb_labels){.type = CB_LABEL_CLASS}, records, err);
}

cb_status cb_labels_find_separator(cb_labels *labels, const cb_records *records, cb_error *err) {
    static const char separators[] = ",|;";
    cb_label_counts cells = {0};
    cb_status status = count_cells(&cells, records, err);
    for (const char *s = separators; *s && !labels->separator && status == CB_OK; s++) {
        bool fits = false;
        if (labels->type == CB_LABEL_DETECT)
            status = lists_classes(&cells.spellings, *s, &fits, err);
        for (int id = 0; labels->type != CB_LABEL_DETECT && id < cells.spellings.count; id++)
            fits |= strchr(cells.spellings.names[id], *s) != NULL;
        labels->separator = fits ? *s : '\0';
    }
    cb_label_counts_free(&cells);
    return status;
}

// ---- Numbers

enum { ROWS_OF_A_CODE = 4 }; // at least, on average

// Of the different numbers.
typedef struct {
    int count, fractions, halves;
    int sections; // such as 2.13, but not 2.0, 0.3 or 2.05
    int twins;    // fractions that equal another, as 1.10 does 1.1
    int padded;   // such as 007
    double least, most;
} number_summary;

static number_summary describe_numbers(const cb_labels *spellings) {
    number_summary f = {.least = INFINITY, .most = -INFINITY};
    for (int id = 0; id < spellings->count; id++) {
        const char *name = spellings->names[id], *point = strchr(name, '.');
        double value;
        if (!cb_cell_number(cb_text_of(name), &value) || cb_may_be_placeholder(cb_text_of(name)))
            continue;
        const bool is_fraction = value != floor(value);
        const bool is_twin = cb_labels_find_similar(spellings, cb_text_of(name)) != id;
        f.count += is_fraction || !is_twin;
        f.fractions += is_fraction, f.halves += value - floor(value) == 0.5;
        f.sections += is_fraction && value > 1 && point && point[1] != '0' && strlen(point) <= 3;
        f.twins += is_fraction && is_twin;
        f.padded += name[0] == '0' && isdigit((unsigned char)name[1]);
        f.least = CB_MIN(f.least, value), f.most = CB_MAX(f.most, value);
    }
    return f;
}

// Whether a word of the label column's name is listed: "price" in "sale_price" and "SalePrice".
static bool is_named(const cb_records *records, const char *list) {
    for (const char *word = records->label, *end; word && *word; word = end) {
        for (end = word + 1; isalpha((unsigned char)*end) &&
                             !(islower((unsigned char)end[-1]) && isupper((unsigned char)*end));)
            end++;
        if (cb_name_is_listed((cb_text){word, (size_t)(end - word)}, list))
            return true;
    }
    return false;
}

static cb_status choose_for_numbers(cb_labels *labels, const cb_records *records, number_summary f,
                                    cb_error *err) {
    const bool names_classes = is_named(
        records, "category,class,code,id,intent,topic,type,group,cluster,section,band,bucket,bin");
    const bool names_quantity =
        !names_classes && is_named(records, "price,cost,amount,salary,income,revenue,sales,age,"
                                            "count,score,duration,weight,likes,views,votes");
    const bool repeats = (size_t)f.count * ROWS_OF_A_CODE <= records->count;
    const bool has_sections = f.sections == f.count && f.halves < f.count;
    if (f.fractions > 0 && repeats && !names_quantity &&
        (names_classes || has_sections || (f.twins > 0 && f.sections > f.count / 2)))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the labels are %d numbers from %g to %g that each stand in many rows, "
                       "so they may be codes. " EITHER_TASK,
                       records->path, f.count, f.least, f.most);

    const bool is_dense = f.most - f.least < 2 * f.count;
    const bool is_scale = f.count <= 2 || (is_dense && f.count <= CB_FEW_VALUES);
    const bool are_ids = is_dense && f.least <= 1;
    const bool are_codes = f.padded > 0 || names_classes || f.least >= 0x1p53;
    labels->type = CB_LABEL_NUMBER;
    if (f.fractions > 0)
        return CB_OK;
    if (names_quantity && !is_scale && !are_codes) {
        labels->remark = "the column's name suggests quantities; --task classify makes classes";
        return CB_OK;
    }
    if (!are_ids && !are_codes && f.count > CB_FEW_VALUES)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the labels are %d different whole numbers from %.0f to %.0f, which may "
                       "be quantities or codes. " EITHER_TASK,
                       records->path, f.count, f.least, f.most);
    labels->type = CB_LABEL_CLASS;
    if (f.count > 2 && !are_codes)
        labels->remark = "whole numbers are classes; --task regress makes them quantities";
    return CB_OK;
}

// A few words among them are errors to report, not a reason to classify.
static cb_status detect_among_numbers(cb_labels *labels, const cb_records *records, cb_error *err) {
    cb_label_counts cells = {0};
    cb_status status = count_cells(&cells, records, err);
    if (status == CB_OK)
        status = choose_for_numbers(labels, records, describe_numbers(&cells.spellings), err);
    cb_label_counts_free(&cells);
    return status;
}

static bool has_fraction(const cb_label *label) {
    return label->number > floor(label->number);
}

cb_status cb_labels_detect_type(cb_labels *labels, const cb_records *records, cb_error *err) {
    size_t numbers = 0, fractions = 0, lists = 0, bracketed = 0;
    for (const cb_record *r = records->items; r < records->items + records->count; r++) {
        lists += cb_cell_is_list(r->label.text);
        bracketed += cb_cell_has_brackets(r->label.text);
        numbers += !isnan(r->label.number), fractions += has_fraction(&r->label);
    }
    const bool are_numbers = 2 * numbers > records->count;
    const bool is_plainly_lists =
        labels->separator || (lists > 0 && 2 * bracketed > records->count);
    if (!is_plainly_lists && numbers < records->count && !(are_numbers && fractions > 0))
        CB_TRY(cb_labels_find_separator(labels, records, err));
    labels->type = is_plainly_lists || labels->separator ? CB_LABEL_SET : CB_LABEL_CLASS;
    if (labels->separator && !is_plainly_lists)
        cb_log(CB_NOTE,
               "%s: reading '%c' as separating several labels; if each cell is one class, pass "
               "--task classify.",
               records->path, labels->separator);
    if (labels->type != CB_LABEL_CLASS || !are_numbers)
        return CB_OK;
    if (labels->count == 0)
        return detect_among_numbers(labels, records, err);
    for (const cb_record *r = records->items; r < records->items + records->count; r++)
        if (has_fraction(&r->label) && cb_labels_find(labels, r->label.text) < 0)
            labels->type = CB_LABEL_NUMBER; // the names that were given are not for these
    return CB_OK;
}
