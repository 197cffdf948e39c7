#include "core/data/schema/labels/amounts.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/labels/checks.h"
#include "core/data/schema/labels/missing.h"

typedef struct {
    char digits[64]; // with the sign, points and commas
    cb_text unit;
    bool has_fraction;
} amount;

// The size of the first of the strings that the text has at `at`, or 0.
static size_t size_of_any(cb_text text, size_t at, const char *const *strings) {
    for (const cb_text rest = {text.bytes + at, text.size - at}; *strings; strings++)
        if (cb_text_starts_with(rest, cb_text_of(*strings)))
            return strlen(*strings);
    return 0;
}

static size_t size_of_unit(cb_text cell, size_t at) {
    static const char *const units[] = {"%",   "US$", "R$",  "USD", "EUR",       "GBP",
                                        "CHF", "JPY", "INR", "kr",  "z\xc5\x82", NULL};
    int32_t code = 0;
    const size_t size = cb_char_decode(cell, at, &code);
    return utf8proc_category(code) == UTF8PROC_CATEGORY_SC ? size : size_of_any(cell, at, units);
}

static bool has_three_digits(cb_text cell, size_t at) {
    size_t end = at;
    while (end < cell.size && isdigit((unsigned char)cell.bytes[end]))
        end++;
    return end - at == 3;
}

// Whether the cell is one number, with at most one unit before or after it.
static bool read_amount(cb_text cell, amount *a) {
    static const char *const minuses[] = {"-", "\xe2\x88\x92", NULL};
    static const char *const gaps[] = {
        " ", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "'", "\xe2\x80\x99", NULL};
    *a = (amount){.unit = {"", 0}};
    if (cell.size >= sizeof a->digits)
        return false;
    size_t size = 0, digits = 0;
    bool has_ended = false;
    for (size_t at = 0, step; at < cell.size; at += step) {
        const char c = cell.bytes[at];
        if (isdigit((unsigned char)c) || c == '.' || c == ',') {
            if (has_ended)
                return false;
            digits += c != '.' && c != ',';
            a->has_fraction |= (c == '.' || c == ',') && !has_three_digits(cell, at + 1);
            a->digits[size++] = c, step = 1;
        } else if (size == 0 && (step = c == '+' ? 1 : size_of_any(cell, at, minuses)) > 0) {
            a->digits[size++] = c == '+' ? '+' : '-';
        } else if ((step = size_of_any(cell, at, gaps)) > 0) {
            has_ended |= digits > 0 && !has_three_digits(cell, at + step);
        } else if (a->unit.size == 0 && (step = size_of_unit(cell, at)) > 0) {
            a->unit = (cb_text){cell.bytes + at, step}, has_ended = digits > 0;
        } else {
            return false;
        }
    }
    return digits > 0;
}

static bool are_amounts(const cb_records *records, cb_task_kind task) {
    cb_text values[CB_FEW_VALUES + 1];
    size_t labelled = 0, amounts = 0, formatted = 0, distinct = 0;
    bool has_fractions = false;
    for (const cb_record *r = records->items; r < records->items + records->count; r++) {
        amount a;
        labelled += !cb_missing_may_mark(r->label);
        if (cb_missing_may_mark(r->label) || !read_amount(r->label, &a))
            continue;
        amounts++, formatted += strlen(a.digits) < r->label.size, has_fractions |= a.has_fraction;
        size_t same = 0;
        while (same < distinct && !cb_text_equal(values[same], r->label))
            same++;
        if (same == distinct && distinct < CB_COUNT(values))
            values[distinct++] = r->label;
    }
    return formatted > 0 && 2 * amounts > labelled &&
           (task == CB_TASK_REGRESS || has_fractions || distinct > CB_FEW_VALUES);
}

// A bare number among prices is a price. Among percentages it may be a share of 1.
static cb_status check_units(const cb_records *records, cb_text *unit, cb_error *err) {
    const cb_record *first = records->items, *end = first + records->count;
    amount a;
    while (first < end && (!read_amount(first->label, &a) || a.unit.size == 0))
        first++;
    *unit = first < end ? a.unit : cb_text_of("");
    for (const cb_record *r = records->items; first < end && r < end; r++) {
        if (cb_missing_may_mark(r->label) || !read_amount(r->label, &a) ||
            cb_text_equal(a.unit, *unit) ||
            (a.unit.size == 0 && (unit->bytes[0] != '%' || !strpbrk(a.digits, "123456789"))))
            continue;
        char cause[128] = "";
        cb_string_append(cause, sizeof cause, "is not in %s, as that on line %zu is",
                         cb_cell_excerpt(*unit).text, first->line);
        return cb_label_refuse(records, (size_t)(r - records->items), cause,
                               "Write all labels in one unit, or pass --task classify to make them "
                               "classes.",
                               err);
    }
    return CB_OK;
}

cb_status cb_amounts_strip(cb_records *records, cb_task_kind task, cb_error *err) {
    if ((task != CB_TASK_DETECT && task != CB_TASK_REGRESS) || !are_amounts(records, task))
        return CB_OK;
    cb_text unit;
    CB_TRY(check_units(records, &unit, err));
    if (unit.size > 0)
        cb_log(CB_NOTE,
               "%s: reading the labels as numbers in %s, which is also the unit of predictions.",
               records->path, cb_cell_excerpt(unit).text);
    records->task = CB_TASK_REGRESS;
    for (cb_record *r = records->items; r < records->items + records->count; r++) {
        amount a;
        if (!read_amount(r->label, &a))
            continue;
        r->label.size = strlen(a.digits);
        memcpy((char *)r->label.bytes, a.digits, r->label.size);
    }
    return CB_OK;
}
