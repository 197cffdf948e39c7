// How a job ended, for the user and for summary.json.
#include "config.h"

#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "cli/train/job.h"
#include "cli/train/lookout.h"
#include "core/base/memory.h"
#include "core/io/json.h"

static void name_likely_cause(const cb_job *job, char cause[static 256]) {
    enum { FEW_STEPS = 200 };
    const double rate = job->settings.recipe.rate;
    const double usual = cb_usual_rate(&job->files.config, job->weights.file != NULL);
    if (rate > 4 * usual || rate < usual / 10)
        snprintf(cause, 256, "--lr %g is probably too %s: the usual rate for this model is %g.",
                 rate, rate > usual ? "high" : "low", usual);
    else if (job->state.progress.steps < FEW_STEPS)
        snprintf(cause, 256, "%s may be too few: give more --epochs, or a smaller --batch-size.",
                 cb_format_amount(job->state.progress.steps, "step").text);
    else
        snprintf(cause, 256,
                 "Check that the columns %.60s and %.60s are the right ones, and that the model "
                 "knows this language.",
                 job->task.text, job->task.label);
}

static void judge_model(const cb_job *job, const cb_metrics *scores, const char *part) {
    const double accuracy = scores->values[CB_METRIC_ACCURACY];
    if (scores->majority == 0 || scores->majority == 1 || accuracy > scores->majority)
        return;
    char cause[256];
    name_likely_cause(job, cause);
    if (scores->favourite == 1)
        cb_say(cb_console_sink(), CB_WARNING, "the model gives every %s row the same class. %s",
               part, cause);
    else
        cb_say(cb_console_sink(), CB_WARNING,
               "the model gets %.1f%% of the %s rows right, no more than the %.1f%% of always "
               "giving the commonest label. %s",
               100 * accuracy, part, 100 * scores->majority, cause);
}

void cb_job_tell_outcome(const cb_job *job, const cb_outcome *outcome) {
    const cb_progress *p = &job->state.progress;
    const cb_recipe *recipe = &job->settings.recipe;
    if (outcome->ending == CB_INTERRUPTED) {
        cb_say(cb_console_sink(), CB_WARNING,
               "interrupted after step %lld of %lld. Run the same command again to go on.",
               (long long)p->steps,
               (long long)cb_recipe_steps(recipe, job->data[CB_TRAIN_PART].count));
        return;
    }
    if (outcome->ending == CB_STOPPED_EARLY)
        cb_say(cb_console_sink(), CB_NOTE, "Stopped early: %s brought no better %s.",
               cb_format_amount(recipe->early_stop, "evaluation").text,
               CB_METRIC_NAMES[job->metric]);
    if (p->best.rows > 0)
        judge_model(job, &p->best, CB_PART_NAMES[CB_DEV_PART]);
    else
        judge_model(job, &outcome->scores[CB_TEST_PART], CB_PART_NAMES[CB_TEST_PART]);
}

static json_t *scores_or_null(const cb_metrics *metrics) {
    return metrics->rows > 0 ? cb_metrics_json(metrics) : json_null();
}

json_t *cb_job_summary(const cb_job *job, const cb_outcome *outcome) {
    const cb_ending ending = outcome->ending;
    const cb_metrics *scores = outcome->scores;
    const cb_session *session = &job->session;
    const cb_progress *p = &job->state.progress;
    const double per_second = p->seconds > 0 ? 1 / p->seconds : 0;
    const cb_metrics *mismatched = &scores[CB_MISMATCHED_PART];
    // clang-format off
    return json_pack("{s:s, s:s, s:o, s:I, s:I, s:b, s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:s, s:s,"
                     " s:s, s:i, s:i, s:f, s:s, s:o, s:o, s:o*, s:o}",
        "version", PACKAGE_VERSION,
        "status", ending == CB_INTERRUPTED ? "interrupted" : CB_STATUS_FINISHED,
        "output", cb_json_string(job->output),
        "steps", (json_int_t)p->steps,
        "skipped_steps", (json_int_t)(p->steps - p->updates),
        "stopped_early", ending == CB_STOPPED_EARLY,
        "resumed_from", (json_int_t)outcome->resumed_from,
        "train_rows", (json_int_t)job->data[CB_TRAIN_PART].count,
        "tokens", (json_int_t)p->tokens,
        "train_seconds", p->seconds,
        "tokens_per_second", (double)p->tokens * per_second,
        "cpu_utilization", cb_utilization(&session->plan, p->seconds, p->busy_seconds),
        "peak_rss_mb", (double)cb_peak_resident_bytes() / 1e6,
        "device", session->backend->device,
        "precision", cb_session_precision(session),
        "kernels", session->backend->kernels,
        "threads", session->plan.threads,
        "token_budget", job->model.spec.token_budget,
        "lr", job->settings.recipe.rate,
        "metric", CB_METRIC_NAMES[job->metric],
        "best_step", outcome->has_model ? json_integer(p->best_step) : json_null(),
        CB_PART_NAMES[CB_DEV_PART], scores_or_null(&p->best),
        CB_PART_NAMES[CB_MISMATCHED_PART], mismatched->rows ? cb_metrics_json(mismatched) : NULL,
        CB_PART_NAMES[CB_TEST_PART], scores_or_null(&scores[CB_TEST_PART]));
    // clang-format on
}
