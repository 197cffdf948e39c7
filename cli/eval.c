// corebert eval
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/predictor.h"
#include "cli/results.h"
#include "cli/shards.h"
#include "cli/terminal/console.h"
#include "core/base/memory.h"
#include "core/data/census.h"
#include "core/data/keys.h"
#include "core/io/json.h"
#include "core/train/breakdown.h"
#include "core/train/evaluate.h"
#include "core/train/recipe.h"
#include "core/train/run_folder.h"
#include "core/train/split_file.h"

typedef struct {
    cb_model_settings model;
    const char *data, *train, *positive_label;
    int part; // a cb_data_part, or CB_UNSET
    cb_column_settings columns;
    cb_mask_settings masks;
    bool json;
    cb_session session;

    cb_predictor predictor;
    cb_records records;
    json_t *split;
    cb_keys trained;
    cb_dataset dataset;
    cb_shards shards;
    cb_tally tally;
    cb_error *err;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"data", "FILE", "labelled rows, as CSV, TSV or JSON; or shards, for a pre-trained model",
     CB_STRING, AT(data)},
    {"part", "NAME",
     "only the rows that were this part of the run; --data is then needed only if the file has "
     "moved",
     CB_CHOICE, AT(part), .choices = CB_PART_NAMES},
    {"train", "FILE", "where the run's training file is now, to warn of rows that it trained on",
     CB_STRING, AT(train)},
    {"positive-label", "LABEL", "the class that f1 is about (default: as trained)", CB_STRING,
     AT(positive_label)},
    {"json", NULL, "print the metrics as JSON", CB_SWITCH, AT(json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, AT(model)},
    {"Data and result", OPTIONS, 0},
    {"Columns (default: as trained, or detected)", CB_COLUMN_OPTIONS, AT(columns)},
    {"Masks, for shards (default: as prepared)", CB_MASK_OPTIONS, AT(masks)},
    {"Machine", CB_MACHINE_OPTIONS, AT(session.settings)},
    {0},
};

static cb_status find_part(command *c, cb_error *err) {
    if (!cb_split_file_source(c->split, c->part))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: %s. Leave out --part, and give --data a labelled file.", c->model.model,
                       c->split ? "this run had no such part"
                                : "there is no " CB_SPLIT_FILE ", which only a run's folder has");
    if (c->data)
        return CB_OK;
    cb_split_file_recall(c->split, &c->predictor.layout);
    return cb_split_file_locate(c->split, c->part, "--data", &c->data, err);
}

// The file that is being scored may be the training file, under any name.
static cb_status key_trained_rows(command *c, cb_error *err) {
    cb_records scored = {.path = c->data, .count = c->records.count}, other = {0};
    const cb_records *trained = &scored;
    CB_TRY(CB_NEW(scored.items, scored.count, err));
    memcpy(scored.items, c->records.items, scored.count * sizeof *scored.items);
    cb_status status = CB_OK;
    if (cb_split_file_select(c->split, CB_TRAIN_PART, "--train", &scored, err) != CB_OK) {
        status = cb_split_file_read_part(c->split, CB_TRAIN_PART, &c->predictor.task, "--train",
                                         c->train, &other, err);
        trained = &other;
    }
    if (status == CB_OK)
        status = cb_keys_of(&c->trained, trained, err);
    cb_records_free(&scored);
    cb_records_free(&other);
    if (status == CB_OK || c->train)
        return status;
    cb_say(cb_console_sink(), CB_NOTE, "Cannot check whether the model trained on these rows: %s",
           err->message);
    return CB_OK;
}

static cb_status warn_of_trained_rows(const command *c, cb_error *err) {
    cb_keys scored = {0};
    const cb_status status = cb_keys_of(&scored, &c->records, err);
    const cb_overlap overlap = cb_keys_overlap(&scored, &c->trained);
    if (status == CB_OK && overlap.count > 0)
        cb_say(cb_console_sink(), CB_WARNING,
               "%s: the model trained on %zu of these %zu rows, from line %zu on, which flatters "
               "its score. %s",
               c->data, overlap.count, scored.count, c->records.items[overlap.first_row].line,
               c->part == CB_UNSET && cb_split_file_source(c->split, CB_TEST_PART)
                   ? "--part test scores only the rows that were held out."
                   : "Score it on rows that it has not seen.");
    free(scored.items);
    return status;
}

// Data for a model from elsewhere often has the classes' ids where the model has their names.
static cb_status match_labels(command *c, cb_error *err) {
    cb_labels *labels = &c->predictor.task.labels;
    cb_findings findings = {0};
    labels->takes_ids |= !c->predictor.task.text && labels->count > 0;
    CB_TRY(cb_labels_match(labels, &c->records, cb_console_sink(), err));
    CB_TRY(cb_census_report_merges(labels, &c->records, 1, &findings, err));
    for (int i = 0; i < findings.count; i++)
        cb_console_finding(&findings.items[i]);
    return CB_OK;
}

static cb_status read_rows(command *c, cb_error *err) {
    cb_predictor *p = &c->predictor;
    CB_TRY(cb_split_file_read(p->files.folder, &c->split, err));
    if (c->part != CB_UNSET)
        CB_TRY(find_part(c, err));
    CB_TRY(cb_records_read(&c->records, c->data, &p->layout, CB_LABELLED, cb_console_sink(), err));
    CB_TRY(cb_predictor_check_texts(p, &c->records, err));
    CB_TRY(match_labels(c, err));
    if (c->split && c->part != CB_TRAIN_PART)
        CB_TRY(key_trained_rows(c, err));
    if (c->part != CB_UNSET)
        CB_TRY(cb_split_file_select(c->split, c->part, "--data", &c->records, err));
    cb_task_notice_unanswered(&p->task, &c->records);
    return c->trained.count > 0 ? warn_of_trained_rows(c, err) : CB_OK;
}

static void show_progress(void *context, double share) {
    (void)context;
    cb_console_progress("evaluating", share, "%s", "");
}

static cb_status print(const command *c, const cb_metrics *metrics, cb_error *err) {
    cb_console_progress_end();
    const char *name = c->part == CB_UNSET ? "data" : CB_PART_NAMES[c->part];
    json_t *scores = cb_metrics_json(metrics);
    if (!metrics->scoring.is_masked)
        json_object_set_new(scores, "per_class",
                            cb_per_class_json(&c->tally, &c->predictor.task.labels));
    if (c->json)
        return cb_print_json(scores, err);
    json_t *results = json_pack("{s:o}", name, scores);
    cb_print_scores(results, (const char *const[]){name, NULL});
    json_decref(results);
    return cb_json_memory(err);
}

// A run's folder says which metric was its main one.
static cb_status recall_metric(const char *folder, cb_scoring *scoring, cb_error *err) {
    json_t *record = NULL;
    const cb_status status =
        cb_json_read_versioned(folder, CB_RUN_FILE, CB_RUN_VERSION, &record, err);
    const char *name = cb_string_at(json_object_get(record, "settings"), "metric");
    for (cb_metric m = 0; name && m < CB_METRIC_COUNT; m++)
        if (strcmp(name, CB_METRIC_NAMES[m]) == 0 && cb_metric_applies(m, *scoring))
            scoring->metric = m;
    json_decref(record);
    return status == CB_FAILED ? status : CB_OK;
}

static cb_status evaluate(void *context) {
    command *c = context;
    cb_predictor *p = &c->predictor;
    cb_error *err = c->err;
    CB_TRY(cb_predictor_open(p, &c->model, &c->columns, err));
    CB_TRY(read_rows(c, err));
    if (c->positive_label)
        CB_TRY(cb_task_set_positive(&p->task, c->positive_label, err));
    CB_TRY(
        cb_task_encode(&p->task, p->files.tokenizer, &c->records, CB_LABELLED, &c->dataset, err));
    cb_session_tell(&c->session);
    CB_TRY(cb_predictor_load(p, &c->session, err));
    cb_metrics metrics;
    cb_scoring scoring = cb_task_scoring(&p->task);
    CB_TRY(recall_metric(p->files.folder, &scoring, err));
    cb_predictor_tell_truncated(p, c->records.path, c->dataset.truncated, c->records.count);
    CB_TRY(cb_evaluate(&p->model, cb_dataset_source(&c->dataset), scoring,
                       &(cb_watcher){.progress = show_progress}, &c->tally, &metrics, err));
    if (p->task.labels.task == CB_TASK_REGRESS && metrics.values[CB_METRIC_R2] < 0)
        cb_say(cb_console_sink(), CB_WARNING,
               "%s: r2 is below 0, so the model is further from these labels than their mean is. "
               "Check that their units are those that it was trained on.",
               c->data);
    return print(c, &metrics, err);
}

static bool has_module(const cb_model_files *files, const char *module) {
    for (size_t i = 0; module && i < files->weights.count; i++)
        if (strstr(files->weights.tensors[i].name, module))
            return true;
    return false;
}

static cb_status evaluate_shards(void *context) {
    command *c = context;
    cb_predictor *p = &c->predictor;
    cb_masked_rows *rows = &c->shards.rows[CB_DEV_SHARDS];
    cb_error *err = c->err;
    cb_masking masking;
    cb_metrics metrics;
    CB_TRY(cb_shards_list(&c->shards, c->data, c->data, err));
    CB_TRY(cb_shard_set_examine(rows->set, err));
    CB_TRY(cb_predictor_open_files(p, &c->model, err));
    const cb_family *family = p->files.config.family;
    if (!has_module(&p->files, family->word_transform))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has no head that guesses masked words. Give --model one that has, or "
                       "--data labelled rows.",
                       c->model.model);
    CB_TRY(cb_config_check_tied(&p->files.config, p->files.config_path, err));
    CB_TRY(cb_shards_check_tokenizer(&c->shards, p->files.tokenizer, c->model.model, err));
    CB_TRY(cb_masking_of(&c->masks, c->shards.folder.manifest, &masking, err));
    CB_TRY(cb_shards_fit(&c->shards, CB_DEV_SHARDS, &p->files, masking, err));
    cb_model_spec spec = {.config = &p->files.config, .max_length = rows->longest};
    const cb_scoring scoring = cb_shards_choose_heads(
        &c->shards, rows->set->has_pairs && has_module(&p->files, family->pair_classifier), &spec);
    cb_session_tell(&c->session);
    CB_TRY(cb_predictor_load_as(p, spec, &c->session, err));
    CB_TRY(cb_evaluate(&p->model, cb_masked_source(rows), scoring,
                       &(cb_watcher){.progress = show_progress}, &c->tally, &metrics, err));
    return print(c, &metrics, err);
}

static cb_status run(int count, char *const *words, cb_error *err) {
    command c = {.part = CB_UNSET, .err = err};
    CB_TRY(cb_options_parse(&CB_EVAL.usage, count, words, &c, err));
    if (!c.data && c.part == CB_UNSET)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "no data was named. Give --data a labelled file, or --part test.");
    const cb_status status = cb_session_run(
        &c.session, c.data && cb_names_shards(c.data) ? evaluate_shards : evaluate, &c, err);
    cb_shards_free(&c.shards);
    cb_dataset_free(&c.dataset);
    cb_tally_free(&c.tally);
    json_decref(c.split);
    free(c.trained.items);
    cb_records_free(&c.records);
    cb_predictor_free(&c.predictor);
    return status;
}

const cb_command CB_EVAL = {
    {"eval", "--model M (--data FILE | --part NAME) [flags]",
     "Score a trained model on labelled rows, or on shards.",
     "corebert eval --model runs/reviews --data test.csv\n"
     "corebert eval --model runs/reviews --part test",
     .groups = GROUPS},
    run,
};
