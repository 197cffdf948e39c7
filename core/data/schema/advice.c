#include "core/data/schema/columns.h"

#include <string.h>

#include "core/data/schema/cell.h"
#include "core/data/schema/column_profile.h"
#include "core/data/schema/names.h"

// Such as "hotel_sentiment" and "Final Label".
static bool ends_like_label(cb_text name) {
    name = cb_cell_trim(name);
    size_t start = name.size;
    while (start > 0 && !strchr("_ .-", name.bytes[start - 1]))
        start--;
    const cb_role role = cb_name_role((cb_text){name.bytes + start, name.size - start});
    return role == CB_ROLE_LABEL || role == CB_ROLE_MAYBE_LABEL;
}

static cb_status refuse_lines(const cb_table *table, cb_error *err) {
    return CB_FAIL(
        err, CB_BAD_INPUT,
        "%s: there is only one column, so no row has both a text and a label. If each "
        "line starts with its label, make that a column with: sed 's/ /\\t/' FILE > NEW. "
        "If texts and labels are in two files, join them with: paste TEXTS LABELS > NEW. "
        "If there are columns, pass --delimiter. Plain text is for `corebert prepare`.",
        table->path);
}

cb_status cb_refuse_unlabelled(const cb_table *table, const cb_columns *likely, cb_error *err) {
    if (table->columns == 1)
        return refuse_lines(table, err);
    cb_columns binary = {0}, named = {0};
    for (const size_t *column = likely->at; column < likely->at + likely->count; column++) {
        if (cb_profile_column(table, *column, 0).is_binary)
            binary.at[binary.count++] = *column;
        if (table->names && named.count == 0 && ends_like_label(table->names[*column]))
            named.at[named.count++] = *column;
    }
    const bool is_one_each =
        binary.count > 1 && (named.count == 0 || cb_columns_hold(&binary, named.at[0]));
    const cb_columns *best = is_one_each ? &binary : named.count > 0 ? &named : likely;
    if (!is_one_each && best->count != 1)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: cannot tell which column holds the labels. %s. Pass --label COL, or "
                       "use a file with labels.",
                       table->path, cb_columns_describe(table).text);
    return CB_FAIL(
        err, CB_BAD_INPUT,
        "%s: cannot tell which column holds the labels. %s. Pass --label %s if %s, or "
        "use a file with labels.",
        table->path, cb_columns_describe(table).text, cb_columns_argument(table, best).text,
        is_one_each ? "each of these says whether a row has that label" : "it is that one");
}

// Labels, and then other words.
static bool is_fasttext(cb_text cell) {
    static const cb_text mark = CB_LITERAL("__label__");
    cb_items words = {cell, ' ', false};
    cb_text word;
    while (cb_text_starts_with(cell, mark) && cb_items_next(&words, &word))
        if (!cb_text_starts_with(word, mark))
            return true;
    return false;
}

cb_status cb_refuse_nested_labels(const cb_table *table, cb_error *err) {
    static const cb_text key = CB_LITERAL("\"from_name\"");
    if (is_fasttext(table->cells[0]))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this is fastText's format, with the labels inside each line. Make them "
                       "a column with: sed -E 's/ +__label__/,/g; s/^__label__([^ ]*) /\\1\\t/' "
                       "FILE > NEW. If a line has several, then add --task multilabel.",
                       table->path);
    for (size_t column = 0; table->objects && column < table->columns; column++) {
        if (!cb_name_is_listed(table->names[column], "annotations,completions"))
            continue;
        for (size_t row = 0; row < table->rows; row++) {
            const cb_text cell = cb_table_cell(table, row, column);
            if (memmem(cell.bytes, cell.size, key.bytes, key.size))
                return CB_FAIL(
                    err, CB_BAD_INPUT,
                    "%s: this is Label Studio's full export, whose labels lie inside '%s'. "
                    "Export the project as CSV or JSON-MIN instead.",
                    table->path, cb_cell_excerpt(table->names[column]).text);
        }
    }
    return CB_OK;
}

cb_status cb_refuse_python_dicts(const cb_table *table, cb_error *err) {
    const char *start = table->reader.text.bytes;
    const cb_text line = cb_text_trim((cb_text){start, strcspn(start, "\r\n")});
    if (!cb_text_starts_with(line, cb_text_of("{'")) || !cb_cell_has_brackets(line) ||
        !memmem(line.bytes, line.size, "': ", 3))
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:1: this is a Python dict, not JSON, whose strings have double quotes. Write "
                   "each row with json.dumps(row) in place of str(row).",
                   table->path);
}
