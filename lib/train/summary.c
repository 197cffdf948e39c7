// How a job ended, for the user and for summary.json.
#include "config.h"

#include <math.h>
#include <string.h>

#include "cli/terminal/display.h"
#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "lib/train/job.h"
#include "lib/train/profile.h"
#include "lib/train/utilization_monitor.h"

void cb_job_tell_outcome(cb_job *job, const cb_outcome *outcome) {
    const cb_progress *p = &job->state.progress;
    const cb_recipe *recipe = &job->settings.recipe;
    if (outcome->ending == CB_INTERRUPTED && job->pause_after)
        return;
    if (outcome->ending == CB_INTERRUPTED) {
        cb_log(
            CB_WARNING, "interrupted after step %s of %s. Run the same command again to go on.",
            cb_format_count(p->steps).text,
            cb_format_count(cb_recipe_all_steps(recipe, job->sources[CB_TRAIN_SPLIT].rows)).text);
        return;
    }
    if (outcome->ending == CB_STOPPED_EARLY)
        cb_log(CB_NOTE, "Stopped early: %s brought no better %s.",
               cb_format_amount(recipe->early_stop, "evaluation").text,
               CB_METRIC_NAMES[job->scoring.metric]);
    if (outcome->ending == CB_REACHED_TARGET)
        cb_log(CB_NOTE, "Reached the target of %g after %s.", recipe->target_accuracy,
               cb_format_amount(p->examples, "row").text);
    const cb_finding *finding = job->kind->judge(job, outcome);
    if (finding)
        cb_log_finding(finding);
}

static json_t *scores_or_null(const cb_job *job, cb_split part, const cb_metrics *metrics) {
    if (metrics->rows == 0)
        return json_null();
    json_t *scores = cb_metrics_json(metrics);
    if (cb_job_has_details(job, part))
        json_object_set(
            scores, "per_class",
            json_object_get(json_object_get(job->details, CB_SPLIT_NAMES[part]), "per_class"));
    return scores;
}

static json_t *running_scores(const cb_job *job) {
    json_t *scores = cb_running_json(&job->state.progress.best_running, job->scoring);
    if (json_is_object(scores) && !job->scoring.is_masked)
        json_object_set_new(scores, "truncated",
                            json_integer((json_int_t)job->sources[CB_TRAIN_SPLIT].truncated));
    return scores;
}

static json_t *describe_ranks(const cb_job *job, const cb_outcome *outcome) {
    const cb_traffic *t = &outcome->traffic;
    const bool has_shared = job->comm && t->steps > 0;
    // clang-format off
    return json_pack("{s:i, s:f, s:o, s:I}",
        "ranks", cb_rank_count(job->comm),
        "communication_share", has_shared ? fmin(t->waiting_seconds / t->seconds, 1) : 0,
        "slowest_rank", has_shared ? json_integer(outcome->slowest_rank) : json_null(),
        "summed_bytes_per_step", (json_int_t)(has_shared ? t->summed_bytes / t->steps : 0));
    // clang-format on
}

json_t *cb_job_summary(const cb_job *job, const cb_outcome *outcome) {
    const cb_ending ending = outcome->ending;
    const cb_metrics *scores = outcome->scores;
    const cb_session *session = &job->session;
    const cb_progress *p = &job->state.progress;
    const double per_second = p->seconds > 0 ? 1 / p->seconds : 0;
    const cb_metrics *mismatched = &scores[CB_MISMATCHED_SPLIT];
    // clang-format off
    json_t *summary = json_pack("{s:s, s:s, s:o, s:I, s:I, s:b, s:I, s:I, s:I, s:f, s:f, s:f, s:f, s:s, s:s,"
                     " s:s, s:i, s:i, s:f, s:s, s:o, s:o, s:o, s:o*, s:o, s:o, s:I, s:o*, s:o*}",
        "version", PACKAGE_VERSION,
        "status", ending == CB_INTERRUPTED ? "interrupted" : CB_STATUS_FINISHED,
        "output", cb_json_string(job->output),
        "steps", (json_int_t)p->steps,
        "skipped_steps", (json_int_t)(p->steps - p->updates),
        "stopped_early", ending == CB_STOPPED_EARLY,
        "resumed_from", (json_int_t)outcome->resumed_from,
        "train_rows", (json_int_t)job->sources[CB_TRAIN_SPLIT].rows,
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
        "metric", CB_METRIC_NAMES[job->scoring.metric],
        "best_step", outcome->has_model ? json_integer(p->best_step) : json_null(),
        CB_SPLIT_NAMES[CB_TRAIN_SPLIT], running_scores(job),
        CB_SPLIT_NAMES[CB_DEV_SPLIT], scores_or_null(job, CB_DEV_SPLIT, &p->best),
        CB_SPLIT_NAMES[CB_MISMATCHED_SPLIT],
            mismatched->rows ? scores_or_null(job, CB_MISMATCHED_SPLIT, mismatched) : NULL,
        CB_SPLIT_NAMES[CB_TEST_SPLIT], scores_or_null(job, CB_TEST_SPLIT, &scores[CB_TEST_SPLIT]),
        "findings", cb_findings_json(&job->findings),
        "rows_seen", (json_int_t)p->examples,
        "last_score", job->pause_after ? cb_json_number(p->last_score) : NULL,
        "target_reached", job->settings.recipe.target_accuracy > 0
                              ? json_boolean(ending == CB_REACHED_TARGET) : NULL);
    // clang-format on
    return cb_json_merge(summary, describe_ranks(job, outcome));
}

cb_status cb_job_print_summary(const cb_job *job, json_t *summary, cb_error *err) {
    // The folder may have moved since the summary was written.
    json_object_set_new(summary, "output", cb_json_string(job->output));
    if (job->settings.json)
        return cb_print_json(json_incref(summary), err);
    char output[CB_PATH_SIZE], report[CB_PATH_SIZE];
    cb_display(output, sizeof output, job->output, CB_ANY_WIDTH);
    putchar('\n');
    if (cb_print_scores(summary, CB_SPLIT_NAMES))
        putchar('\n');
    const char *device = cb_string_at(summary, "device");
    printf("%s in %s: %s tokens a second, ",
           cb_format_amount((uint64_t)cb_number_at(summary, "steps"), "step").text,
           cb_format_duration(cb_number_at(summary, "train_seconds")).text,
           cb_format_count((uint64_t)cb_number_at(summary, "tokens_per_second")).text);
    if (device && strcmp(device, "cpu") != 0)
        cb_print_line("on %s.", device);
    else
        printf("with the cores %.0f%% busy.\n", 100 * cb_number_at(summary, "cpu_utilization"));
    if (json_is_integer(json_object_get(summary, "slowest_rank")))
        printf(
            "The %.0f ranks waited for each other %.0f%% of the time; rank %.0f was the slowest.\n",
            cb_number_at(summary, "ranks"), 100 * cb_number_at(summary, "communication_share"),
            cb_number_at(summary, "slowest_rank"));
    if (json_is_integer(json_object_get(summary, "best_step")))
        printf("The model of step %s is in %s\n",
               cb_format_count((uint64_t)cb_number_at(summary, "best_step")).text, output);
    if (cb_path_join(report, job->output, CB_REPORT_FILE, err) == CB_OK && cb_is_file(report))
        printf("The report is %s/" CB_REPORT_FILE "\n", output);
    if (job->settings.profile)
        cb_profile_print(json_object_get(summary, "profile"));
    if (!cb_summary_is_finished(summary))
        printf("The run is not finished: the same command goes on with it.\n");
    return CB_OK;
}
