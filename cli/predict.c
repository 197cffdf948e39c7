// corebert predict
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/lines.h"
#include "cli/prediction.h"
#include "cli/predictor.h"
#include "cli/terminal/console.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/train/evaluate.h"

typedef struct {
    cb_model_settings model;
    const char *data, *output;
    bool pair;
    cb_prediction_style style;
    cb_column_settings columns;
    cb_session session;

    cb_predictor predictor;
    cb_records records;
    cb_lines input;
    cb_writer writer;
    float *logits; // [CB_INFERENCE_ROWS, outputs]
    double *probabilities;
    cb_buffer text;
    cb_error *err;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"data", "FILE", "rows as CSV or TSV (default: a text on each line of standard input)",
     CB_STRING, AT(data)},
    {"pair", NULL, "lines are pairs, split at a tab (default: if the model was trained on pairs)",
     CB_SWITCH, AT(pair)},
    {"top-k", "N", "how many classes to show for each row", CB_INTEGER, AT(style.top_k),
     .initial = "1", .least = 1, .most = CB_MAX_CLASSES},
    {"threshold", "P",
     "of two classes, choose the positive one from this probability on; of more, show only those "
     "that reach it",
     CB_NUMBER, AT(style.threshold), .least = 0, .most = 1},
    {"output", "FILE", "write the predictions here instead", CB_STRING, AT(output)},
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

static cb_status predict_examples(command *c, const cb_dataset *dataset, cb_error *err) {
    cb_predictor *p = &c->predictor;
    const int outputs = cb_task_head(&p->task).outputs;
    bool done;
    CB_TRY(cb_model_logits(&p->model, dataset->examples, (int)dataset->count, c->logits, NULL,
                           &done, err));
    for (size_t i = 0; i < dataset->count * outputs; i++)
        if (!isfinite(c->logits[i]))
            return CB_FAIL(err, CB_FAILED,
                           "%s: the model's output is not finite, so its training probably "
                           "diverged. Train it again with a lower --lr.",
                           c->model.model);
    c->text.size = 0;
    for (size_t i = 0; i < dataset->count; i++)
        CB_TRY(cb_prediction_spell(&p->task, &c->style, c->logits + i * outputs, c->probabilities,
                                   &c->text, err));
    if (c->output)
        return cb_writer_put(&c->writer, c->text.bytes, c->text.size, err);
    cb_console_progress_end();
    fwrite(c->text.bytes, 1, c->text.size, stdout);
    return CB_OK;
}

// Of at most CB_INFERENCE_ROWS rows.
static cb_status predict_records(command *c, const cb_records *records, cb_error *err) {
    const cb_predictor *p = &c->predictor;
    cb_dataset dataset;
    cb_status status =
        cb_dataset_encode(&dataset, records, NULL, p->files.tokenizer, p->task.max_length, err);
    if (status == CB_OK)
        status = predict_examples(c, &dataset, err);
    cb_dataset_free(&dataset);
    return status;
}

static cb_status predict_file(command *c, cb_error *err) {
    const cb_records *all = &c->records;
    for (size_t first = 0; first < all->count; first += CB_INFERENCE_ROWS) {
        cb_console_progress("predicting", (double)first / (double)all->count, "%s", "");
        const cb_records some = {.path = all->path,
                                 .items = all->items + first,
                                 .count = CB_MIN(all->count - first, CB_INFERENCE_ROWS),
                                 .is_pair = all->is_pair};
        CB_TRY(predict_records(c, &some, err));
    }
    return CB_OK;
}

static cb_record record_of_line(cb_text line, size_t number, bool is_pair, bool *has_warned) {
    const char *tab = is_pair ? memchr(line.bytes, '\t', line.size) : NULL;
    if (tab) {
        const size_t first = (size_t)(tab - line.bytes);
        return (cb_record){{line.bytes, first}, {tab + 1, line.size - first - 1}, .line = number};
    }
    if (is_pair && line.size > 0 && !*has_warned) {
        cb_say(cb_console_sink(), CB_WARNING,
               "standard input:%zu: this model takes two texts with a tab between them. A line "
               "with no tab gets an empty second text.",
               number);
        *has_warned = true;
    }
    return (cb_record){line, {"", 0}, .line = number};
}

static cb_status predict_lines(command *c, cb_error *err) {
    cb_text lines[CB_INFERENCE_ROWS];
    cb_record items[CB_INFERENCE_ROWS];
    cb_records records = {
        .path = "standard input", .items = items, .is_pair = c->pair || c->predictor.task.is_pair};
    bool has_warned = false;
    if (isatty(STDIN_FILENO))
        cb_say(cb_console_sink(), CB_NOTE, "Type a text on each line; Ctrl-D ends.");
    for (;;) {
        CB_TRY(cb_lines_next(&c->input, lines, CB_INFERENCE_ROWS, &records.count, err));
        if (records.count == 0)
            return CB_OK;
        const size_t first_number = c->input.number - records.count + 1;
        for (size_t i = 0; i < records.count; i++)
            items[i] = record_of_line(lines[i], first_number + i, records.is_pair, &has_warned);
        CB_TRY(predict_records(c, &records, err));
    }
}

// Publishing a file would replace a symbolic link to it, so links are followed first.
static cb_status open_output(command *c, cb_error *err) {
    char target[PATH_MAX];
    if (cb_is_folder(c->output))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is a folder. Give --output a file.", c->output);
    return cb_writer_open(&c->writer, realpath(c->output, target) ? target : c->output, err);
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
    if (c->data)
        CB_TRY(cb_predictor_read(p, c->data, CB_UNLABELLED, &c->records, err));
    const size_t outputs = cb_task_head(&p->task).outputs;
    CB_TRY(CB_NEW(c->logits, CB_INFERENCE_ROWS * outputs, err));
    CB_TRY(CB_NEW(c->probabilities, outputs, err));
    if (c->output)
        CB_TRY(open_output(c, err));
    if (c->data)
        cb_session_tell(&c->session);
    CB_TRY(cb_predictor_load(p, &c->session, err));
    return c->data ? predict_file(c, err) : predict_lines(c, err);
}

static cb_status check_flags(const command *c, cb_error *err) {
    const char *table_flag = cb_table_flag(&c->columns);
    if (table_flag && !c->data)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s is for a table, but standard input is read as a text on each line. Give "
                       "--data a file, or - for a table on standard input.",
                       table_flag);
    if (c->pair && c->data)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "--pair is for lines of standard input. With --data, give --text two columns.");
    const bool reads_stdin = !c->data || strcmp(c->data, "-") == 0;
    if (c->output && cb_is_same_file(c->output, reads_stdin ? "/dev/stdin" : c->data) &&
        !(reads_stdin && isatty(STDIN_FILENO)))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: the predictions would replace their own input. Choose another --output.",
            c->output);
    return CB_OK;
}

static cb_status run(int count, char *const *words, cb_error *err) {
    command c = {.style.threshold = -1, .err = err};
    CB_TRY(cb_options_parse(&CB_PREDICT.usage, count, words, &c, err));
    if (c.output && (strcmp(c.output, "-") == 0 || cb_is_same_file(c.output, "/dev/stdout")))
        c.output = NULL;
    CB_TRY(check_flags(&c, err));
    const cb_status status =
        cb_writer_close(&c.writer, cb_session_run(&c.session, predict, &c, err), err);
    cb_buffer_free(&c.text);
    cb_buffer_free(&c.input.buffer);
    free(c.probabilities);
    free(c.logits);
    cb_records_free(&c.records);
    cb_predictor_free(&c.predictor);
    return status;
}

const cb_command CB_PREDICT = {
    {"predict", "--model M [--data FILE] [flags]", "Predict a label or a value for each row.",
     "echo 'A fine film.' | corebert predict --model runs/reviews", GROUPS},
    run,
};
