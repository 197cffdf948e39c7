#include "cli/parts.h"

#include <stdlib.h>
#include <string.h>

#include "cli/model_files.h"
#include "cli/terminal/console.h"
#include "cli/terminal/display.h"
#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/missing.h"

#define AT(field) .offset = offsetof(cb_data_settings, field)
const cb_option CB_HELD_OUT_OPTIONS[] = {
    {"dev", "FILE", "rows that choose the best model", CB_STRING, AT(paths[CB_DEV_PART]),
     .aliases = "data-validation-csv validation-set", .is_path = true},
    {"test", "FILE", "rows to score that model on at the end", CB_STRING, AT(paths[CB_TEST_PART]),
     .aliases = "data-test-csv test-set", .is_path = true},
    {0},
};

const cb_option CB_LABEL_OPTIONS[] = {
    {"task", "TASK",
     "by default the file decides: CoNLL is tag, SQuAD is qa, fractions and amounts regress, lists "
     "are "
     "multilabel, and other labels classify",
     CB_CHOICE, AT(task), .initial = "auto", .choices = CB_TASK_NAMES},
    {"label-names", "FILE",
     "the classes in the order of their ids: one on each line, or a JSON array", CB_STRING,
     AT(label_names), .is_path = true},
    {"label-separator", "CHAR", "what stands between a row's labels, if it may have several",
     CB_CHARACTER, AT(label_separator)},
    {"exact-labels", NULL,
     "make each spelling a class: keep Good apart from good, and do not skip rows marked NA or -1",
     CB_SWITCH, AT(exact_labels)},
    {0},
};

// Files that were named stay. GLUE's own test files have no labels, so they are left out.
static cb_status find_glue_files(cb_parts *parts, cb_data_settings *s, const cb_glue_task *glue,
                                 cb_error *err) {
    const char *variable = getenv("GLUE_DIR");
    const char *folder = s->data_dir ? s->data_dir : variable && *variable ? variable : "glue_data";
    const char *const names[CB_PARTS] = {"train.tsv", glue->dev,
                                         s->paths[CB_DEV_PART] ? NULL : glue->second_dev};
    if (s->data || (s->paths[CB_TRAIN_PART] && !s->data_dir && !cb_is_folder(folder)))
        return CB_OK;
    for (int part = 0; part < CB_PARTS; part++) {
        if (s->paths[part] || !names[part])
            continue;
        CB_TRY(cb_glue_path(glue, folder, names[part], parts->glue_paths[part], err));
        s->paths[part] = parts->glue_paths[part];
    }
    return CB_OK;
}

static cb_status check_sources(const cb_data_settings *s, bool is_glue, cb_error *err) {
    if (!s->data == !s->paths[CB_TRAIN_PART])
        return CB_FAIL(err, CB_BAD_INPUT, "%s",
                       s->data ? "--data and --train both name the rows to learn from. Give --data "
                                 "a file to be split, or --train one to be used whole."
                               : "no data was named. Give --data a CSV, TSV or JSON file, or "
                                 "--task-name a GLUE task.");
    if (s->data_dir && !is_glue)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--data-dir is where --task-name finds GLUE. Leave it out, and give --data "
                       "the file's whole path.");
    if (s->label_separator && s->task != CB_TASK_DETECT && s->task != CB_TASK_MULTILABEL)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--label-separator is for --task multilabel. Leave one of them out.");
    return CB_OK;
}

static cb_status collect_labels(cb_task *task, cb_records *rows, const cb_data_settings *s,
                                const cb_layout *layout, cb_error *err) {
    cb_labels *labels = &task->labels;
    *labels = (cb_labels){
        .task = layout->task, .separator = s->label_separator, .is_exact = s->exact_labels};
    if (s->label_names)
        CB_TRY(cb_labels_read_names(labels, s->label_names, cb_console_sink(), err));
    if (!task->glue || layout->task != CB_TASK_DETECT || layout->label || s->label_names)
        return cb_labels_collect(labels, rows, cb_console_sink(), err);
    labels->task = task->glue->classes ? CB_TASK_CLASSIFY : CB_TASK_REGRESS;
    for (const char *const *name = task->glue->classes; name && *name; name++)
        CB_TRY(cb_labels_add(labels, cb_text_of(*name), err));
    return cb_labels_match(labels, rows, cb_console_sink(), err);
}

// The parts share their classes, so a label must mean the same in each.
static cb_status read_held_out(cb_records *rows, const char *path, const cb_layout *layout,
                               const cb_labels *labels, cb_error *err) {
    cb_labels own = *labels;
    CB_TRY(cb_records_read(rows, path, layout, CB_LABELLED, cb_console_sink(), err));
    CB_TRY(cb_labels_match(&own, rows, cb_console_sink(), err));
    if (own.only_ids == labels->only_ids)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: its labels are %s, but the training rows have %s, and some numbers are "
                   "both. Write the files' labels alike.",
                   path, own.only_ids ? "ids" : "the names in --label-names",
                   own.only_ids ? "the names in --label-names" : "ids");
}

// A part that has a file of its own leaves its share to training.
static cb_status assign(cb_parts *parts, const cb_data_settings *s, const cb_labels *labels,
                        uint8_t *of_row, cb_error *err) {
    double shares[CB_PARTS];
    CB_TRY(cb_split_parse(s->split ? s->split : CB_DEFAULT_SPLIT, shares, err));
    if (!s->force_split)
        CB_TRY(cb_split_read_column(&parts->whole, s->split_column, of_row,
                                    &parts->has_split_column, err));
    if (parts->has_split_column) {
        cb_say(cb_console_sink(), CB_NOTE,
               "%s: its split column decides the parts; to divide it afresh, pass --force-split.",
               s->data);
        return CB_OK;
    }
    for (int part = CB_DEV_PART; part < CB_PARTS; part++)
        if (s->paths[part])
            shares[CB_TRAIN_PART] += shares[part], shares[part] = 0;
    for (int part = 0; part < CB_PARTS; part++)
        parts->has_share[part] = shares[part] > 0;
    return cb_split_draw(&parts->whole, labels, shares, (uint64_t)s->split_seed, of_row, err);
}

static cb_status take_parts(cb_parts *parts, const cb_data_settings *s, const uint8_t *of_row,
                            cb_error *err) {
    for (int part = 0; part < CB_PARTS; part++) {
        cb_records *taken = &parts->records[part];
        CB_TRY(cb_split_take(&parts->whole, of_row, part, taken, err));
        if (s->paths[part] && taken->count > 0)
            cb_say(cb_console_sink(), CB_WARNING,
                   "%s: leaving out the %s marked %s, as --%s names another file.", s->data,
                   cb_format_amount(taken->count, "row").text, CB_PART_NAMES[part],
                   CB_PART_NAMES[part]);
        if (s->paths[part])
            cb_records_free(taken);
    }
    if (parts->records[CB_TRAIN_PART].count == 0)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: the split column marks no row as train. Mark some, or pass --force-split.",
            s->data);
    return CB_OK;
}

static cb_status divide(cb_parts *parts, const cb_data_settings *s, const cb_labels *labels,
                        cb_error *err) {
    uint8_t *of_row;
    CB_TRY(CB_NEW(of_row, parts->whole.count, err));
    cb_status status = assign(parts, s, labels, of_row, err);
    if (status == CB_OK)
        status = take_parts(parts, s, of_row, err);
    free(of_row);
    return status;
}

static cb_status halve_dev(cb_parts *parts, const cb_data_settings *s, const cb_labels *labels,
                           cb_error *err) {
    cb_records *whole = &parts->whole_dev;
    *whole = parts->records[CB_DEV_PART];
    parts->records[CB_DEV_PART] = (cb_records){0};
    uint8_t *of_row;
    CB_TRY(CB_NEW(of_row, whole->count, err));
    const double shares[CB_PARTS] = {[CB_TRAIN_PART] = 0.5, [CB_TEST_PART] = 0.5};
    cb_status status = cb_split_draw(whole, labels, shares, (uint64_t)s->split_seed, of_row, err);
    if (status == CB_OK) // the first part is the one that is sure to have each class
        status = cb_split_take(whole, of_row, CB_TRAIN_PART, &parts->records[CB_DEV_PART], err);
    if (status == CB_OK)
        status = cb_split_take(whole, of_row, CB_TEST_PART, &parts->records[CB_TEST_PART], err);
    free(of_row);
    return status;
}

cb_status cb_parts_read(cb_parts *parts, const cb_data_settings *settings,
                        const cb_column_settings *columns, cb_task *task, cb_error *err) {
    cb_data_settings s = *settings;
    cb_layout layout;
    CB_TRY(cb_layout_of(columns, &layout, err));
    if (layout.glue)
        CB_TRY(find_glue_files(parts, &s, layout.glue, err));
    CB_TRY(check_sources(&s, layout.glue != NULL, err));
    layout.task = s.label_separator ? CB_TASK_MULTILABEL : s.task;

    parts->layout = layout;
    cb_records *first = s.data ? &parts->whole : &parts->records[CB_TRAIN_PART];
    CB_TRY(cb_records_read(first, s.data ? s.data : s.paths[CB_TRAIN_PART], &layout, CB_LABELLED,
                           cb_console_sink(), err));
    task->glue = layout.glue;
    task->text = first->text;
    task->label = first->label;
    task->is_pair = first->is_pair;
    CB_TRY(CB_WITHIN_MEMORY(first->path, collect_labels(task, first, &s, &layout, err), err));
    if (s.data)
        CB_TRY(CB_WITHIN_MEMORY(s.data, divide(parts, &s, &task->labels, err), err));

    layout = cb_task_layout(task, layout);
    for (int part = CB_DEV_PART; part < CB_PARTS; part++)
        if (s.paths[part])
            CB_TRY(
                read_held_out(&parts->records[part], s.paths[part], &layout, &task->labels, err));
    if (s.halves_dev && parts->records[CB_DEV_PART].count > 1 &&
        parts->records[CB_TEST_PART].count == 0)
        CB_TRY(halve_dev(parts, &s, &task->labels, err));
    for (int part = 0; part < CB_PARTS; part++)
        cb_task_notice_unanswered(task, &parts->records[part]);
    return CB_WITHIN_MEMORY(
        first->path, cb_keys_of(&parts->train_keys, &parts->records[CB_TRAIN_PART], err), err);
}

cb_status cb_parts_choose_length(cb_task *task, const cb_column_settings *columns, int longest,
                                 cb_error *err) {
    const int usual = task->labels.task == CB_TASK_QA ? CB_DEFAULT_QA_LENGTH
                      : task->glue                    ? CB_GLUE_LENGTH
                                                      : longest;
    if (columns->doc_stride > 0 && task->labels.task != CB_TASK_QA)
        return CB_FAIL(err, CB_BAD_INPUT, "--doc-stride is for --task qa. Leave it out.");
    task->longest = longest;
    cb_task_set_length(task,
                       columns->max_length > 0 ? (int)columns->max_length : CB_MIN(usual, longest),
                       (int)columns->doc_stride);
    return CB_OK;
}

cb_status cb_parts_encode(cb_parts *parts, const cb_task *task, cb_tokenizer *tokenizer,
                          bool has_vocabulary, cb_findings *findings, cb_error *err) {
    for (int part = 0; part < CB_PARTS; part++)
        if (parts->records[part].count > 0)
            CB_TRY(cb_task_encode(task, tokenizer, &parts->records[part], CB_LABELLED,
                                  &parts->data[part], err));
    const cb_audited audited = {parts->records, &parts->train_keys, &parts->data[CB_TRAIN_PART],
                                &task->labels,  tokenizer,          task->max_length,
                                has_vocabulary, parts->data,        task->longest};
    return cb_audit(&audited, findings, err);
}

static void tell_labels(const cb_task *task) {
    const cb_labels *labels = &task->labels;
    enum { SHOWN = 6 };
    char names[512] = "";
    for (int id = 0; id < CB_MIN(labels->count, SHOWN); id++) {
        char name[80];
        cb_display(name, sizeof name, labels->names[id], 40);
        cb_string_append(names, sizeof names, "%s%s", id ? ", " : "", name);
    }
    if (labels->task == CB_TASK_REGRESS)
        cb_console_fact("labels", "numbers, to regress on");
    else if (labels->task == CB_TASK_QA)
        cb_console_fact("labels", "answers in the context%s",
                        task->allows_no_answer ? ", or none" : "");
    else if (labels->task == CB_TASK_TAG)
        cb_console_fact("labels", "%d tags, one to a word: %s%s", labels->count, names,
                        labels->count > SHOWN ? ", ..." : "");
    else
        cb_console_fact("labels", "%d classes%s: %s%s", labels->count,
                        labels->task == CB_TASK_MULTILABEL ? ", any number to a row" : "", names,
                        labels->count > SHOWN ? ", ..." : "");
    if (labels->remark)
        cb_console_fact("task", "%s: %s", cb_task_name(task), labels->remark);
    for (int id = 0; id < labels->count && labels->task != CB_TASK_TAG; id++)
        if (cb_missing_may_mark(cb_text_of(labels->names[id])))
            cb_console_fact("class", "'%s' is one; if it marks a missing label, empty those cells",
                            labels->names[id]);
}

size_t cb_parts_count_unlabelled(const cb_parts *parts) {
    size_t count = parts->whole.skipped + parts->whole_dev.skipped;
    for (int part = 0; part < CB_PARTS; part++)
        count += parts->records[part].skipped;
    return count;
}

void cb_parts_tell_columns(const cb_task *task) {
    cb_console_fact("columns", "%s %s; label %s", task->is_pair ? "texts" : "text", task->text,
                    task->label);
}

void cb_parts_tell(const cb_parts *parts, const cb_task *task) {
    const cb_dataset *train = &parts->data[CB_TRAIN_PART];
    char rows[256] = "";
    for (int part = 0; part < CB_PARTS; part++)
        if (parts->data[part].count > 0)
            cb_string_append(rows, sizeof rows, "%s%s %s", part ? ", " : "",
                             cb_format_count(parts->records[part].count).text, CB_PART_NAMES[part]);
    cb_console_fact("rows", "%s", rows);
    for (int part = CB_DEV_PART; part < CB_PARTS; part++)
        if (parts->has_share[part] && parts->records[part].count == 0)
            cb_console_fact(
                "split",
                "leaves no %s rows, as too few texts differ; add some, or give --%s a file",
                CB_PART_NAMES[part], CB_PART_NAMES[part]);
    cb_parts_tell_columns(task);
    tell_labels(task);
    if (train->count > parts->records[CB_TRAIN_PART].count)
        cb_console_fact("windows", "%s to train on, as long rows take several",
                        cb_format_count(train->count).text);
    size_t truncated = 0;
    rows[0] = '\0';
    for (int part = 0; part < CB_PARTS; part++) {
        const size_t count = parts->data[part].truncated;
        if (count > 0)
            cb_string_append(rows, sizeof rows, "%s%s %s", truncated ? ", " : " (",
                             cb_format_count(count).text, CB_PART_NAMES[part]);
        truncated += count;
    }
    cb_console_fact("tokens", "%s to train on, %.1f%% unknown; %s truncated to %d%s%s",
                    cb_format_count(train->tokens).text,
                    100 * (double)train->unknown_tokens / (double)train->tokens,
                    cb_format_amount(truncated, "row").text, task->max_length, rows,
                    truncated ? ")" : "");
}

void cb_parts_free(cb_parts *parts) {
    for (int part = 0; part < CB_PARTS; part++) {
        cb_dataset_free(&parts->data[part]);
        cb_records_free(&parts->records[part]);
    }
    cb_records_free(&parts->whole);
    cb_records_free(&parts->whole_dev);
    free(parts->train_keys.items);
}
