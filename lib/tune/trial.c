// A trial's folder: what the search reads from it, and copies into it. Its phases become its
// recipe's options and its --phases, so `corebert train` can repeat it.
#include <math.h>

#include "core/base/log.h"
#include "lib/tune/tuner.h"

cb_status cb_trial_folder(char *path, const cb_tuner *t, int id, cb_error *err) {
    return cb_path_format(path, err, "%s/" CB_TRIALS_FOLDER "/%d", t->folder.path, id);
}

cb_status cb_trial_format_phases(const cb_tuner *t, int id, cb_buffer *text, cb_error *err) {
    const cb_trial *trial = &t->search.trials[id];
    for (size_t i = 1; i < json_array_size(trial->phases); i++) {
        const json_t *rows = json_object_get(json_array_get(trial->phases, i), "rows"),
                     *config = json_object_get(json_array_get(trial->phases, i), "config");
        CB_TRY(cb_buffer_printf(text, err, "%s%s", i > 1 ? ";" : "", cb_value_text(rows).text));
        char separator = ':';
        for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count;
             d++) {
            if (!d->is_mutable)
                continue;
            CB_TRY(cb_buffer_printf(text, err, "%c%s=%s", separator, d->name,
                                    cb_value_text(json_object_get(config, d->name)).text));
            separator = ',';
        }
    }
    return CB_OK;
}

static cb_status copy_file(const char *from, const char *to, const char *name, cb_error *err) {
    char source[CB_PATH_SIZE], target[CB_PATH_SIZE];
    CB_TRY(cb_path_join(source, from, name, err));
    CB_TRY(cb_path_join(target, to, name, err));
    return cb_file_copy(source, target, err);
}

static double score_in(const cb_tuner *t, const json_t *metrics) {
    return cb_score_at(metrics, CB_METRIC_NAMES[t->inputs.scoring.metric]);
}

// Where a run keeps its last model, a trial that has finished beats one that has not. Of equal
// scores, the lower loss wins, and then the lower id: the order of the turns has no say.
static bool is_best(const cb_tuner *t, int id, const json_t *dev) {
    const json_t *best = json_object_get(t->search.facts, "best"),
                 *best_dev = json_object_get(best, "dev");
    const bool is_finished = t->search.trials[id].status == CB_TRIAL_FINISHED;
    if (best && t->inputs.settings.recipe.selection == CB_SELECT_LAST &&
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
    const char *output = t->folder.path;
    json_t *dev = json_object_get(trial->facts, "dev");
    if (!json_is_number(json_object_get(dev, "loss")) || !is_best(t, id, dev))
        return CB_OK;
    CB_TRY(copy_file(folder, output, CB_WEIGHTS_FILE, err));
    CB_TRY(copy_file(folder, output, CB_SETTINGS_YAML, err));
    CB_TRY(copy_file(folder, output, CB_DETAILS_FILE, err));
    CB_TRY(cb_write_model_description(&t->inputs, output, err));
    json_object_set_new(t->search.facts, "best",
                        json_pack("{s:i, s:O, s:O, s:o, s:O?, s:b}", "id", id, "dev", dev, "config",
                                  trial->config, "phases", json_copy(trial->phases), "step",
                                  json_object_get(summary, "best_step"), "finished",
                                  trial->status == CB_TRIAL_FINISHED));
    return CB_OK;
}

static void log_turn(const cb_tuner *t, int id) {
    const cb_trial *trial = &t->search.trials[id];
    const char *metric = CB_METRIC_NAMES[t->inputs.scoring.metric];
    char config[512] = "";
    for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count; d++)
        cb_string_append(config, sizeof config, "  %s %s", d->name,
                         cb_value_text(json_object_get(trial->config, d->name)).text);
    cb_log(CB_NOTE, "trial %d  epoch %.2f  dev %s %s%s", id, cb_trial_epochs(t, trial), metric,
           cb_format_metric(metric, trial->score).text, config);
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
    const double epoch = cb_trial_epochs(t, trial);
    json_array_append_new(json_object_get(trial->facts, "history"),
                          json_pack("{s:f, s:o, s:O}", "epoch", epoch, "score",
                                    cb_json_number(trial->score), "config", trial->config));
    log_turn(t, id);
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
        status = cb_trial_format_phases(t, id, &phases, err);
    json_object_set_new(json_object_get(record, "settings"), "phases", json_string(phases.bytes));
    if (status == CB_OK)
        status = cb_json_write_in(folder, CB_RUN_FILE, json_incref(record), err);
    json_decref(record);
    cb_buffer_free(&phases);
    return status;
}
