#include "core/data/formats/dialect.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/column_profile.h"

// A label such as "question" comes again in its column; a column's name does not.
static bool recurs(const cb_table *table, size_t column) {
    const cb_text first = cb_cell_trim(cb_table_cell(table, 0, column));
    for (size_t row = 1; row < table->rows && first.size > 0; row++)
        if (cb_cell_same_name(first, cb_table_cell(table, row, column)))
            return true;
    return false;
}

static bool has_known_names(const cb_table *table, const cb_table_hints *hints) {
    size_t known = 0, last = 0, numbers = 0;
    for (size_t column = 0; column < table->columns; column++) {
        const cb_text cell = cb_table_cell(table, 0, column);
        double value;
        numbers += cb_cell_number(cell, &value);
        if (cb_dialect_knows_name(cell, hints))
            known++, last = column;
    }
    if (known != 1 || table->columns == 1)
        return known > 0;
    return numbers == 0 && !recurs(table, last);
}

// pandas names nameless columns 0, 1, ..., after a blank for its index.
static bool numbers_the_columns(const cb_table *table) {
    const size_t start = cb_cell_is_blank(cb_table_cell(table, 0, 0));
    bool is_above_words = false;
    for (size_t column = start; column < table->columns; column++) {
        double value;
        if (!cb_cell_number(cb_table_cell(table, 0, column), &value) ||
            value != (double)(column - start))
            return false;
        is_above_words |= cb_profile_column(table, column, 1).is_wordy;
    }
    return is_above_words;
}

// A word above numbers, or a short row whose cells are found nowhere below.
static bool is_unlike_the_rest(const cb_table *table) {
    bool is_short = true, stands_out = false, is_above_numbers = false;
    for (size_t column = 0; column < table->columns; column++) {
        const cb_text cell = cb_cell_trim(cb_table_cell(table, 0, column));
        double value;
        if (cell.size == 0)
            continue;
        if (cb_cell_number(cell, &value) || recurs(table, column))
            return false;
        const cb_profile below = cb_profile_column(table, column, 1);
        is_short &= cell.size <= CB_LONGEST_NAME && !cb_cell_holds(cell, '.');
        is_above_numbers |= below.is_numeric;
        stands_out |= below.is_repetitive || (below.is_wordy && !cb_cell_holds(cell, ' '));
    }
    return is_above_numbers || (is_short && stands_out);
}

cb_header_evidence cb_header_detect(const cb_table *table, const cb_table_hints *hints) {
    if (has_known_names(table, hints))
        return CB_HEADER_KNOWN;
    if (table->columns > 1 && (numbers_the_columns(table) || is_unlike_the_rest(table)))
        return CB_HEADER_LIKELY;
    return CB_HEADER_ABSENT;
}
