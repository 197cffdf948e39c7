#include "core/data/schema/labels/numbers.h"

#include <string.h>

#include "core/data/schema/cell.h"
#include "core/data/schema/labels/checks.h"
#include "core/data/schema/labels/missing.h"

enum { NUMBER_SIZE = 64 };

// Reads a number that has this decimal mark, and perhaps the other mark between its thousands.
static bool to_plain_number(cb_text cell, char mark, char plain[static NUMBER_SIZE]) {
    const char thousands = mark == ',' ? '.' : ',';
    if (cell.size == 0 || cell.size >= NUMBER_SIZE)
        return false;
    const size_t sign = cell.bytes[0] == '-' || cell.bytes[0] == '+',
                 lead = cb_cell_digits_at(cell, sign);
    size_t at = sign + lead, size = at;
    memcpy(plain, cell.bytes, size);
    const bool may_group = lead >= 1 && lead <= 3 && cell.bytes[sign] != '0';
    for (; may_group && at < cell.size && cell.bytes[at] == thousands &&
           cb_cell_digits_at(cell, at + 1) == 3;
         at += 4, size += 3)
        memcpy(plain + size, cell.bytes + at + 1, 3);
    for (; at < cell.size; at++) {
        if (cell.bytes[at] == thousands)
            return false;
        plain[size++] = cell.bytes[at] == mark ? '.' : cell.bytes[at];
    }
    plain[size] = '\0';
    double value;
    return cb_cell_number((cb_text){plain, size}, &value);
}

// Counts of labels.
typedef struct {
    size_t labelled, numbers;       // the latter under either mark
    size_t with_point, first_point; // of those, the ones with a point, and the first one's row
    size_t with_comma, first;       // of those, the ones with a comma, and the first one's row
    size_t need_comma, need_point;  // as their decimal mark
    size_t whole;                   // of those with a comma, the ones such as "1,0"
    size_t unlike_lists, ascending; // such as "-1,5", "3,05" and "2,2"; such as "2,7"
    size_t hundreds;                // such as "950"
    size_t only_lists;              // such as "1,4,7"
    uint64_t second_items;          // a bit for each value after a comma, modulo 64
} evidence;

static bool is_list_of_ids(cb_text cell) {
    for (cb_text item; cb_list_next(&cell, &item);)
        if (item.size == 0 || cb_cell_digits_at(item, 0) != item.size ||
            (item.size > 1 && item.bytes[0] == '0'))
            return false;
    return true;
}

static void add_list_evidence(evidence *e, cb_text cell) {
    cb_text rest = cell, items[2];
    double values[2] = {0};
    for (int i = 0; i < 2 && cb_list_next(&rest, &items[i]); i++)
        cb_cell_number(items[i], &values[i]);
    const bool is_list = is_list_of_ids(cell) && values[0] != values[1];
    e->unlike_lists += !is_list;
    e->ascending += is_list && values[0] < values[1];
    e->second_items |= is_list && values[1] < 1e9 ? UINT64_C(1) << (uint64_t)values[1] % 64 : 0;
    e->whole += values[1] == 0;
}

static evidence gather_evidence(const cb_records *records) {
    evidence e = {0};
    for (size_t row = 0; row < records->count; row++) {
        const cb_text cell = records->items[row].label.text;
        char plain[NUMBER_SIZE];
        const bool fits_comma = to_plain_number(cell, ',', plain),
                   fits_point = to_plain_number(cell, '.', plain);
        if (cb_may_be_placeholder(cell))
            continue;
        e.labelled++;
        if ((fits_comma || fits_point) && cb_cell_holds(cell, '.') && e.with_point++ == 0)
            e.first_point = row;
        e.hundreds += cell.size == 3 && cb_cell_digits_at(cell, 0) == 3;
        e.numbers += fits_comma || fits_point;
        e.need_comma += fits_comma && !fits_point;
        e.need_point += fits_point && !fits_comma;
        if (!cb_cell_holds(cell, ','))
            continue;
        if (!fits_comma && !fits_point) {
            e.only_lists += is_list_of_ids(cell);
            continue;
        }
        e.first = e.with_comma++ == 0 ? row : e.first;
        add_list_evidence(&e, cell);
    }
    return e;
}

// Spreadsheets that write decimal commas separate their columns with semicolons.
static cb_status choose_numbers_or_lists(const cb_records *records, evidence e, bool *are_numbers,
                                         cb_error *err) {
    const bool are_varied_sets =
        e.ascending == e.with_comma && __builtin_popcountll(e.second_items) >= 4;
    const bool has_semicolons = records->table.scanner.delimiter == ';';
    *are_numbers = e.only_lists == 0 &&
                   (e.unlike_lists > 0 || e.need_point > 0 || (has_semicolons && !are_varied_sets));
    if (*are_numbers || e.only_lists > 0 || are_varied_sets)
        return CB_OK;
    return cb_label_refuse(records, e.first, "may have a decimal comma, or list several classes",
                           "Pass --task regress for a number, or --task multilabel for classes.",
                           err);
}

// Labels such as 12.345 are fractions, unless they are amounts, or stand beside 950 or semicolons.
static bool points_may_group(const cb_records *records, evidence e) {
    return e.with_point > 0 && e.need_point == 0 &&
           (records->label_type == CB_LABEL_NUMBER || e.need_comma > 0 || e.hundreds > 0 ||
            records->table.scanner.delimiter == ';');
}

static cb_status choose_mark(const cb_records *records, cb_label_type type, evidence e, char *mark,
                             cb_error *err) {
    *mark = e.need_comma > 0 ? ',' : '.';
    if (e.with_comma == 0 && (e.need_comma == 0 || type == CB_LABEL_DETECT))
        return cb_label_refuse(records, e.first_point, "may have a point between thousands",
                               "Pass --decimal-mark , if so, --decimal-mark . for a fraction, or "
                               "--task classify for a code.",
                               err);
    if ((e.need_comma > 0) != (e.need_point > 0))
        return CB_OK;
    return cb_label_refuse(
        records, e.first,
        e.need_comma > 0 ? "has a comma, but other labels have a decimal point"
                         : "may have a decimal comma, or a comma between thousands",
        "Pass --decimal-mark , or --decimal-mark . and write all labels alike.", err);
}

cb_status cb_numbers_normalise(cb_records *records, const cb_layout *layout, cb_error *err) {
    if (layout->label_type == CB_LABEL_SET)
        return CB_OK;
    CB_TRY(cb_amounts_strip(records, layout->label_type, err));
    const cb_label_type type =
        records->label_type == CB_LABEL_NUMBER ? CB_LABEL_NUMBER : layout->label_type;
    const evidence e = gather_evidence(records);
    char mark = layout->decimal_mark;
    if (!mark) {
        bool are_numbers = type == CB_LABEL_NUMBER || e.whole == e.with_comma;
        const bool may_group_by_points = type != CB_LABEL_CLASS && points_may_group(records, e);
        if ((e.with_comma == 0 && !may_group_by_points) || 2 * e.numbers <= e.labelled)
            return CB_OK;
        if (type == CB_LABEL_DETECT && (!are_numbers || e.only_lists > 0))
            CB_TRY(choose_numbers_or_lists(records, e, &are_numbers, err));
        if (!are_numbers)
            return CB_OK;
        CB_TRY(choose_mark(records, type, e, &mark, err));
        cb_log(CB_NOTE, "%s: reading the labels' %s as %s.", records->path,
               e.with_comma > 0 ? "commas" : "points",
               mark == ',' && e.with_comma > 0 ? "decimal marks" : "marks of thousands");
    }
    for (cb_record *r = records->items; r < records->items + records->count; r++) {
        char plain[NUMBER_SIZE];
        if (!to_plain_number(r->label.text, mark, plain))
            continue;
        r->label.text.size = strlen(plain);
        memcpy((char *)r->label.text.bytes, plain, r->label.text.size);
    }
    return CB_OK;
}
