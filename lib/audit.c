// corebert audit
#include <stdlib.h>

#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "lib/command.h"
#include "lib/model_files.h"
#include "lib/session.h"
#include "lib/shards.h"
#include "lib/splits.h"

typedef struct {
    cb_operands paths;
    const char *model, *tokenizer_name;
    bool json;
    cb_data_settings data;
    cb_column_settings columns;
    cb_session session;

    cb_splits parts;
    cb_shards shards;
    cb_task task;
    cb_tokenizer *tokenizer;
    cb_error *err;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"model", "M", "whose tokenizer to judge the texts by (default: " CB_DEFAULT_MODEL ")",
     CB_STRING, AT(model)},
    {"tokenizer", "T", "or a tokenizer alone", CB_STRING, AT(tokenizer_name)},
    {"json", NULL, "print the result as JSON", CB_SWITCH, AT(json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model and result", OPTIONS, 0},
    {"Files to compare with", CB_HELD_OUT_OPTIONS, AT(data)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, AT(columns)},
    {"Labels", CB_LABEL_OPTIONS, AT(data)},
    {0},
};

// Most of an audit needs no particular tokenizer, so it goes on where the default is out of reach.
static cb_status find_tokenizer(command *c, bool *has_vocabulary, cb_error *err) {
    const char *name = c->tokenizer_name ? c->tokenizer_name : c->model;
    *has_vocabulary = !name || !cb_scratch_size(name);
    if (*has_vocabulary) {
        const cb_status status =
            cb_tokenizer_find(name ? name : CB_DEFAULT_MODEL, &c->tokenizer, err);
        if (status == CB_OK || name)
            return status;
        cb_log(CB_WARNING,
               "the tokenizer of " CB_DEFAULT_MODEL " is out of reach, so unknown tokens are not "
               "looked for, and lengths are rough. Give --model the model that you will train.");
        *has_vocabulary = false;
    }
    return cb_tokenizer_of_records(&c->parts.records[CB_TRAIN_SPLIT], &c->tokenizer, err);
}

// As training would. Without --model, the limit is that of BERT-base.
static cb_status choose_length(command *c, cb_error *err) {
    cb_model_files files = {.tokenizer = c->tokenizer};
    cb_status status = cb_config_find(c->model ? c->model : "scratch:base", &files.config, err);
    if (status == CB_OK)
        status =
            cb_splits_choose_length(&c->task, &c->columns, cb_model_files_longest(&files), err);
    cb_config_free(&files.config);
    return status;
}

static cb_status count_distinct(const cb_records *records, size_t *distinct, cb_error *err) {
    cb_keys keys = {0};
    CB_TRY(cb_keys_of(&keys, records, err));
    *distinct = 0;
    for (size_t i = 0; i < keys.count; i = cb_keys_group_end(&keys, i))
        ++*distinct;
    free(keys.items);
    return CB_OK;
}

static cb_status conclude(const command *c, const cb_findings *findings, cb_error *err) {
    if (!c->json)
        cb_print_findings(findings, "Nothing was found that would spoil training.");
    if (findings->count > 0)
        return CB_FAIL(err, CB_FAILED, "%s: the audit has %s.", c->data.data,
                       cb_format_amount(findings->count, "finding").text);
    return CB_OK;
}

static cb_status audit_table(void *context) {
    command *c = context;
    cb_error *err = c->err;
    const cb_records *whole = &c->parts.whole;
    bool has_vocabulary;
    size_t distinct;
    cb_findings findings = {0};
    CB_TRY(cb_splits_read(&c->parts, &c->data, &c->columns, &c->task, err));
    CB_TRY(cb_labels_check_count(&c->task.labels, whole->path, err));
    CB_TRY(find_tokenizer(c, &has_vocabulary, err));
    CB_TRY(choose_length(c, err));
    CB_TRY(cb_splits_encode(&c->parts, &c->task, c->tokenizer, has_vocabulary, &findings, err));
    CB_TRY(count_distinct(whole, &distinct, err));
    if (c->json) {
        cb_splits_log_columns(&c->task);
        CB_TRY(cb_print_json(json_pack("{s:I, s:I, s:I, s:o}", "rows", (json_int_t)whole->count,
                                       "distinct_rows", (json_int_t)distinct, "unlabelled_rows",
                                       (json_int_t)whole->skipped, "findings",
                                       cb_findings_json(&findings)),
                             err));
    } else {
        cb_console_facts_are_results(true);
        cb_splits_log(&c->parts, &c->task);
        cb_log_fact("distinct", "%s of %s", cb_format_count(distinct).text,
                    cb_format_amount(whole->count, "text").text);
    }
    return conclude(c, &findings, err);
}

static void show_progress(double share) {
    cb_log_progress("auditing", share, "%s", "");
}

static cb_status print_verdict(const command *c, const cb_findings *findings, cb_error *err) {
    const cb_shard_diagnostics *v = &c->shards.verdict;
    const cb_shard_totals *train = &v->sides[CB_TRAIN_SHARDS], *dev = &v->sides[CB_DEV_SHARDS];
    cb_log_progress_end();
    // clang-format off
    if (c->json)
        return cb_print_json(json_pack("{s:I, s:I, s:I, s:b, s:I, s:I, s:I, s:I, s:o}",
            "rows", (json_int_t)train->rows,
            "distinct_rows", (json_int_t)v->distinct_rows,
            "distinct_texts", (json_int_t)v->distinct_texts,
            "estimated", v->is_estimate,
            "tokens", (json_int_t)train->tokens,
            "shards", (json_int_t)train->shards,
            "dev_rows", (json_int_t)dev->rows,
            "dev_rows_in_train", (json_int_t)v->dev_rows_in_train,
            "findings", cb_findings_json(findings)), err);
    // clang-format on
    cb_console_facts_are_results(true);
    cb_log_fact("rows", "%s in %s, with %s", cb_format_count(train->rows).text,
                cb_format_amount(train->shards, "shard").text,
                cb_format_amount(train->tokens, "token").text);
    cb_log_fact("distinct", "%s%s of %s", v->is_estimate ? "about " : "",
                cb_format_count(v->distinct_rows).text, cb_format_amount(train->rows, "row").text);
    if (v->distinct_texts < v->distinct_rows)
        cb_log_fact("texts", "%s, some under several masks, which is normal",
                    cb_format_count(v->distinct_texts).text);
    cb_log_fact("held out", "%s, %s of them also in training",
                cb_format_amount(dev->rows, "row").text,
                cb_format_count(v->dev_rows_in_train).text);
    return CB_OK;
}

static cb_status audit_shards(void *context) {
    enum { MLPERF_VOCABULARY = 30522 };
    command *c = context;
    cb_shards *s = &c->shards;
    cb_error *err = c->err;
    const char *name = c->tokenizer_name ? c->tokenizer_name : c->model;
    cb_findings findings = {0};
    CB_TRY(cb_shards_list(s, c->data.data, c->data.paths[CB_DEV_SPLIT], err));
    if (name) {
        CB_TRY(cb_tokenizer_find(name, &c->tokenizer, err));
        CB_TRY(cb_shards_check_tokenizer(s, c->tokenizer, name, err));
    }
    cb_shard_audit audit = {s->rows[CB_TRAIN_SHARDS].set, s->rows[CB_DEV_SHARDS].set,
                            name ? c->tokenizer->size : MLPERF_VOCABULARY,
                            .progress = show_progress};
    if (audit.train->count == 0) // a folder of held-out shards is audited for itself
        audit.train = &s->folder.sides[CB_DEV_SHARDS];
    if (audit.dev == audit.train)
        audit.dev = &s->folder.sides[CB_TRAIN_SHARDS];
    CB_TRY(cb_audit_shards(&audit, &s->verdict, &findings, err));
    const cb_status own = cb_shards_check_tokenizer(s, NULL, NULL, err);
    if (own == CB_BAD_INPUT)
        cb_finding_fix(cb_findings_add(&findings, "damaged-shard", "%.700s", err->message),
                       "Copy the tokenizer's files again.");
    else
        CB_TRY(own);
    CB_TRY(print_verdict(c, &findings, err));
    return conclude(c, &findings, err);
}

static cb_status run(cb_given given, cb_error *err) {
    command c = {.data.split = "100,0", .session.settings.device = "cpu", .err = err};
    CB_TRY(cb_options_parse(&CB_AUDIT.usage, given, &c, err));
    if (c.paths.count != 1)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "audit takes one file or folder. Name it, and give others to --dev and --test.");
    c.data.data = c.paths.items[0];
    const cb_status status = cb_session_run(
        &c.session, cb_names_shards(c.data.data) ? audit_shards : audit_table, &c, err);
    cb_shards_free(&c.shards);
    if (c.tokenizer)
        c.tokenizer->destroy(c.tokenizer);
    cb_task_free(&c.task);
    cb_splits_free(&c.parts);
    return status;
}

const cb_command CB_AUDIT = {
    {"audit", "PATH [--dev PATH] [flags]",
     "Check labelled rows or shards for faults that spoil training.",
     "corebert audit reviews.csv --dev held-out.csv\n"
     "corebert audit hdf5_4320_shards_varlength --dev eval_varlength",
     GROUPS, .takes_operands = true},
    run,
};
