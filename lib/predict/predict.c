// corebert predict
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/data/schema/names.h"
#include "core/io/output.h"
#include "core/run/split_file.h"
#include "lib/command.h"
#include "lib/predict/inference.h"
#include "lib/predict/lines.h"
#include "lib/predict/prediction_writer.h"

typedef struct {
    const char *data, *output;
    bool pair, overwrite;
    cb_column_settings columns;
    cb_inference inference;
    cb_prediction_writer writer;
    cb_predictor own; // unless a loaded model is used

    cb_predictor *predictor;
    cb_records records;        // of --data
    cb_lines input;            // otherwise
    cb_writer file;            // of --output
    cb_buffer text;            // output that is yet to be written
    bool has_warned_of_tab[2]; // of a line without one, and of a line with one
    bool has_warned_of_blank;
    cb_error *err;
} command;

static const cb_option OPTIONS[] = {
    {"data", "FILE", "rows as CSV, TSV or JSON (default: a text on each line of standard input)",
     CB_STRING, CB_FIELD(command, data)},
    {"pair", NULL, "lines are pairs, split at a tab (default: if the model reads pairs)", CB_SWITCH,
     CB_FIELD(command, pair)},
    {"output", "FILE",
     "write here instead; a .csv, .tsv or .jsonl file gets the rows back, with their predictions "
     "and probabilities",
     CB_STRING, CB_FIELD(command, output)},
    {"overwrite", NULL, "replace a file that is not an earlier result", CB_SWITCH,
     CB_FIELD(command, overwrite)},
    {"format", "NAME", "whatever the file's ending", CB_CHOICE, CB_FIELD(command, writer.format),
     .initial = "auto", .choices = CB_FORMAT_NAMES},
    {"json", NULL, "a JSON object for each row", CB_SWITCH,
     CB_FIELD(command, inference.style.json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, offsetof(command, own.names)},
    {"Data and result", OPTIONS, 0},
    {"Decoding", CB_DECODING_OPTIONS, offsetof(command, inference)},
    {"Columns (default: as trained, or detected)", CB_COLUMN_OPTIONS, offsetof(command, columns)},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(command, own.session.settings)},
    {0},
};

static const cb_option_group LOADED_GROUPS[] = {
    {"Data and result", OPTIONS, 0},
    {"Decoding", CB_DECODING_OPTIONS, offsetof(command, inference)},
    {"Columns", CB_COLUMN_OPTIONS, offsetof(command, columns)},
    {0},
};

static cb_status flush(command *c, cb_error *err) {
    const cb_text text = cb_buffer_text(&c->text);
    c->text.size = 0;
    if (!c->output)
        return cb_send_output(text, err);
    CB_TRY(cb_writer_put(&c->file, text.bytes, text.size, err));
    if (c->file.in_place) // a pipe's reader may be waiting; closing reports a failure
        fflush(c->file.stream);
    return CB_OK;
}

static cb_status format_row(void *context, const cb_record *record, const cb_prediction *prediction,
                            cb_error *err) {
    command *c = context;
    const cb_table *table = &c->records.table;
    if (c->writer.format == CB_FORMAT_PLAIN)
        return cb_prediction_format(prediction, &c->text, err);
    if (!c->data)
        return cb_prediction_writer_add(&c->writer, (cb_text[]){record->first, record->second},
                                        NULL, prediction, &c->text, err);
    return cb_prediction_writer_add(&c->writer, table->cells + record->row * table->columns,
                                    table->objects ? &table->objects[record->row] : NULL,
                                    prediction, &c->text, err);
}

static cb_status predict_batch(command *c, const cb_records *batch, cb_error *err) {
    CB_TRY(cb_inference_run(&c->inference, batch, format_row, c, err));
    return flush(c, err);
}

// ---- A table

static void warn_of_blank(command *c) {
    const cb_records *all = &c->records;
    for (const cb_record *r = all->items; r < all->items + all->count && !c->has_warned_of_blank;
         r++) {
        c->has_warned_of_blank =
            cb_cell_is_blank(r->first) || (all->is_pair && cb_cell_is_blank(r->second));
        if (c->has_warned_of_blank)
            cb_log(CB_WARNING,
                   "%s:%zu: this row lacks its text. Such rows get a prediction too, which means "
                   "little.",
                   all->table.path, r->line);
    }
}

// A window of the file at a time. The first may have had only the header.
static cb_status predict_table(command *c, cb_error *err) {
    const cb_records *all = &c->records;
    double share_before = 0;
    do {
        warn_of_blank(c);
        const double share = cb_table_share(&all->table);
        for (size_t first = 0; first < all->count; first += CB_INFERENCE_ROWS) {
            cb_log_progress("predicting",
                            share_before +
                                (share - share_before) * (double)first / (double)all->count,
                            "%s", cb_format_amount(c->inference.rows, "row").text);
            const cb_records batch = {.path = all->path,
                                      .items = all->items + first,
                                      .count = CB_MIN(all->count - first, CB_INFERENCE_ROWS),
                                      .label_type = all->label_type,
                                      .is_pair = all->is_pair};
            CB_TRY(predict_batch(c, &batch, err));
        }
        share_before = share;
        CB_TRY(cb_records_next(&c->records, err));
    } while (all->count > 0);
    return CB_OK;
}

// ---- Lines of standard input

static bool needs_pairs(const command *c) {
    return c->pair || c->predictor->task.is_pair;
}

static bool may_read_pairs(const command *c) {
    return needs_pairs(c) || c->predictor->prefers_pairs;
}

static bool is_pair(const command *c, cb_text line) {
    return needs_pairs(c) || (may_read_pairs(c) && cb_cell_holds(line, '\t'));
}

// Once for each case in which the line may not be read as it was meant.
static void warn_of_tab(command *c, bool has_tab, size_t number) {
    const cb_predictor *p = c->predictor;
    if (c->has_warned_of_tab[has_tab])
        return;
    c->has_warned_of_tab[has_tab] = true;
    if (!has_tab && (needs_pairs(c) || p->is_cross_encoder))
        cb_log(CB_WARNING,
               "standard input:%zu: this model takes two texts with a tab between them. A line "
               "with no tab %s.",
               number, needs_pairs(c) ? "gets an empty second text" : "is read as one text");
    else if (has_tab && !needs_pairs(c) && !p->is_cross_encoder && may_read_pairs(c))
        cb_log(CB_NOTE, "standard input:%zu: a line with a tab is read as a pair.", number);
    else if (has_tab && !may_read_pairs(c) && !p->task.text && p->task.type->texts != 1)
        cb_log(CB_WARNING,
               "standard input:%zu: a line with a tab is read as one text. If the model takes "
               "pairs, add --pair.",
               number);
}

static cb_record record_of_line(command *c, cb_text line, size_t number) {
    const char *tab = memchr(line.bytes, '\t', line.size);
    if (line.size > 0)
        warn_of_tab(c, tab != NULL, number);
    if (!tab || !is_pair(c, line))
        return (cb_record){line, {"", 0}, .line = number};
    const size_t first = (size_t)(tab - line.bytes);
    return (cb_record){{line.bytes, first}, {tab + 1, line.size - first - 1}, .line = number};
}

static void warn_of_header(const cb_task *task, cb_text first_line) {
    char names[512];
    snprintf(names, sizeof names, "%.*s", (int)CB_MIN(first_line.size, sizeof names - 1),
             first_line.bytes);
    if (task->text && strchr(names, ',') && cb_name_is_listed(cb_text_of(task->text), names))
        cb_log(CB_WARNING,
               "standard input:1: this looks like a table's header, but each whole line is read as "
               "a text. Add --data - to read a table.");
}

static cb_status predict_lines(command *c, cb_error *err) {
    cb_text lines[CB_INFERENCE_ROWS];
    cb_record items[CB_INFERENCE_ROWS];
    cb_records records = {.path = "standard input", .items = items, .is_pair = needs_pairs(c)};
    if (c->predictor->task.type->texts == 1)
        CB_TRY(cb_predictor_check_texts(c->predictor, &records, err));
    CB_TRY(cb_lines_open(&c->input, c->columns.encoding, err));
    for (size_t count;;) {
        CB_TRY(cb_lines_next(&c->input, lines, CB_INFERENCE_ROWS, &count, err));
        if (count == 0)
            return CB_OK;
        const size_t first_number = c->input.number - count + 1;
        if (first_number == 1)
            warn_of_header(&c->predictor->task, lines[0]);
        for (size_t i = 0; i < count;) { // a run of pairs, or of single texts
            records.is_pair = is_pair(c, lines[i]);
            for (records.count = 0; i < count && is_pair(c, lines[i]) == records.is_pair; i++)
                items[records.count++] = record_of_line(c, lines[i], first_number + i);
            CB_TRY(predict_batch(c, &records, err));
        }
    }
}

// ---- The command

// Leaves the header in the text.
static cb_status start_writer(command *c, cb_error *err) {
    static const cb_text line_names[] = {CB_LITERAL("text"), CB_LITERAL("second_text")};
    const cb_table *table = &c->records.table;
    c->writer.columns = c->data ? table->columns : may_read_pairs(c) ? 2 : 1;
    c->writer.names = c->data ? table->names : line_names;
    return cb_prediction_writer_start(&c->writer, &c->inference.prediction,
                                      c->output && table->reader.is_from_office, &c->text, err);
}

static cb_status open_output(command *c, cb_error *err) {
    CB_TRY(cb_split_file_check_output(c->predictor->files.folder, c->output, err));
    const size_t size = c->text.size + (1 << 20); // for the header, or a first row
    char *start;
    CB_TRY(CB_NEW(start, size, err));
    const bool is_ours =
        cb_prediction_writer_is_own(&c->writer, &c->inference.prediction, cb_buffer_text(&c->text),
                                    cb_file_peek(c->output, start, size));
    free(start);
    const char *const inputs[] = {c->data ? c->data : "-", c->predictor->files.folder,
                                  c->predictor->names.tokenizer};
    CB_TRY(cb_output_open(&(cb_output){c->output, inputs, CB_COUNT(inputs), is_ours, c->overwrite},
                          &c->file, err));
    if (!c->file.in_place) // the caller must let us discard the partial file
        cb_clean_up_when_cancelled();
    return CB_OK;
}

static cb_status predict(void *context) {
    command *c = context;
    cb_predictor *p = c->predictor;
    cb_error *err = c->err;
    cb_layout layout;
    if (!p->is_loaded)
        CB_TRY(cb_predictor_open(p, c->columns.max_length, c->columns.doc_stride, err));
    CB_TRY(cb_predictor_layout(p, &c->columns, &layout, err));
    CB_TRY(cb_inference_start(&c->inference, p, err));
    if (c->data) {
        CB_TRY(cb_records_open(&c->records, c->data, &layout, err));
        CB_TRY(cb_predictor_check_texts(p, &c->records, err));
    }
    if (c->writer.format != CB_FORMAT_PLAIN)
        CB_TRY(start_writer(c, err));
    if (c->output)
        CB_TRY(open_output(c, err));
    if (c->data && !p->is_loaded)
        cb_session_log(&p->session);
    CB_TRY(cb_predictor_load(p, err));
    CB_TRY(flush(c, err));
    CB_TRY(c->data ? predict_table(c, err) : predict_lines(c, err));
    cb_predictor_log_truncated(p, c->data ? c->data : "-", c->inference.truncated,
                               c->inference.rows);
    // Ctrl-C also ends the program that feeds a pipe, so the input may have been cut short.
    return cb_check_cancelled();
}

static cb_status check_options(const command *c, cb_error *err) {
    const char *table_flag = cb_table_flag(&c->columns);
    if (table_flag && !c->data)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s is for a table, but standard input is read as a text on each line. Give "
                       "--data a file, or - for a table on standard input.",
                       table_flag);
    if (c->inference.style.json && c->writer.format != CB_FORMAT_AUTO)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--json and --format both say how to write the result. Give one of them.");
    if (c->pair && c->data)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "--pair is for lines of standard input. With --data, give --text two columns.");
    return CB_OK;
}

static void log_output(const command *c, bool has_replaced) {
    cb_log_progress_end();
    cb_log(CB_NOTE, "Wrote %s to %s%s.", cb_format_amount(c->inference.rows, "prediction").text,
           c->output, has_replaced ? ", in place of what it held" : "");
    if (cb_name_is_listed(cb_path_ending(c->output), "xlsx,xls,ods"))
        cb_log(CB_WARNING,
               "%s holds text, and is no workbook. For a spreadsheet, end the name in .csv.",
               c->output);
}

// `loaded` is NULL for the command, which loads its own model.
static cb_status run_on(cb_predictor *loaded, cb_given given, cb_error *err) {
    command c = {.inference = CB_NEW_INFERENCE, .predictor = loaded ? loaded : &c.own, .err = err};
    const cb_usage usage = {"predict", .groups = loaded ? LOADED_GROUPS : GROUPS};
    CB_TRY(cb_options_parse(&usage, given, &c, err));
    if (c.output && (strcmp(c.output, "-") == 0 || cb_is_same_file(c.output, "/dev/stdout")))
        c.output = NULL;
    CB_TRY(check_options(&c, err));
    if (c.writer.format == CB_FORMAT_AUTO)
        c.writer.format =
            c.output && !c.inference.style.json ? cb_output_format_of(c.output) : CB_FORMAT_PLAIN;
    const bool replaces = c.output && cb_is_file(c.output);
    cb_status status = loaded ? cb_session_enter(&loaded->session, predict, &c)
                              : cb_predictor_run_once(&c.own, predict, &c, err);
    status = cb_writer_close(&c.file, status, err);
    if (status == CB_OK && c.output)
        log_output(&c, replaces);
    cb_buffer_free(&c.text);
    cb_text_reader_close(&c.input.reader);
    cb_inference_free(&c.inference);
    cb_records_free(&c.records);
    return status;
}

cb_status cb_predict_loaded(cb_predictor *predictor, cb_given given, cb_error *err) {
    return run_on(predictor, given, err);
}

static cb_status run(cb_given given, cb_error *err) {
    return run_on(NULL, given, err);
}

const cb_command CB_PREDICT = {{"predict", .groups = GROUPS}, run};
