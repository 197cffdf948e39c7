#include "lib/predict/prediction_writer.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/names.h"
#include "core/io/json.h"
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

// With the delimiter after it. Any usual delimiter calls for quotes, since a spreadsheet may split
// the file at another than ours, and find a formula behind it.
static cb_status put_cell(const cb_prediction_writer *writer, cb_text cell, cb_buffer *out,
                          cb_error *err) {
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

static cb_status name_column(const cb_prediction_writer *writer, size_t column, cb_buffer *name,
                             cb_error *err) {
    if (writer->names)
        return cb_buffer_append(name, writer->names[column].bytes, writer->names[column].size, err);
    return cb_buffer_printf(name, err, "column_%zu", column + 1);
}

// The header, or a row, as it is being written.
typedef struct {
    const cb_prediction_writer *writer;
    const cb_task *task;
    bool is_header;
    cb_buffer *cell, *out;
} csv_line;

// Puts the cell, and empties it.
static cb_status end_cell(const csv_line *line, cb_error *err) {
    CB_TRY(put_cell(line->writer, cb_buffer_text(line->cell), line->out, err));
    line->cell->size = 0;
    return CB_OK;
}

// Numbers are rounded and labels are joined. Spans keep the form that they have in JSON.
static cb_status format_value(const csv_line *line, const json_t *value, cb_error *err) {
    const bool is_span = line->task->type->has_windows;
    if (!is_span && json_is_number(value))
        return cb_buffer_printf(line->cell, err, "%.6g", json_number_value(value));
    if (is_span || !json_is_array(value) || line->writer->lists_labels)
        return cb_json_cell(value ? value : json_null(), line->cell, err);
    for (size_t i = 0; i < json_array_size(value); i++)
        CB_TRY(cb_buffer_printf(line->cell, err, "%.*s%s", i > 0, &line->task->labels.separator,
                                json_string_value(json_array_get(value, i))));
    return CB_OK;
}

// In the column NAME, or NAME_SUFFIX.
static cb_status put_result(const csv_line *line, const char *name, const char *suffix,
                            const json_t *value, cb_error *err) {
    CB_TRY(line->is_header ? cb_buffer_printf(line->cell, err, "%s%s%s%s", line->writer->prefix,
                                              name, suffix ? "_" : "", suffix ? suffix : "")
                           : format_value(line, value, err));
    return end_cell(line, err);
}

// Flattens the task's cells(): each rank of --top-k and each class's probability is a column.
static cb_status put_results(const csv_line *line, json_t *results, int64_t top_k, cb_error *err) {
    const json_t *ranked = json_object_get(results, "predictions");
    const int ranks = ranked ? (int)CB_MIN(top_k, line->task->labels.count) : 1;
    const char *key;
    json_t *value;
    CB_TRY(cb_json_memory(err));
    CB_TRY(put_result(line, "prediction", NULL, json_object_get(results, "prediction"), err));
    for (int rank = 1; rank < ranks; rank++) {
        char number[16];
        snprintf(number, sizeof number, "%d", rank + 1);
        CB_TRY(put_result(line, "prediction", number, json_array_get(ranked, (size_t)rank), err));
    }
    json_object_foreach(results, key, value) {
        if (strcmp(key, "prediction") != 0 && value != ranked && !json_is_object(value))
            CB_TRY(put_result(line, key, NULL, value, err));
    }
    json_object_foreach(json_object_get(results, "probabilities"), key, value) {
        CB_TRY(put_result(line, "probability", key, value, err));
    }
    return CB_OK;
}

static cb_status put_inputs(const csv_line *line, const cb_text *cells, cb_error *err) {
    for (size_t column = 0; column < line->writer->columns; column++) {
        CB_TRY(cells ? cb_buffer_append(line->cell, cells[column].bytes, cells[column].size, err)
                     : name_column(line->writer, column, line->cell, err));
        CB_TRY(end_cell(line, err));
    }
    return CB_OK;
}

// The header if `cells` is NULL.
static cb_status put_line(const cb_prediction_writer *writer, const cb_text *cells,
                          const cb_prediction *p, cb_buffer *out, cb_error *err) {
    cb_buffer cell = {0};
    const csv_line line = {writer, p->task, !cells, &cell, out};
    json_t *results = p->task->type->cells(p);
    cb_status status = put_inputs(&line, cells, err);
    if (status == CB_OK)
        status = put_results(&line, results, p->style->top_k, err);
    if (status == CB_OK)
        out->bytes[out->size - 1] = '\n'; // in place of the last delimiter
    json_decref(results);
    cb_buffer_free(&cell);
    return status;
}

// ---- JSON Lines

static void add_results(json_t *row, const cb_prediction_writer *writer, const cb_prediction *p) {
    json_t *results = p->task->type->cells(p), *value;
    const char *name;
    json_object_foreach(results, name, value) {
        char key[sizeof writer->prefix + 32];
        snprintf(key, sizeof key, "%s%s", writer->prefix, name);
        json_object_set(row, key, value);
    }
    json_decref(results);
}

// A column whose name is blank or taken goes by its number.
static cb_status add_cells(json_t *row, const cb_prediction_writer *writer, const cb_text *cells,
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
static cb_status put_object(const cb_prediction_writer *writer, const cb_text *cells,
                            const cb_text *object, const cb_prediction *p, cb_buffer *scratch,
                            cb_buffer *out, cb_error *err) {
    json_t *row = json_object();
    cb_status status = object ? CB_OK : add_cells(row, writer, cells, scratch, err);
    add_results(row, writer, p);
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

// ---- Either

static bool has_clash(const cb_prediction_writer *writer) {
    for (size_t column = 0; writer->names && column < writer->columns; column++) {
        const cb_text name = writer->names[column], prefix = cb_text_of(writer->prefix);
        if (!cb_text_starts_with(name, prefix))
            continue;
        const cb_text rest = {name.bytes + prefix.size, name.size - prefix.size};
        if (cb_text_starts_with(rest, cb_text_of("prediction")) ||
            cb_text_starts_with(rest, cb_text_of("probabilit")))
            return true;
    }
    return false;
}

cb_status cb_prediction_writer_start(cb_prediction_writer *writer, const cb_prediction *prediction,
                                     bool has_bom, cb_buffer *out, cb_error *err) {
    for (int again = 1; has_clash(writer); again++)
        snprintf(writer->prefix, sizeof writer->prefix, "new%.0d_", again > 1 ? again : 0);
    const cb_labels *labels = &prediction->task->labels;
    for (int id = 0; id < labels->count; id++)
        writer->lists_labels |= cb_cell_holds(cb_text_of(labels->names[id]), labels->separator);
    if (writer->format == CB_FORMAT_JSONL)
        return CB_OK;
    CB_TRY(cb_buffer_append(out, BOM.bytes, has_bom ? BOM.size : 0, err));
    return put_line(writer, NULL, prediction, out, err);
}

cb_status cb_prediction_writer_add(const cb_prediction_writer *writer, const cb_text *cells,
                                   const cb_text *object, const cb_prediction *prediction,
                                   cb_buffer *out, cb_error *err) {
    if (writer->format != CB_FORMAT_JSONL)
        return put_line(writer, cells, prediction, out, err);
    cb_buffer scratch = {0};
    const cb_status status = put_object(writer, cells, object, prediction, &scratch, out, err);
    cb_buffer_free(&scratch);
    return status;
}

// ---- Earlier results

static cb_text without_bom(cb_text text) {
    const size_t size = cb_text_starts_with(text, BOM) ? BOM.size : 0;
    return (cb_text){text.bytes + size, text.size - size};
}

static bool has_result_keys(const cb_prediction_writer *writer, const cb_prediction *p,
                            cb_text line) {
    char key[sizeof writer->prefix + 32];
    snprintf(key, sizeof key, "%sprediction", writer->prefix);
    json_error_t problem;
    json_t *row = cb_json_load(line, 0, false, &problem);
    const bool has_spans = (json_object_get(row, "entities") && json_object_size(row) == 1) ||
                           (json_object_get(row, "answer") && json_object_get(row, "probability"));
    const bool has_keys = writer->format == CB_FORMAT_JSONL ? json_object_get(row, key) != NULL
                          : p->task->type->has_windows
                              ? has_spans
                              : json_object_get(row, "logits") && !json_object_get(row, "text");
    json_decref(row);
    return has_keys;
}

// One of the model's classes, and then its probability as "0.7311".
static bool starts_with_class(const cb_labels *labels, cb_text line) {
    cb_scanner fields = cb_scanner_start(line);
    fields.delimiter = '\t';
    const cb_text name = cb_scan_field(&fields).text, share = cb_scan_field(&fields).text;
    double number;
    for (int id = 0; id < labels->count; id++)
        if (cb_text_equal(name, cb_text_of(labels->names[id])))
            return share.size == strlen("0.7311") && cb_cell_number(share, &number) && number <= 1;
    return false;
}

bool cb_prediction_writer_is_own(const cb_prediction_writer *writer,
                                 const cb_prediction *prediction, cb_text header, cb_text old) {
    if (writer->format == CB_FORMAT_CSV || writer->format == CB_FORMAT_TSV)
        return cb_text_starts_with(without_bom(old), without_bom(header));
    cb_scanner lines = cb_scanner_start(cb_text_trim(old));
    const cb_text first = cb_scan_line(&lines);
    if (writer->format == CB_FORMAT_JSONL || prediction->style->json)
        return has_result_keys(writer, prediction, first);
    return starts_with_class(&prediction->task->labels, first);
}
