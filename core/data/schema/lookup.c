#include "core/data/schema/lookup.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/data/schema/cell.h"

bool cb_columns_hold(const cb_columns *columns, size_t column) {
    for (size_t i = 0; i < columns->count; i++)
        if (columns->at[i] == column)
            return true;
    return false;
}

cb_column_listing cb_columns_describe(const cb_table *table) {
    cb_column_listing listing = {{0}};
    const size_t capacity = sizeof listing.text;
    const cb_text *cells = table->names ? table->names : table->cells;
    cb_string_append(listing.text, capacity, "%s",
                     table->names ? "The columns are" : "There is no header; the first row has");
    for (size_t column = 0; column < table->columns; column++) {
        if (strlen(listing.text) + 2 * sizeof(cb_excerpt) > capacity) {
            cb_string_append(listing.text, capacity, " and %zu more", table->columns - column);
            break;
        }
        cb_string_append(listing.text, capacity, "%s %zu '%s'", column > 0 ? "," : "", column + 1,
                         cb_cell_excerpt(cells[column]).text);
    }
    return listing;
}

cb_column_listing cb_columns_mention(const cb_table *table, const cb_columns *columns) {
    cb_column_listing listing = {{0}};
    for (size_t i = 0; i < columns->count; i++) {
        cb_string_append(listing.text, sizeof listing.text, "%s%zu", i > 0 ? " and " : "",
                         columns->at[i] + 1);
        if (table->names)
            cb_string_append(listing.text, sizeof listing.text, " '%s'",
                             cb_cell_excerpt(table->names[columns->at[i]]).text);
    }
    return listing;
}

static size_t match_names(const cb_table *table, cb_text name, bool (*same)(cb_text, cb_text),
                          size_t *column) {
    size_t matches = 0;
    for (size_t i = 0; i < table->columns && table->names && name.size > 0; i++)
        if (same(name, cb_cell_trim(table->names[i])))
            matches++, *column = i;
    return matches;
}

// How many columns the item stands for. A number comes first, then an exact name, then a like one.
static size_t match(const cb_table *table, cb_text item, size_t *column) {
    double number;
    if (cb_cell_number(item, &number) && number >= 1 && number <= (double)table->columns &&
        number == floor(number)) {
        *column = (size_t)number - 1;
        return 1;
    }
    const size_t exact = match_names(table, item, cb_text_equal, column);
    return exact > 0 ? exact : match_names(table, item, cb_cell_same_name, column);
}

static cb_status add_column(const cb_table *table, cb_text item, const char *flag,
                            cb_columns *columns, cb_error *err) {
    size_t column = 0;
    const size_t matches = match(table, item, &column);
    if (matches != 1)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there is %s column '%s'. %s. Give %s %s.",
                       table->path, matches == 0 ? "no" : "more than one",
                       cb_cell_excerpt(item).text, cb_columns_describe(table).text, flag,
                       matches > 0    ? "a number"
                       : table->names ? "a name, or a number from 1"
                                      : "a number from 1, or pass --header");
    if (cb_columns_hold(columns, column) || columns->count == CB_MAX_CHOSEN_COLUMNS)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: %s cannot take '%s' as well. Name at most %d columns, each once.",
                       table->path, flag, cb_cell_excerpt(item).text, CB_MAX_CHOSEN_COLUMNS);
    columns->at[columns->count++] = column;
    return CB_OK;
}

cb_status cb_columns_find(const cb_table *table, const char *list, const char *flag,
                          cb_columns *columns, cb_error *err) {
    cb_columns found = {0};
    *columns = found;
    if (match(table, cb_text_of(list), &found.at[0]) == 1)
        found.count = 1; // a name may hold commas
    else
        for (cb_text rest = cb_text_of(list), item; cb_list_next(&rest, &item);)
            CB_TRY(add_column(table, item, flag, &found, err));
    *columns = found;
    return CB_OK;
}

static cb_status format_column(const cb_table *table, size_t column, cb_buffer *list,
                               cb_error *err) {
    const cb_text name = table->names ? cb_cell_trim(table->names[column]) : (cb_text){0};
    double number;
    size_t found;
    if (list->size > 0)
        CB_TRY(cb_buffer_append(list, ",", 1, err));
    if (match(table, name, &found) != 1 || cb_cell_holds(name, ',') ||
        cb_cell_number(name, &number))
        return cb_buffer_printf(list, err, "%zu", column + 1);
    return cb_buffer_append(list, name.bytes, name.size, err);
}

cb_status cb_columns_format(const cb_table *table, const cb_columns *columns, char **list,
                            cb_error *err) {
    cb_buffer joined = {0};
    cb_status status = CB_OK;
    for (size_t i = 0; i < columns->count && status == CB_OK; i++)
        status = format_column(table, columns->at[i], &joined, err);
    *list = joined.bytes;
    return status;
}

static bool is_easily_typed(const cb_table *table, cb_text name) {
    enum { LONGEST = 30 };
    size_t found;
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.bytes[i]) && !strchr("_.-", name.bytes[i]))
            return false;
    return name.size > 0 && name.size <= LONGEST && isalpha((unsigned char)name.bytes[0]) &&
           match(table, name, &found) == 1;
}

cb_column_listing cb_columns_argument(const cb_table *table, const cb_columns *columns) {
    cb_column_listing listing = {{0}};
    for (size_t i = 0; i < columns->count; i++) {
        const cb_text name =
            table->names ? cb_cell_trim(table->names[columns->at[i]]) : cb_text_of("");
        const char *comma = i > 0 ? "," : "";
        if (is_easily_typed(table, name))
            cb_string_append(listing.text, sizeof listing.text, "%s%.*s", comma, (int)name.size,
                             name.bytes);
        else
            cb_string_append(listing.text, sizeof listing.text, "%s%zu", comma, columns->at[i] + 1);
    }
    return listing;
}
