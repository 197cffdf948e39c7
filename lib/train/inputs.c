// Has a job's kind read its data and model, checks them against the recipe, and plans the model.
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "lib/train/job.h"

cb_status cb_job_choose_metric(cb_job *job, cb_error *err) {
    if (job->settings.metric != CB_UNSET)
        job->scoring.metric = (cb_metric)job->settings.metric;
    if (cb_metric_applies(job->scoring.metric, job->scoring))
        return CB_OK;
    char choices[256] = "";
    for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
        if (cb_metric_applies(m, job->scoring))
            cb_string_append(choices, sizeof choices, "%s%s", m ? ", " : "", CB_METRIC_NAMES[m]);
    return CB_FAIL(err, CB_BAD_INPUT, "--metric %s does not apply to this task. Choose from: %s.",
                   CB_METRIC_NAMES[job->scoring.metric], choices);
}

// Room for twice the mean batch leaves few that need a second piece, and more would lie unused.
static int useful_budget(const cb_job *job) {
    enum { LEAST = 256 }; // for scoring, which is not held to batches
    const cb_source *train = &job->sources[CB_TRAIN_SPLIT];
    const double batch = (double)cb_recipe_batch(&job->settings.recipe) * (double)train->tokens /
                         (double)train->rows;
    return (int)CB_MIN(CB_MAX(2 * batch, LEAST), job->session.backend->token_budget);
}

cb_status cb_job_plan_model(cb_job *job, int token_budget, cb_error *err) {
    cb_model_spec spec = job->spec;
    spec.training = true;
    spec.token_budget = token_budget;
    spec.frozen_stages = (int)job->settings.freeze + 1;
    for (int part = 0; part < CB_SPLITS; part++)
        spec.max_length = CB_MAX(spec.max_length, job->sources[part].longest);
    cb_model_free(&job->model);
    return cb_session_plan_model(&job->session, &job->model, spec, &job->memory_bytes, err);
}

// Ludwig's definitions often ask for it as a matter of course.
static cb_status forgo_early_stop(cb_job *job, cb_error *err) {
    const cb_config_file *config = &job->config;
    if (cb_options_have(config->usage, config->options, "early-stop") &&
        job->settings.recipe.early_stop > 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--early-stop needs scores to go by. Give --dev the rows to score.");
    if (job->settings.recipe.early_stop > 0)
        cb_log(
            CB_WARNING,
            "%s: there is no dev set, so the run cannot stop early. Give --dev the rows to score.",
            config->yaml.name);
    job->settings.recipe.early_stop = 0;
    return CB_OK;
}

static void check_rate(cb_job *job) {
    const double rate = job->settings.recipe.rate,
                 usual = cb_default_learning_rate(&job->settings.recipe, job->learning_rate_basis);
    const bool erases = job->weights.file && job->settings.freeze < job->files.config.layers;
    if (rate > (erases ? 10 : 1000) * usual)
        cb_finding_fix(cb_findings_add(&job->findings, "learning-rate",
                                       "The learning rate, %g, is %.0f times the usual one for "
                                       "this model. It will probably %s.",
                                       rate, rate / usual,
                                       erases ? "erase what the model knows" : "diverge"),
                       "Leave out --lr, or give about %g.", usual);
}

cb_status cb_job_plan(cb_job *job, cb_error *err) {
    CB_TRY(cb_job_read_phases(job, err));
    check_rate(job);
    return cb_job_plan_model(job, useful_budget(job), err);
}

cb_status cb_job_read_inputs(cb_job *job, cb_error *err) {
    CB_TRY(job->kind->read_inputs(job, err));
    if (job->sources[CB_DEV_SPLIT].rows == 0)
        CB_TRY(forgo_early_stop(job, err));
    CB_TRY(cb_job_plan(job, err));
    return cb_weights_check(&job->model, job->weights, err);
}

void cb_job_free_inputs(cb_job *job) {
    free(job->phases);
    json_decref(job->identity);
    json_decref(job->defaults);
    json_decref(job->earlier.defaults);
    cb_model_free(&job->model);
    cb_model_files_close(&job->files);
    cb_task_free(&job->task);
    cb_splits_free(&job->parts);
    cb_shards_free(&job->shards);
    job->phases = NULL, job->identity = job->defaults = job->earlier.defaults = NULL;
    job->files = (cb_model_files){0}, job->parts = (cb_splits){0}, job->shards = (cb_shards){0};
    job->findings.count = 0;
}
