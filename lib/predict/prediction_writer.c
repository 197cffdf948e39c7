#include "lib/predict/prediction_writer.h"

#include <stdlib.h>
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

// Puts a cell from a scratch buffer, and empties that.
static cb_status put_scratch(const cb_prediction_writer *writer, cb_buffer *cell, cb_buffer *out,
                             cb_error *err) {
    CB_TRY(put_cell(writer, cb_buffer_text(cell), out, err));
    cell->size = 0;
    return CB_OK;
}

static cb_status put_number(const cb_prediction_writer *writer, double number, cb_buffer *out,
                            cb_error *err) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.6g", number);
    return put_cell(writer, cb_text_of(digits), out, err);
}

// How many columns name a class: one for each rank of --top-k, or one for all of a row's labels.
static int ranks_of(const cb_prediction *p) {
    return p->task->labels.task == CB_TASK_CLASSIFY
               ? (int)CB_MIN(CB_MAX(p->style->top_k, 1), p->task->labels.count)
               : 1;
}

static cb_status name_column(const cb_prediction_writer *writer, size_t column, cb_buffer *name,
                             cb_error *err) {
    if (writer->names)
        return cb_buffer_append(name, writer->names[column].bytes, writer->names[column].size, err);
    return cb_buffer_printf(name, err, "column_%zu", column + 1);
}

// Their names or their values. A list stays JSON.
static cb_status put_spans(const cb_prediction_writer *writer, const cb_prediction *p, bool names,
                           cb_buffer *cell, cb_buffer *out, cb_error *err) {
    json_t *cells = cb_spans_cells(&p->passages), *value;
    const char *name;
    cb_status status = cb_json_memory(err);
    json_object_foreach(cells, name, value) {
        if (status == CB_OK)
            status = names ? cb_buffer_printf(cell, err, "%s%s", writer->prefix, name)
                           : cb_json_cell(value, cell, err);
        if (status == CB_OK)
            status = put_scratch(writer, cell, out, err);
    }
    json_decref(cells);
    return status;
}

static cb_status put_header(const cb_prediction_writer *writer, const cb_prediction *p,
                            cb_buffer *name, cb_buffer *out, cb_error *err) {
    const cb_labels *labels = &p->task->labels;
    for (size_t column = 0; column < writer->columns; column++) {
        CB_TRY(name_column(writer, column, name, err));
        CB_TRY(put_scratch(writer, name, out, err));
    }
    if (cb_has_windows(labels->task))
        return put_spans(writer, p, true, name, out, err);
    for (int rank = 1; rank <= ranks_of(p); rank++) {
        CB_TRY(rank > 1 ? cb_buffer_printf(name, err, "%sprediction_%d", writer->prefix, rank)
                        : cb_buffer_printf(name, err, "%sprediction", writer->prefix));
        CB_TRY(put_scratch(writer, name, out, err));
    }
    for (int id = labels->task == CB_TASK_CLASSIFY ? -1 : 0; id < labels->count; id++) {
        CB_TRY(cb_buffer_printf(name, err, "%sprobability%s%s", writer->prefix, id < 0 ? "" : "_",
                                id < 0 ? "" : labels->names[id]));
        CB_TRY(put_scratch(writer, name, out, err));
    }
    return CB_OK;
}

static cb_status put_classes(const cb_prediction_writer *writer, const cb_prediction *p,
                             cb_buffer *cell, cb_buffer *out, cb_error *err) {
    const cb_labels *labels = &p->task->labels;
    if (labels->task == CB_TASK_MULTILABEL && writer->lists_labels) {
        json_t *names = cb_prediction_names(p);
        const cb_status status = cb_json_line(names, cell, err);
        json_decref(names);
        return status == CB_OK ? put_cell(writer, cb_text_trim(cb_buffer_text(cell)), out, err)
                               : status;
    }
    if (labels->task == CB_TASK_MULTILABEL) {
        for (int i = 0; i < p->count; i++)
            CB_TRY(cb_buffer_printf(cell, err, "%.*s%s", i > 0, &labels->separator,
                                    labels->names[p->chosen[i]]));
        return put_scratch(writer, cell, out, err);
    }
    for (int rank = 0; rank < ranks_of(p); rank++)
        CB_TRY(put_cell(writer, cb_text_of(rank < p->count ? labels->names[p->chosen[rank]] : ""),
                        out, err));
    return p->count > 0 ? put_number(writer, p->probabilities[p->chosen[0]], out, err)
                        : put_cell(writer, cb_text_of(""), out, err);
}

static cb_status put_row(const cb_prediction_writer *writer, const cb_text *cells,
                         const cb_prediction *p, cb_buffer *scratch, cb_buffer *out,
                         cb_error *err) {
    for (size_t column = 0; column < writer->columns; column++)
        CB_TRY(put_cell(writer, cells[column], out, err));
    if (cb_has_windows(p->task->labels.task))
        return put_spans(writer, p, false, scratch, out, err);
    CB_TRY(p->task->labels.task == CB_TASK_REGRESS ? put_number(writer, p->logits[0], out, err)
                                                   : put_classes(writer, p, scratch, out, err));
    for (int id = 0; id < p->task->labels.count; id++)
        CB_TRY(put_number(writer, p->probabilities[id], out, err));
    return CB_OK;
}

// ---- JSON Lines

static void add_result(json_t *row, const cb_prediction_writer *writer, const char *name,
                       json_t *value) {
    char key[sizeof writer->prefix + 32];
    snprintf(key, sizeof key, "%s%s", writer->prefix, name);
    json_object_set_new(row, key, value);
}

static void add_results(json_t *row, const cb_prediction_writer *writer, const cb_prediction *p) {
    const cb_labels *labels = &p->task->labels;
    if (cb_has_windows(labels->task)) {
        json_t *cells = cb_spans_cells(&p->passages), *value;
        const char *name;
        json_object_foreach(cells, name, value) add_result(row, writer, name, json_incref(value));
        json_decref(cells);
        return;
    }
    if (labels->task == CB_TASK_REGRESS) {
        add_result(row, writer, "prediction", cb_json_number(p->logits[0]));
        return;
    }
    if (labels->task == CB_TASK_MULTILABEL) {
        add_result(row, writer, "prediction", cb_prediction_names(p));
    } else {
        add_result(row, writer, "prediction",
                   p->count > 0 ? json_string(labels->names[p->chosen[0]]) : json_null());
        add_result(row, writer, "probability",
                   p->count > 0 ? cb_json_number(p->probabilities[p->chosen[0]]) : json_null());
    }
    if (ranks_of(p) > 1)
        add_result(row, writer, "predictions", cb_prediction_names(p));
    add_result(row, writer, "probabilities", cb_prediction_probabilities(p));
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

static cb_status end_line(cb_status status, cb_buffer *out) {
    if (status == CB_OK)
        out->bytes[out->size - 1] = '\n';
    return status;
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
    cb_buffer name = {0};
    const cb_status status = end_line(put_header(writer, prediction, &name, out, err), out);
    cb_buffer_free(&name);
    return status;
}

cb_status cb_prediction_writer_add(const cb_prediction_writer *writer, const cb_text *cells,
                                   const cb_text *object, const cb_prediction *prediction,
                                   cb_buffer *out, cb_error *err) {
    cb_buffer scratch = {0};
    const cb_status status =
        writer->format == CB_FORMAT_JSONL
            ? put_object(writer, cells, object, prediction, &scratch, out, err)
            : end_line(put_row(writer, cells, prediction, &scratch, out, err), out);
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
    const cb_task_kind task = p->task->labels.task;
    char key[sizeof writer->prefix + 32];
    snprintf(key, sizeof key, "%sprediction", writer->prefix);
    json_error_t problem;
    json_t *row = cb_json_load(line, 0, false, &problem);
    const bool has_keys =
        writer->format == CB_FORMAT_JSONL ? json_object_get(row, key) != NULL
        : task == CB_TASK_TAG ? json_object_get(row, "entities") && json_object_size(row) == 1
        : task == CB_TASK_QA ? json_object_get(row, "answer") && json_object_get(row, "probability")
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
