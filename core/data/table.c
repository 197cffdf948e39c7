#include "core/data/table.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/content.h"
#include "core/data/dialect.h"

enum {
    MAX_COLUMNS = 16384,  // as in a spreadsheet
    MAX_PADDING = 1 << 22 // cells beyond one for each byte of the file
};

typedef struct {
    size_t line;
    size_t fields;
    size_t filled; // fields up to the last that is not blank
} row_shape;

cb_status cb_table_load(cb_table *table, const char *path, cb_error *err) {
    *table = (cb_table){.path = path};
    return cb_content_read(path, &table->content, err);
}

void cb_table_free(cb_table *table) {
    cb_buffer_free(&table->content);
    free(table->cell_store);
    free(table->line_store);
    *table = (cb_table){0};
}

static cb_status refuse_quote(const cb_table *table, cb_field field, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the quote that opens '%s' %s. Close the field with a quote and double "
                   "the quotes inside it, or pass --quote none if quotes are just text.",
                   table->path, field.line, cb_cell_excerpt(field.text).text,
                   field.fault == CB_FIELD_UNCLOSED ? "is never closed"
                                                    : "is not closed at the field's end");
}

// Halves the doubled quotes, in place.
static cb_text unescape(cb_table *table, cb_text text) {
    char *bytes = table->content.bytes + (text.bytes - table->content.bytes);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bytes[size++] = bytes[i];
        i += bytes[i] == '"';
    }
    return (cb_text){bytes, size};
}

// Puts the next row's fields after the table's last row.
static cb_status scan_row(cb_table *table, cb_scanner *scanner, row_shape *row, cb_error *err) {
    *row = (row_shape){.line = scanner->line};
    for (cb_field field = {0}; !field.ends_row;) {
        field = cb_scan_field(scanner);
        if (field.fault != CB_FIELD_SOUND)
            return refuse_quote(table, field, err);
        if (row->fields == MAX_COLUMNS)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s:%zu: more than %d fields. Put each row on a line of its own, or "
                           "name the right delimiter with --delimiter.",
                           table->path, row->line, MAX_COLUMNS);
        const size_t at = table->rows * table->columns + row->fields++;
        CB_TRY(CB_RESERVE(table->cell_store, table->cell_capacity, at + 1, err));
        table->cell_store[at] = field.is_quoted ? unescape(table, field.text) : field.text;
        if (!cb_cell_is_blank(field.text))
            row->filled = row->fields;
    }
    return CB_OK;
}

// Makes the scanned row the table's last, cut or padded to the table's width.
static cb_status keep_row(cb_table *table, row_shape row, cb_error *err) {
    const size_t start = table->rows * table->columns;
    if (start > table->content.size + MAX_PADDING)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: %zu fields, far more than the rows below have. Remove the empty "
                       "columns.",
                       table->path, table->line_store[0], table->columns);
    CB_TRY(CB_RESERVE(table->cell_store, table->cell_capacity, start + table->columns, err));
    CB_TRY(CB_RESERVE(table->line_store, table->line_capacity, table->rows + 1, err));
    for (size_t column = row.fields; column < table->columns; column++)
        table->cell_store[start + column] = cb_text_of("");
    table->line_store[table->rows++] = row.line;
    return CB_OK;
}

static cb_status refuse_width(const cb_table *table, row_shape first, row_shape row,
                              cb_error *err) {
    const char delimiter = table->dialect.delimiter;
    const char name[] = {'\'', delimiter, '\'', '\0'};
    const char *fix = "Give the row all its fields, on one line";
    if (first.fields == 1 || (first.filled == 1 && table->rows == 1))
        fix = "Remove any title above the header";
    else if (row.fields > first.fields)
        fix = "Put double quotes around a field that holds the delimiter";
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: %zu field%s, but line %zu has %zu. %s. If the file is not split at %s "
                   "with quotes %s, pass --delimiter or --quote.",
                   table->path, row.line, row.fields, row.fields == 1 ? "" : "s", first.line,
                   first.fields, fix, delimiter == '\t' ? "tabs" : name,
                   table->dialect.quoted == CB_YES ? "around fields" : "as text");
}

// Stray delimiters may end a row. In CSV they must end all rows below the first alike, since
// "Yes, please," may as well be a text that lacks its quotes and its label.
static bool has_stray_ends(row_shape first, row_shape second, row_shape row, char delimiter) {
    return row.fields >= first.filled && row.filled <= first.filled &&
           (delimiter == '\t' || row.fields == second.fields || row.fields < first.fields);
}

static cb_status scan_rows(cb_table *table, cb_scanner scanner, const cb_table_hints *hints,
                           cb_error *err) {
    row_shape first = {0}, second = {0}, row;
    while (scanner.at < scanner.end) {
        CB_TRY(scan_row(table, &scanner, &row, err));
        const bool is_first = table->rows == 0;
        if (row.filled == 0 && scanner.delimiter != 0 &&
            (is_first || (row.fields == 1 && table->columns > 1)))
            continue;
        if (is_first)
            first = row, table->columns = row.fields;
        else if (second.filled == 0)
            second = row;
        if (row.filled > 0 && row.fields != first.fields &&
            !has_stray_ends(first, second, row, scanner.delimiter) &&
            !(hints->pads_short_rows && row.fields < first.fields))
            return refuse_width(table, first, row, err);
        CB_TRY(keep_row(table, row, err));
    }
    table->cells = table->cell_store;
    table->lines = table->line_store;
    return CB_OK;
}

static void drop_first_row(cb_table *table) {
    table->cells += table->columns;
    table->lines++;
    table->rows--;
}

static void take_header(cb_table *table, const cb_table_hints *hints, const cb_sink *sink) {
    // Only a table of one column can start with blank rows.
    cb_table below = *table;
    while (below.rows > 1 && below.columns == 1 && cb_cell_is_blank(below.cells[0]))
        drop_first_row(&below);
    table->dialect.header = hints->dialect.header;
    if (hints->dialect.header == CB_DETECT) {
        const cb_header_evidence evidence = cb_header_detect(&below, hints);
        table->dialect.header = evidence == CB_HEADER_ABSENT ? CB_NO : CB_YES;
        if (evidence != CB_HEADER_KNOWN)
            cb_say(sink, CB_NOTE, "%s: reading line %zu as %s; if it is not, pass %s.", table->path,
                   below.lines[0], evidence == CB_HEADER_ABSENT ? "data" : "the header",
                   evidence == CB_HEADER_ABSENT ? "--header" : "--no-header");
    }
    if (table->dialect.header == CB_NO)
        return;
    table->names = table->cells = below.cells;
    table->lines = below.lines;
    table->rows = below.rows;
    drop_first_row(table);
}

static cb_status check_one_header(const cb_table *table, cb_error *err) {
    for (size_t row = 0; row < table->rows && table->names && table->columns > 1; row++) {
        size_t same = 0;
        while (same < table->columns &&
               cb_cell_same_name(table->names[same], cb_table_cell(table, row, same)))
            same++;
        if (same == table->columns)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s:%zu: the header stands here again, as when files are joined. "
                           "Remove this line.",
                           table->path, table->lines[row]);
    }
    return CB_OK;
}

// With one column, no count of fields can show that two stray quotes have swallowed rows.
static void report_joined_lines(const cb_table *table, const cb_sink *sink) {
    for (size_t row = 0; row < table->rows; row++)
        if (cb_cell_holds(table->cells[row], '\n')) {
            cb_say(sink, CB_NOTE,
                   "%s:%zu: reading several lines in quotes as one text; if each line is a text, "
                   "pass --quote none.",
                   table->path, table->lines[row]);
            return;
        }
}

cb_status cb_table_split(cb_table *table, const cb_table_hints *hints, const cb_sink *sink,
                         cb_error *err) {
    const cb_scanner scanner =
        cb_dialect_detect((cb_text){table->content.bytes, table->content.size}, hints);
    table->dialect.delimiter = scanner.delimiter;
    table->dialect.quoted = scanner.quoted ? CB_YES : CB_NO;
    if (scanner.line > 1)
        cb_say(sink, CB_WARNING, "%s: ignoring what stands above the table, up to line %zu.",
               table->path, scanner.line - 1);
    CB_TRY(scan_rows(table, scanner, hints, err));
    if (table->rows == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: the file is empty. Name a CSV or TSV file of texts.",
                       table->path);
    take_header(table, hints, sink);
    if (table->columns == 1 && hints->dialect.quoted == CB_DETECT)
        report_joined_lines(table, sink);
    return check_one_header(table, err);
}
