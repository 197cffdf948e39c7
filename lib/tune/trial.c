// A trial is an ordinary run in a folder of its own. Its phases become its recipe's flags and its
// --phases, so `corebert train` can repeat it.
#include <math.h>

#include "core/io/folder.h"
#include "core/io/json.h"
#include "lib/context.h"
#include "lib/tune/tuner.h"

cb_status cb_trial_folder(char *path, const cb_tuner *t, int id, cb_error *err) {
    return cb_path_format(path, err, "%s/" CB_TRIALS_FOLDER "/%d", t->job.folder.path, id);
}

static json_t *config_at(const cb_trial *trial, size_t phase) {
    return json_object_get(json_array_get(trial->phases, phase), "config");
}

// Appends nothing for a trial with one phase.
static cb_status spell_phases(const cb_tuner *t, const cb_trial *trial, cb_buffer *text,
                              cb_error *err) {
    for (size_t i = 1; i < json_array_size(trial->phases); i++) {
        const json_t *rows = json_object_get(json_array_get(trial->phases, i), "rows");
        CB_TRY(cb_buffer_printf(text, err, "%s%s", i > 1 ? ";" : "", cb_value_text(rows).text));
        char separator = ':';
        for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count;
             d++) {
            if (!d->is_mutable)
                continue;
            CB_TRY(cb_buffer_printf(
                text, err, "%c%s=%s", separator, d->name,
                cb_value_text(json_object_get(config_at(trial, i), d->name)).text));
            separator = ',';
        }
    }
    return CB_OK;
}

static cb_status train(void *context) {
    cb_job *job = context;
    CB_TRY(cb_recipe_choose_selection(&job->settings.recipe, job->parts.records[CB_DEV_SPLIT].count,
                                      job->err));
    CB_TRY(cb_recipe_complete(&job->settings.recipe, &job->files.config, job->learning_rate_basis,
                              job->err));
    CB_TRY(cb_job_plan(job, job->err));
    CB_TRY(cb_job_identify(job, NULL, job->err));
    return cb_job_carry_out(job, job->err);
}

// The process ends afterwards, so it makes the search's job its own, and frees nothing.
cb_status cb_trial_take_turn(cb_tuner *t, int id, cb_error *err) {
    const cb_trial *trial = &t->search.trials[id];
    cb_job *job = &t->job;
    cb_train_settings *s = &job->settings;
    char folder[CB_PATH_SIZE];
    cb_buffer phases = {0};
    CB_TRY(cb_trial_folder(folder, t, id, err));
    CB_TRY(spell_phases(t, trial, &phases, err));
    s->recipe = job->given_recipe;
    for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count;
         d++) {
        const cb_option *option;
        CB_TRY(cb_recipe_flag_find(cb_text_of(d->name), &option, err));
        CB_TRY(cb_recipe_flag_set(&s->recipe, option,
                                  cb_value_text(json_object_get(config_at(trial, 0), d->name)).text,
                                  err));
    }
    job->weights.seed = (uint64_t)s->recipe.seed;
    s->phases = phases.bytes, s->output = folder, s->max_minutes = 0, s->overwrite = false;
    s->examples = false; // only the search's own page quotes rows
    for (int part = CB_DEV_SPLIT + 1; part < CB_SPLITS;
         part++) { // only the winner is scored on these
        job->sources[part].rows = 0;
        job->parts.records[part].count = job->parts.data[part].count = 0;
    }
    const int64_t steps = trial->steps;
    job->pause_after = &steps, job->err = err, job->folder = (cb_run_folder){0};
    const cb_status status = cb_session_run(&job->session, train, job, err);
    return status == CB_OK && cb_cancel_reason() && !cb_summary_is_finished(job->folder.summary)
               ? CB_STOPPED
               : status;
}

static cb_status copy_file(const char *from, const char *to, const char *name, cb_error *err) {
    char source[CB_PATH_SIZE], target[CB_PATH_SIZE];
    CB_TRY(cb_path_join(source, from, name, err));
    CB_TRY(cb_path_join(target, to, name, err));
    return cb_file_copy(source, target, err);
}

static double score_in(const cb_tuner *t, const json_t *metrics) {
    return cb_score_at(metrics, CB_METRIC_NAMES[t->job.scoring.metric]);
}

// Where a run keeps its last model, a trial that has finished beats one that has not. Of equal
// scores, the lower loss wins, and then the lower id: the order of the turns has no say.
static bool is_best(const cb_tuner *t, int id, const json_t *dev) {
    const json_t *best = json_object_get(t->search.facts, "best"),
                 *best_dev = json_object_get(best, "dev");
    const bool is_finished = t->search.trials[id].status == CB_TRIAL_FINISHED;
    if (best && t->job.settings.recipe.selection == CB_SELECT_LAST &&
        is_finished != json_is_true(json_object_get(best, "finished")))
        return is_finished;
    const double score = score_in(t, dev), bar = score_in(t, best_dev);
    if (!best || cb_search_prefers(&t->search, score, bar) ||
        cb_search_prefers(&t->search, bar, score))
        return !best || cb_search_prefers(&t->search, score, bar);
    const double loss = cb_number_at(dev, "loss"), best_loss = cb_number_at(best_dev, "loss");
    return loss < best_loss || (loss == best_loss && !cb_search_has_rounds(&t->search) &&
                                id < cb_integer_at(best, "id"));
}

static cb_status keep_if_best(cb_tuner *t, int id, const char *folder, const json_t *summary,
                              cb_error *err) {
    const cb_trial *trial = &t->search.trials[id];
    const char *output = t->job.folder.path;
    json_t *dev = json_object_get(trial->facts, "dev");
    if (!json_is_number(json_object_get(dev, "loss")) || !is_best(t, id, dev))
        return CB_OK;
    CB_TRY(copy_file(folder, output, CB_WEIGHTS_FILE, err));
    CB_TRY(copy_file(folder, output, CB_SETTINGS_YAML, err));
    CB_TRY(copy_file(folder, output, CB_DETAILS_FILE, err));
    CB_TRY(cb_job_describe_model(&t->job, output, err));
    json_object_set_new(t->search.facts, "best",
                        json_pack("{s:i, s:O, s:O, s:o, s:O?, s:b}", "id", id, "dev", dev, "config",
                                  trial->config, "phases", json_copy(trial->phases), "step",
                                  json_object_get(summary, "best_step"), "finished",
                                  trial->status == CB_TRIAL_FINISHED));
    return CB_OK;
}

static cb_status take_summary(cb_tuner *t, int id, const char *folder, json_t *summary,
                              cb_error *err) {
    cb_trial *trial = &t->search.trials[id];
    const json_int_t tokens_before = trial->tokens;
    json_t *dev, *latest;
    if (json_unpack(summary, "{s:I, s:I, s:I, s:o, s:o}", "steps", &trial->steps, "rows_seen",
                    &trial->rows, "tokens", &trial->tokens, "dev", &dev, "last_score",
                    &latest) != 0)
        return CB_FAIL(err, CB_FAILED, "%s: the trial left no summary. Run the command again.",
                       folder);
    trial->status = cb_summary_is_finished(summary) ? CB_TRIAL_FINISHED : CB_PAUSED;
    trial->score = json_is_number(latest) ? json_number_value(latest) : NAN;
    trial->rounds++;
    json_object_del(dev, "per_class");
    json_object_set(trial->facts, "dev", dev);
    if (!json_is_array(json_object_get(trial->facts, "history")))
        json_object_set_new(trial->facts, "history", json_array());
    const double epoch = (double)trial->rows / (double)t->job.sources[CB_TRAIN_SPLIT].rows;
    json_array_append_new(json_object_get(trial->facts, "history"),
                          json_pack("{s:f, s:o, s:O}", "epoch", epoch, "score",
                                    cb_json_number(trial->score), "config", trial->config));
    cb_tuner_count(t, "tokens", (double)(trial->tokens - tokens_before));
    cb_tuner_count(t, "checkpoints", trial->status == CB_PAUSED);
    return keep_if_best(t, id, folder, summary, err);
}

cb_status cb_trial_record(cb_tuner *t, int id, cb_error *err) {
    char folder[CB_PATH_SIZE];
    json_t *summary = NULL;
    CB_TRY(cb_trial_folder(folder, t, id, err));
    cb_status status =
        cb_json_read_versioned(folder, CB_SUMMARY_FILE, CB_RUN_VERSION, &summary, err);
    if (status == CB_OK)
        status = take_summary(t, id, folder, summary, err);
    json_decref(summary);
    return status;
}

// The copy is the donor's run with one more phase, so only that changes in its identity.
cb_status cb_trial_inherit(const cb_tuner *t, int id, cb_error *err) {
    const cb_trial *trial = &t->search.trials[id];
    char folder[CB_PATH_SIZE], donors[CB_PATH_SIZE];
    CB_TRY(cb_trial_folder(folder, t, id, err));
    CB_TRY(cb_trial_folder(donors, t, trial->donor, err));
    CB_TRY(cb_folder_remove(folder, err));
    CB_TRY(cb_folder_copy(donors, folder, ".safetensors", err));
    json_t *record = NULL;
    cb_buffer phases = {0};
    cb_status status = cb_json_read_versioned(folder, CB_RUN_FILE, CB_RUN_VERSION, &record, err);
    if (status == CB_OK)
        status = spell_phases(t, trial, &phases, err);
    json_object_set_new(json_object_get(record, "settings"), "phases", json_string(phases.bytes));
    if (status == CB_OK)
        status = cb_json_write_in(folder, CB_RUN_FILE, json_incref(record), err);
    json_decref(record);
    cb_buffer_free(&phases);
    return status;
}
