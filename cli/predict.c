// corebert predict
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/lines.h"
#include "cli/prediction.h"
#include "cli/predictor.h"
#include "cli/results.h"
#include "cli/sheet.h"
#include "cli/signals.h"
#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/names.h"
#include "core/io/output.h"
#include "core/train/evaluate.h"
#include "core/train/split_file.h"

typedef struct {
    cb_model_settings model;
    const char *data, *output;
    bool pair, allows_no_answer, overwrite;
    cb_prediction_style style;
    cb_column_settings columns;
    cb_session session;

    cb_predictor predictor;
    cb_records records;
    cb_lines input;
    cb_writer writer;
    float *logits;
    size_t logit_capacity;
    cb_prediction prediction;
    cb_sheet sheet;
    cb_buffer text;
    bool has_told[2]; // of a line without a tab, and of one with
    bool has_told_of_blank;
    size_t rows, truncated; // done, and of those
    cb_error *err;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"data", "FILE", "rows as CSV, TSV or JSON (default: a text on each line of standard input)",
     CB_STRING, AT(data)},
    {"pair", NULL, "lines are pairs, split at a tab (default: if the model reads pairs)", CB_SWITCH,
     AT(pair)},
    {"top-k", "N", "how many classes to show for each row (default: one, or all that apply)",
     CB_INTEGER, AT(style.top_k), .least = 1, .most = CB_MAX_CLASSES},
    {"threshold", "P",
     "of two classes, choose the positive one from this probability on; otherwise show only what "
     "reaches it",
     CB_NUMBER, AT(style.threshold), .least = 0, .most = 1},
    {"allow-no-answer", NULL, "a context may lack the answer (default: if some did in training)",
     CB_SWITCH, AT(allows_no_answer)},
    {"output", "FILE",
     "write here instead; a .csv, .tsv or .jsonl file gets the rows back, with their predictions "
     "and probabilities",
     CB_STRING, AT(output)},
    {"overwrite", NULL, "replace a file that is not an earlier result", CB_SWITCH, AT(overwrite)},
    {"format", "NAME", "whatever the file's ending", CB_CHOICE, AT(sheet.format), .initial = "auto",
     .choices = CB_FORMAT_NAMES},
    {"json", NULL, "a JSON object for each row", CB_SWITCH, AT(style.json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, AT(model)},
    {"Data and result", OPTIONS, 0},
    {"Columns (default: as trained, or detected)", CB_COLUMN_OPTIONS, AT(columns)},
    {"Machine", CB_MACHINE_OPTIONS, AT(session.settings)},
    {0},
};

static cb_status put_text(command *c, cb_error *err) {
    const cb_text text = cb_buffer_text(&c->text);
    c->text.size = 0;
    if (c->output && !isatty(fileno(c->writer.stream)))
        return cb_writer_put(&c->writer, text.bytes, text.size, err);
    cb_console_progress_end();
    return cb_lines_write(c->output ? c->writer.stream : stdout, text, err);
}

static cb_status spell_row(command *c, const cb_record *record, cb_error *err) {
    const cb_table *table = &c->records.table;
    if (c->sheet.format == CB_FORMAT_PLAIN)
        return cb_prediction_spell(&c->prediction, &c->text, err);
    if (!c->data)
        return cb_sheet_add(&c->sheet, (cb_text[]){record->first, record->second}, NULL,
                            &c->prediction, &c->text, err);
    return cb_sheet_add(&c->sheet, table->cells + record->row * table->columns,
                        table->objects ? &table->objects[record->row] : NULL, &c->prediction,
                        &c->text, err);
}

static cb_status predict_examples(command *c, const cb_records *records, const cb_dataset *dataset,
                                  cb_error *err) {
    cb_predictor *p = &c->predictor;
    const cb_head_spec head = cb_task_head(&p->task);
    const size_t count = cb_count_logits(head, dataset->examples, (int)dataset->count);
    bool done;
    CB_TRY(CB_RESERVE(c->logits, c->logit_capacity, count + 1, err));
    CB_TRY(cb_model_logits(&p->model, dataset->examples, (int)dataset->count, c->logits, NULL,
                           &done, err));
    if (!cb_are_finite(c->logits, count))
        return CB_FAIL(err, CB_FAILED,
                       "%s: the model's output is not finite, so its training probably "
                       "diverged. Train it again with a lower --lr.",
                       c->model.model);
    const float *logits = c->logits;
    const cb_record *record = records->items;
    for (const cb_example *e = dataset->examples; e < dataset->examples + dataset->count; e++) {
        cb_prediction_take(&c->prediction, logits, e);
        logits += cb_count_logits(head, e, 1);
        if (cb_ends_row(e))
            CB_TRY(spell_row(c, record++, err));
    }
    c->rows += records->count, c->truncated += dataset->truncated;
    return put_text(c, err);
}

// Of at most CB_INFERENCE_ROWS rows.
static cb_status predict_records(command *c, const cb_records *records, cb_error *err) {
    const cb_predictor *p = &c->predictor;
    cb_dataset dataset;
    cb_status status =
        cb_task_encode(&p->task, p->files.tokenizer, records, CB_UNLABELLED, &dataset, err);
    if (status == CB_OK)
        status = predict_examples(c, records, &dataset, err);
    cb_dataset_free(&dataset);
    return status;
}

static void warn_of_blank(command *c) {
    const cb_records *all = &c->records;
    for (const cb_record *r = all->items; r < all->items + all->count && !c->has_told_of_blank;
         r++) {
        c->has_told_of_blank =
            cb_cell_is_blank(r->first) || (all->is_pair && cb_cell_is_blank(r->second));
        if (c->has_told_of_blank)
            cb_say(cb_console_sink(), CB_WARNING,
                   "%s:%zu: this row lacks its text. Such rows get a prediction too, which means "
                   "little.",
                   all->table.path, r->line);
    }
}

// A window of the file at a time. The first may have had only the header.
static cb_status predict_file(command *c, cb_error *err) {
    const cb_records *all = &c->records;
    double share_before = 0;
    do {
        warn_of_blank(c);
        const double share = cb_stream_share(&all->table.content.stream);
        for (size_t first = 0; first < all->count; first += CB_INFERENCE_ROWS) {
            cb_console_progress("predicting",
                                share_before +
                                    (share - share_before) * (double)first / (double)all->count,
                                "%s", cb_format_amount(c->rows, "row").text);
            const cb_records some = {.path = all->path,
                                     .items = all->items + first,
                                     .count = CB_MIN(all->count - first, CB_INFERENCE_ROWS),
                                     .task = all->task,
                                     .is_pair = all->is_pair};
            CB_TRY(predict_records(c, &some, err));
        }
        share_before = share;
        CB_TRY(cb_flush_results(err));
        CB_TRY(cb_records_next(&c->records, err));
    } while (all->count > 0);
    return CB_OK;
}

static bool needs_pairs(const command *c) {
    return c->pair || c->predictor.task.is_pair;
}

static bool may_read_pairs(const command *c) {
    return needs_pairs(c) || c->predictor.layout.prefers_pair;
}

static bool is_pair(const command *c, cb_text line) {
    return needs_pairs(c) || (may_read_pairs(c) && cb_cell_holds(line, '\t'));
}

// Once for each case in which the line may not be read as it was meant.
static void tell_of_tab(command *c, bool has_tab, size_t number) {
    const cb_predictor *p = &c->predictor;
    if (c->has_told[has_tab])
        return;
    c->has_told[has_tab] = true;
    if (!has_tab && (needs_pairs(c) || p->is_cross_encoder))
        cb_say(cb_console_sink(), CB_WARNING,
               "standard input:%zu: this model takes two texts with a tab between them. A line "
               "with no tab %s.",
               number, needs_pairs(c) ? "gets an empty second text" : "is read as one text");
    else if (has_tab && !needs_pairs(c) && !p->is_cross_encoder && may_read_pairs(c))
        cb_say(cb_console_sink(), CB_NOTE,
               "standard input:%zu: a line with a tab is read as a pair.", number);
    else if (has_tab && !may_read_pairs(c) && !p->task.text && p->task.labels.task != CB_TASK_TAG)
        cb_say(cb_console_sink(), CB_WARNING,
               "standard input:%zu: a line with a tab is read as one text. If the model takes "
               "pairs, add --pair.",
               number);
}

static cb_record record_of_line(command *c, cb_text line, size_t number) {
    const char *tab = memchr(line.bytes, '\t', line.size);
    if (line.size > 0)
        tell_of_tab(c, tab != NULL, number);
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
        cb_say(cb_console_sink(), CB_WARNING,
               "standard input:1: this looks like a table's header, but each whole line is read as "
               "a text. Add --data - to read a table.");
}

static cb_status predict_lines(command *c, cb_error *err) {
    cb_text lines[CB_INFERENCE_ROWS];
    cb_record items[CB_INFERENCE_ROWS];
    cb_records records = {.path = "standard input", .items = items, .is_pair = needs_pairs(c)};
    if (c->predictor.task.labels.task == CB_TASK_TAG)
        CB_TRY(cb_predictor_check_texts(&c->predictor, &records, err));
    if (isatty(STDIN_FILENO))
        cb_say(cb_console_sink(), CB_NOTE, "Type a text on each line; Ctrl-D ends.");
    CB_TRY(cb_lines_open(&c->input, c->columns.encoding, err));
    for (size_t count;;) {
        CB_TRY(cb_lines_next(&c->input, lines, CB_INFERENCE_ROWS, &count, err));
        if (count == 0)
            return CB_OK;
        const size_t first_number = c->input.number - count + 1;
        if (first_number == 1)
            warn_of_header(&c->predictor.task, lines[0]);
        for (size_t i = 0; i < count;) { // a run of pairs, or of single texts
            records.is_pair = is_pair(c, lines[i]);
            for (records.count = 0; i < count && is_pair(c, lines[i]) == records.is_pair; i++)
                items[records.count++] = record_of_line(c, lines[i], first_number + i);
            CB_TRY(predict_records(c, &records, err));
        }
    }
}

// Leaves its header in the text.
static cb_status start_sheet(command *c, cb_error *err) {
    static const cb_text line_names[] = {CB_LITERAL("text"), CB_LITERAL("second_text")};
    const cb_table *table = &c->records.table;
    c->sheet.columns = c->data ? table->columns : may_read_pairs(c) ? 2 : 1;
    c->sheet.names = c->data ? table->names : line_names;
    return cb_sheet_start(&c->sheet, &c->prediction, c->output && table->content.is_from_office,
                          &c->text, err);
}

static cb_status open_output(command *c, cb_error *err) {
    CB_TRY(cb_split_file_spare_sources(c->predictor.files.folder, c->output, err));
    const size_t size = c->text.size + (1 << 20); // for the header, or a first row
    char *start;
    CB_TRY(CB_NEW(start, size, err));
    const bool is_ours = cb_sheet_is_own(&c->sheet, &c->prediction, cb_buffer_text(&c->text),
                                         cb_file_peek(c->output, start, size));
    free(start);
    const char *const inputs[] = {c->data ? c->data : "-", c->predictor.files.folder,
                                  c->model.tokenizer};
    CB_TRY(cb_output_open(&(cb_output){c->output, inputs, CB_COUNT(inputs), is_ours, c->overwrite},
                          &c->writer, err));
    cb_remove_when_stopped(c->writer.partial);
    return CB_OK;
}

static cb_status predict(void *context) {
    command *c = context;
    cb_predictor *p = &c->predictor;
    cb_error *err = c->err;
    CB_TRY(cb_predictor_open(p, &c->model, &c->columns, err));
    if (p->task.labels.task == CB_TASK_REGRESS && (c->style.top_k > 1 || c->style.threshold >= 0))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s predicts a number, not a class. Leave out --top-k and --threshold.",
                       c->model.model);
    if (cb_has_windows(p->task.labels.task) && c->style.top_k > 1)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s points out parts of a text, and gives only its best guess. Leave out --top-k.",
            c->model.model);
    if (c->allows_no_answer && p->task.labels.task != CB_TASK_QA)
        return CB_FAIL(err, CB_BAD_INPUT, "%s answers no questions. Leave out --allow-no-answer.",
                       c->model.model);
    p->task.allows_no_answer |= c->allows_no_answer;
    if (c->data) {
        CB_TRY(cb_records_open(&c->records, c->data, &p->layout, cb_console_sink(), err));
        CB_TRY(cb_predictor_check_texts(p, &c->records, err));
    }

    c->prediction = (cb_prediction){.task = &p->task, .style = &c->style};
    CB_TRY(cb_prediction_start(&c->prediction, err));
    c->prediction.passages.has_word_lists = c->records.task == CB_TASK_TAG;
    if (c->sheet.format != CB_FORMAT_PLAIN)
        CB_TRY(start_sheet(c, err));
    if (c->output)
        CB_TRY(open_output(c, err));
    if (c->data)
        cb_session_tell(&c->session);
    CB_TRY(cb_predictor_load(p, &c->session, err));
    CB_TRY(put_text(c, err));
    CB_TRY(c->data ? predict_file(c, err) : predict_lines(c, err));
    cb_predictor_tell_truncated(p, c->data ? c->data : "-", c->truncated, c->rows);
    return CB_OK;
}

static cb_status check_flags(const command *c, cb_error *err) {
    const char *table_flag = cb_table_flag(&c->columns);
    if (table_flag && !c->data)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s is for a table, but standard input is read as a text on each line. Give "
                       "--data a file, or - for a table on standard input.",
                       table_flag);
    if (c->style.json && c->sheet.format != CB_FORMAT_AUTO)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--json and --format both say how to write the result. Give one of them.");
    if (c->pair && c->data)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "--pair is for lines of standard input. With --data, give --text two columns.");
    return CB_OK;
}

static void tell_output(const command *c, bool has_replaced) {
    cb_console_progress_end();
    cb_console_line("Wrote %s to %s%s.", cb_format_amount(c->rows, "prediction").text, c->output,
                    has_replaced ? ", in place of what it held" : "");
    if (cb_name_is_listed(cb_path_ending(c->output), "xlsx,xls,ods"))
        cb_say(cb_console_sink(), CB_WARNING,
               "%s holds text, and is no workbook. For a spreadsheet, end the name in .csv.",
               c->output);
}

static cb_status run(int count, char *const *words, cb_error *err) {
    command c = {.style.threshold = -1, .err = err};
    CB_TRY(cb_options_parse(&CB_PREDICT.usage, count, words, &c, err));
    if (c.output && (strcmp(c.output, "-") == 0 || cb_is_same_file(c.output, "/dev/stdout")))
        c.output = NULL;
    CB_TRY(check_flags(&c, err));
    if (c.sheet.format == CB_FORMAT_AUTO)
        c.sheet.format = c.output && !c.style.json ? cb_sheet_format_of(c.output) : CB_FORMAT_PLAIN;
    const bool replaces = c.output && cb_is_file(c.output);
    const cb_status status =
        cb_writer_close(&c.writer, cb_session_run(&c.session, predict, &c, err), err);
    cb_remove_when_stopped(NULL);
    if (status == CB_OK && c.output)
        tell_output(&c, replaces);
    cb_buffer_free(&c.text);
    cb_content_close(&c.input.content);
    cb_prediction_free(&c.prediction);
    free(c.logits);
    cb_records_free(&c.records);
    cb_predictor_free(&c.predictor);
    return status;
}

const cb_command CB_PREDICT = {
    {"predict", "--model M [--data FILE] [flags]",
     "Predict each row's label, value, entities or answer.",
     "echo 'A fine film.' | corebert predict --model runs/reviews\n"
     "corebert predict --model runs/reviews --data new.csv --output labelled.csv",
     .groups = GROUPS},
    run,
};
