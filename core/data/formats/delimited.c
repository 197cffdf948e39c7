// CSV, TSV and plain lines.
#include <string.h>

#include "core/base/figure.h"
#include "core/base/memory.h"
#include "core/data/formats/dialect.h"
#include "core/data/formats/rows.h"
#include "core/data/schema/cell.h"

enum { LONGEST_STRAY_QUOTE = 1 << 20 }; // bytes to wait for the end of a file's first quoted field

static cb_status refuse_quote(const cb_table *table, cb_field field, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the quote that opens '%s' %s. Close the field with a quote and double "
                   "the quotes inside it, or pass --quote none if quotes are just text.",
                   table->path, field.line, cb_cell_excerpt(field.text).text,
                   field.error == CB_FIELD_UNCLOSED ? "is never closed"
                                                    : "is not closed at the field's end");
}

// In place.
static cb_text unescape(cb_table *table, cb_text text) {
    const cb_scanner *s = &table->scanner;
    char *bytes = table->reader.text.bytes + (text.bytes - table->reader.text.bytes);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        const bool is_escape = s->has_backslashes ? bytes[i] == '\\' && (bytes[i + 1] == s->quote ||
                                                                         bytes[i + 1] == '\\')
                                                  : bytes[i] == s->quote;
        i += is_escape;
        bytes[size++] = bytes[i];
    }
    return (cb_text){bytes, size};
}

// The lines of a quoted field in this column, if without its quotes each would be a row of the
// table's width, with no space after a delimiter as prose has; else 0.
static size_t count_swallowed_rows(const cb_table *table, cb_text field, size_t column) {
    cb_scanner inside = table->scanner;
    inside.at = field.bytes, inside.end = field.bytes + field.size, inside.quote = 0;
    for (size_t rows = 1, width = column + 1;; width++) {
        const size_t line = inside.line;
        const cb_field inner = cb_scan_field(&inside);
        if (!inner.ends_row && inside.at < inside.end && *inside.at == ' ')
            return 0;
        if (!inner.ends_row)
            continue;
        if (inside.line == line)
            return width == column + 1 ? rows : 0;
        const bool is_blank = width == 1 && inner.text.size == 0;
        if (!is_blank && (width != table->columns || (inner.text.size == 0 && width == 2)))
            return 0;
        rows += !is_blank, width = 0;
    }
}

// A stray quote that a later one closes leaves a valid file, with fewer rows than were meant.
static cb_status check_lines(cb_table *table, cb_field field, size_t column, cb_error *err) {
    if (table->hints.dialect.quoted != CB_DETECT || table->scanner.line == field.line)
        return CB_OK;
    const size_t rows = count_swallowed_rows(table, field.text, column);
    if (rows > 2 && table->columns > 1)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: the quote that opens '%s' is closed only %zu rows later, so they "
                       "would be one field. Remove the stray quotes. Or pass --quote none if "
                       "quotes are just text, or --quote '%c' if this field is right.",
                       table->path, field.line, cb_cell_excerpt(field.text).text, rows - 1,
                       table->scanner.quote);
    if (rows > 1 && !table->delimited.has_reported_lines)
        cb_log(table->columns > 1 ? CB_WARNING : CB_NOTE,
               "%s:%zu: reading several lines in quotes as one text; if each line is a row, pass "
               "--quote none.",
               table->path, field.line);
    table->delimited.has_reported_lines |= rows > 1;
    return CB_OK;
}

// Puts the next row's fields after the table's last row.
static cb_status scan_row(cb_table *table, cb_scanner *scanner, cb_row_shape *row, cb_error *err) {
    *row = (cb_row_shape){.line = scanner->line};
    const char *start = scanner->at;
    for (cb_field field = {0}; !field.ends_row;) {
        field = cb_scan_field(scanner);
        if (scanner->at - start > CB_LONGEST_ROW)
            return cb_table_refuse_long_row(table, row->line, err);
        if (field.error != CB_FIELD_VALID)
            return refuse_quote(table, field, err);
        if (row->fields == CB_MAX_COLUMNS)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s:%zu: more than %d fields. Put each row on a line of its own, or "
                           "name the right delimiter with --delimiter.",
                           table->path, row->line, CB_MAX_COLUMNS);
        if (field.is_quoted)
            CB_TRY(check_lines(table, field, row->fields, err));
        const size_t at = table->rows * table->columns + row->fields++;
        CB_TRY(CB_RESERVE(table->cell_store, table->cell_capacity, at + 1, err));
        table->cell_store[at] = field.is_quoted ? unescape(table, field.text) : field.text;
        if (!cb_cell_is_blank(field.text))
            row->filled = row->fields;
    }
    return CB_OK;
}

// Makes the scanned row the table's last, cut or padded to the table's width.
static cb_status keep_row(cb_table *table, cb_row_shape row, cb_error *err) {
    const size_t start = table->rows * table->columns;
    if (start > table->reader.text.size + CB_MAX_PADDING)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: %zu fields, far more than the rows below have. Remove the empty "
                       "columns.",
                       table->path, table->delimited.first.line, table->columns);
    CB_TRY(CB_RESERVE(table->cell_store, table->cell_capacity, start + table->columns, err));
    CB_TRY(CB_RESERVE(table->line_store, table->line_capacity, table->rows + 1, err));
    for (size_t column = row.fields; column < table->columns; column++)
        table->cell_store[start + column] = cb_text_of("");
    table->line_store[table->rows++] = row.line;
    return CB_OK;
}

static cb_status refuse_width(const cb_table *table, cb_row_shape first, cb_row_shape row,
                              cb_error *err) {
    const char delimiter = table->scanner.delimiter;
    const char name[] = {'\'', delimiter, '\'', '\0'};
    const char *fix = "Give the row all its fields, on one line";
    if (first.fields == 1 || (first.filled == 1 && table->rows == 1))
        fix = "Remove any title above the header, or pass --skip-lines";
    else if (table->rows == 1 && row.fields == first.fields + 1)
        fix = "Put double quotes around a field that holds the delimiter; or name every column in "
              "the header, as R does with row.names=FALSE";
    else if (row.fields > first.fields)
        fix = "Put double quotes around a field that holds the delimiter";
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: %zu field%s, but line %zu has %zu. %s. If the file is not split at %s "
                   "with quotes %s, pass --delimiter or --quote.",
                   table->path, row.line, row.fields, cb_plural((double)row.fields), first.line,
                   first.fields, fix, delimiter == '\t' ? "tabs" : name,
                   table->scanner.quote ? "around fields" : "as text");
}

// Stray delimiters may end a row. In CSV they must end all rows below the first alike, since
// "Yes, please," may as well be a text that lacks its quotes and its label.
static bool has_stray_ends(cb_row_shape first, cb_row_shape second, cb_row_shape row,
                           char delimiter) {
    return row.fields >= first.filled && row.filled <= first.filled &&
           (delimiter == '\t' || row.fields == second.fields || row.fields < first.fields);
}

static cb_status scan_rows(cb_table *table, cb_scanner *scanner, cb_error *err) {
    cb_row_shape *first = &table->delimited.first, *second = &table->delimited.second, row;
    while (scanner->at < scanner->end) {
        CB_TRY(scan_row(table, scanner, &row, err));
        const bool is_first = first->fields == 0;
        if (row.filled == 0 && scanner->delimiter != 0 &&
            (is_first || (row.fields == 1 && table->columns > 1)))
            continue;
        if (is_first)
            *first = row, table->columns = row.fields;
        else if (second->filled == 0)
            *second = row;
        if (row.filled > 0 && row.fields != first->fields &&
            !has_stray_ends(*first, *second, row, scanner->delimiter) &&
            !(table->hints.pads_short_rows && row.fields < first->fields))
            return refuse_width(table, *first, row, err);
        CB_TRY(keep_row(table, row, err));
    }
    return CB_OK;
}

// While more is to come, a row is whole only if its line end is, and no quote in it is still open.
static const char *end_of_whole_rows(cb_scanner scanner) {
    const char *end = scanner.at;
    while (scanner.at < scanner.end) {
        const cb_field field = cb_scan_field(&scanner);
        if (field.error == CB_FIELD_UNCLOSED)
            break;
        if (field.ends_row && (scanner.at < scanner.end || scanner.at[-1] == '\n'))
            end = scanner.at;
    }
    return end;
}

// Up to the last line end, unless that is all of the file.
static cb_text whole_lines(const cb_text_reader *reader) {
    cb_text text = cb_buffer_text(&reader->text);
    while (!reader->has_ended && text.size > 0 && !strchr("\r\n", text.bytes[text.size - 1]))
        text.size--;
    return text;
}

void cb_delimited_start(cb_table *table, const cb_table_hints *hints) {
    const cb_text text = whole_lines(&table->reader);
    table->scanner = cb_dialect_detect(text, hints);
    table->used = (size_t)(table->scanner.at - text.bytes);
    if (table->scanner.line > 1 + hints->dialect.skipped_lines)
        cb_log(CB_WARNING, "%s: ignoring what stands above the table, up to line %zu.", table->path,
               table->scanner.line - 1);
}

// Until some rows show that quotes are just text, one that is still open may start a field.
static const char *end_of_window(const cb_table *table, cb_scanner scanner) {
    const bool may_be_quoted =
        !scanner.quote && table->hints.dialect.quoted != CB_NO &&
        cb_quote_evidence_for(&table->delimited.evidence, '"').stray_quotes == 0;
    cb_scanner careful = scanner;
    careful.quote = may_be_quoted ? '"' : scanner.quote;
    const char *end = end_of_whole_rows(careful);
    const bool is_stray = end == scanner.at && scanner.end - scanner.at > LONGEST_STRAY_QUOTE;
    return is_stray && may_be_quoted ? end_of_whole_rows(scanner) : end;
}

// It may change from one window to the next, unless that would change the rows already given.
static cb_status choose_quoting(cb_table *table, cb_error *err) {
    const cb_quote_evidence *evidence = &table->delimited.evidence;
    const char before = table->scanner.quote;
    table->scanner = cb_dialect_detect_quoting(table->scanner, &table->hints.dialect, evidence);
    const char now = table->scanner.quote;
    if (now != before && (cb_quote_evidence_for(evidence, before).quoted > 0 ||
                          cb_quote_evidence_for(evidence, now).quoted > 0))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s:%zu: the rows below use quotes otherwise than those above. Pass --quote "
            "none if quotes are just text, or give --quote the one that encloses fields.",
            table->path, table->scanner.line);
    return CB_OK;
}

cb_status cb_delimited_read(cb_table *table, cb_error *err) {
    const cb_text text = cb_buffer_text(&table->reader.text);
    const bool has_more = !table->reader.has_ended;
    cb_scanner *scanner = &table->scanner;
    scanner->at = text.bytes + table->used;
    scanner->end = text.bytes + text.size;
    if (has_more)
        scanner->end = end_of_window(table, *scanner);
    if (scanner->at == scanner->end)
        return CB_OK;
    CB_TRY(choose_quoting(table, err));
    if (has_more && table->hints.dialect.quoted != CB_NO) {
        scanner->end = end_of_whole_rows(*scanner);
        cb_quote_evidence_add(&table->delimited.evidence, *scanner);
    }
    table->used = (size_t)(scanner->end - text.bytes);
    return scan_rows(table, scanner, err);
}
