#include "lib/predict/row_writer.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/names.h"
#include "core/io/path.h"

static const cb_text BOM = CB_LITERAL("\xef\xbb\xbf");

const char *const CB_FORMAT_NAMES[] = {"auto", "plain", "csv", "tsv", "jsonl", NULL};

cb_output_format cb_output_format_of(const char *path) {
    const cb_text ending = cb_path_ending(path);
    return cb_name_is_listed(ending, "csv")                 ? CB_FORMAT_CSV
           : cb_name_is_listed(ending, "tsv,tab")           ? CB_FORMAT_TSV
           : cb_name_is_listed(ending, "jsonl,ndjson,json") ? CB_FORMAT_JSONL
                                                            : CB_FORMAT_PLAIN;
}

static bool has_clash(const cb_row_writer *writer, const char *const *starts) {
    const cb_text prefix = cb_text_of(writer->prefix);
    for (size_t column = 0; writer->names && column < writer->columns; column++) {
        const cb_text name = writer->names[column];
        for (const char *const *start = starts; *start && cb_text_starts_with(name, prefix);
             start++)
            if (cb_text_starts_with((cb_text){name.bytes + prefix.size, name.size - prefix.size},
                                    cb_text_of(*start)))
                return true;
    }
    return false;
}

cb_status cb_row_writer_start(cb_row_writer *writer, const char *const *starts, bool has_bom,
                              cb_buffer *out, cb_error *err) {
    for (int again = 1; has_clash(writer, starts); again++)
        snprintf(writer->prefix, sizeof writer->prefix, "new%.0d_", again > 1 ? again : 0);
    return cb_buffer_append(out, BOM.bytes,
                            has_bom && cb_is_delimited(writer->format) ? BOM.size : 0, err);
}

// ---- CSV and TSV

// With either decimal mark.
static bool is_number(cb_text cell) {
    double number;
    size_t end = 1;
    while (end < cell.size && strchr("0123456789.,%", cell.bytes[end]))
        end++;
    return cb_cell_number(cell, &number) ||
           (end == cell.size && end > 1 && strchr("+-", cell.bytes[0]));
}

static bool would_run_as_formula(cb_text cell) {
    static const char *const starts[] = {
        "=", "+", "-", "@", "\xef\xbc\x9d", "\xef\xbc\x8b", "\xef\xbc\x8d", "\xef\xbc\xa0"};
    if (is_number(cell))
        return false;
    for (size_t i = 0; i < CB_COUNT(starts); i++)
        if (cb_text_starts_with(cb_cell_trim(cell), cb_text_of(starts[i])))
            return true;
    return cell.size > 0 && (cell.bytes[0] == '\t' || cell.bytes[0] == '\r');
}

// Any usual delimiter calls for quotes, since a spreadsheet may split
// the file at another than ours, and find a formula behind it.
cb_status cb_put_cell(const cb_row_writer *writer, cb_text cell, cb_buffer *out, cb_error *err) {
    const char delimiter = writer->format == CB_FORMAT_TSV ? '\t' : ',';
    bool needs_quotes = cb_cell_holds(cell, delimiter);
    for (size_t i = 0; i < cell.size; i++)
        needs_quotes |=
            strchr("\"\t\r\n", cell.bytes[i]) ||
            (strchr(",;", cell.bytes[i]) &&
             would_run_as_formula((cb_text){cell.bytes + i + 1, CB_MIN(cell.size - i - 1, 64)}));
    CB_TRY(cb_buffer_printf(out, err, "%s%s", needs_quotes ? "\"" : "",
                            would_run_as_formula(cell) ? "'" : ""));
    for (const char *quote; cell.size > 0 && (quote = memchr(cell.bytes, '"', cell.size));) {
        const size_t size = (size_t)(quote - cell.bytes) + 1;
        CB_TRY(cb_buffer_append(out, cell.bytes, size, err));
        CB_TRY(cb_buffer_append(out, "\"", 1, err));
        cell = (cb_text){cell.bytes + size, cell.size - size};
    }
    CB_TRY(cb_buffer_append(out, cell.bytes, cell.size, err));
    return cb_buffer_printf(out, err, "%s%c", needs_quotes ? "\"" : "", delimiter);
}

static cb_status name_column(const cb_row_writer *writer, size_t column, cb_buffer *name,
                             cb_error *err) {
    if (writer->names)
        return cb_buffer_append(name, writer->names[column].bytes, writer->names[column].size, err);
    return cb_buffer_printf(name, err, "column_%zu", column + 1);
}

static cb_status put_names(const cb_row_writer *writer, cb_buffer *name, cb_buffer *out,
                           cb_error *err) {
    for (size_t column = 0; column < writer->columns; column++) {
        name->size = 0;
        CB_TRY(name_column(writer, column, name, err));
        CB_TRY(cb_put_cell(writer, cb_buffer_text(name), out, err));
    }
    return CB_OK;
}

cb_status cb_put_cells(const cb_row_writer *writer, const cb_text *cells, cb_buffer *out,
                       cb_error *err) {
    for (size_t column = 0; cells && column < writer->columns; column++)
        CB_TRY(cb_put_cell(writer, cells[column], out, err));
    cb_buffer name = {0};
    const cb_status status = cells ? CB_OK : put_names(writer, &name, out, err);
    cb_buffer_free(&name);
    return status;
}

static cb_text without_bom(cb_text text) {
    const size_t size = cb_text_starts_with(text, BOM) ? BOM.size : 0;
    return (cb_text){text.bytes + size, text.size - size};
}

bool cb_starts_with_header(cb_text file, cb_text header) {
    return cb_text_starts_with(without_bom(file), without_bom(header));
}

// ---- JSON Lines

static void add_results(json_t *row, const cb_row_writer *writer, json_t *results) {
    json_t *value;
    const char *name;
    json_object_foreach(results, name, value) {
        char key[sizeof writer->prefix + 32];
        snprintf(key, sizeof key, "%s%s", writer->prefix, name);
        json_object_set(row, key, value);
    }
}

// A column whose name is blank or taken goes by its number.
static cb_status add_cells(json_t *row, const cb_row_writer *writer, const cb_text *cells,
                           cb_buffer *name, cb_error *err) {
    for (size_t column = 0; column < writer->columns; column++) {
        name->size = 0;
        CB_TRY(name_column(writer, column, name, err));
        while (name->size == 0 || json_object_get(row, name->bytes))
            CB_TRY(cb_buffer_printf(name, err, "%s_%zu", name->size ? "" : "column", column + 1));
        json_object_set_new(row, name->bytes, cb_json_text(cells[column]));
    }
    return CB_OK;
}

// An object is copied as it stands, on one line, so that no number in it is rounded.
static cb_status put_object(const cb_row_writer *writer, const cb_text *cells,
                            const cb_text *object, json_t *results, cb_buffer *scratch,
                            cb_buffer *out, cb_error *err) {
    json_t *row = json_object();
    cb_status status = object ? CB_OK : add_cells(row, writer, cells, scratch, err);
    add_results(row, writer, results);
    scratch->size = 0;
    if (status == CB_OK)
        status = cb_json_line(row, object ? scratch : out, err);
    json_decref(row);
    if (!object || status != CB_OK)
        return status;
    const cb_text open = cb_text_trim((cb_text){object->bytes, object->size - 1});
    for (cb_scanner lines = cb_scanner_start(open); lines.at < lines.end;) {
        const cb_text line = cb_text_trim(cb_scan_line(&lines));
        CB_TRY(cb_buffer_append(out, line.bytes, line.size, err));
    }
    return cb_buffer_printf(out, err, "%s%s", open.size > 1 ? ", " : "", scratch->bytes + 1);
}

cb_status cb_put_object(const cb_row_writer *writer, cb_input_row row, json_t *results,
                        cb_buffer *out, cb_error *err) {
    cb_buffer scratch = {0};
    const cb_status status = put_object(writer, row.cells, row.object, results, &scratch, out, err);
    cb_buffer_free(&scratch);
    json_decref(results);
    return status;
}
