#include "lib/train/reporting/train_log.h"

#include <string.h>

#include "core/base/log.h"
#include "core/io/json.h"

enum { DEFAULT_LOG_INTERVAL = 10 };
static const double RECENT_SECONDS = 5, STEADY_SECONDS = 60;

cb_train_log cb_train_log_of(const cb_inputs *in, const cb_session *session, cb_run_folder *folder,
                             cb_run_state *state, cb_findings *findings) {
    return (cb_train_log){
        in,
        session,
        folder,
        &state->progress,
        &state->unlogged,
        findings,
        .recent = {.horizon = RECENT_SECONDS},
        .steady = {.horizon = STEADY_SECONDS},
        .monitor = {.root = "", .machine = &session->machine, .plan = &session->plan}};
}

void cb_train_log_free(cb_train_log *log) {
    cb_utilization_monitor_free(&log->monitor);
}

static double epochs_done(const cb_train_log *log) {
    return (double)log->progress->examples / (double)log->inputs->sources[CB_TRAIN_SPLIT].rows;
}

static void show_progress(const cb_train_log *log) {
    const cb_progress *p = log->progress;
    const double left =
        log->steady.seconds / log->steady.steps * (double)(cb_inputs_steps(log->inputs) - p->steps);
    const double busy =
        cb_utilization(&log->session->plan, log->recent.seconds, log->recent.busy_seconds);
    cb_log_progress("training", (double)p->steps / (double)cb_inputs_steps(log->inputs),
                    "loss %s  %s tokens/s  %s left  cores %.0f%%  step %s of %s",
                    cb_format_metric("loss", log->recent_loss).text,
                    cb_format_rounded(log->steady.tokens / log->steady.seconds).text,
                    cb_format_duration(left).text, 100 * busy, cb_format_count(p->steps).text,
                    cb_format_count(cb_inputs_steps(log->inputs)).text);
}

// The loss, the speed and the utilization are over the steps since the last line; the rest is this
// step's.
static cb_status write_line(cb_train_log *log, const cb_step *step, cb_error *err) {
    const double loss = log->unlogged->loss / (double)log->unlogged->updates;
    const double speed = (double)log->unlogged->tokens / log->unlogged->seconds;
    const double busy =
        cb_utilization(&log->session->plan, log->unlogged->seconds, log->unlogged->busy_seconds);
    if (log->inputs->settings.log_interval > 0)
        cb_log(CB_NOTE, "step %s of %s  epoch %.2f  loss %s  lr %.3g  %s tokens/s  cores %.0f%%",
               cb_format_count(log->progress->steps).text,
               cb_format_count(cb_inputs_steps(log->inputs)).text, epochs_done(log),
               cb_format_metric("loss", loss).text, step->rate, cb_format_rounded(speed).text,
               100 * busy);
    // clang-format off
    json_t *line = json_pack("{s:I, s:f, s:o, s:f, s:o, s:I, s:I, s:o, s:f}",
        "step", (json_int_t)log->progress->steps,
        "epoch", epochs_done(log),
        "loss", cb_json_number(loss),
        "lr", step->rate,
        "grad_norm", cb_json_number(step->update.gradient_norm),
        "tokens", (json_int_t)log->unlogged->tokens,
        "flops", (json_int_t)log->unlogged->flops,
        "tokens_per_second", cb_json_number(speed),
        "cpu_utilization", busy);
    // clang-format on
    *log->unlogged = (cb_unlogged){0};
    return cb_run_folder_log(log->folder, line, err);
}

static void watch_utilization(cb_train_log *log, const cb_step *step) {
    cb_findings causes;
    if (log->session->device.module ||
        !cb_utilization_monitor_step(&log->monitor, step->seconds - step->update.waiting_seconds,
                                     step->busy_seconds, &causes))
        return;
    cb_log(CB_WARNING, "only %.0f%% of the cores' time goes into training.",
           100 *
               cb_utilization(&log->session->plan, log->recent.seconds, log->recent.busy_seconds));
    for (const cb_finding *f = causes.items; f < causes.items + causes.count; f++) {
        cb_log(CB_NOTE, "  %s: %s", f->id, f->message);
        cb_log(CB_NOTE, "    %s", f->fix);
        // The run's folder gets shared, so it names no other program.
        cb_finding *stored = cb_findings_add(log->findings, f->id,
                                             "Other programs kept the threads waiting for a CPU.");
        cb_finding_fix(stored, "top -o %%CPU  # to see who they are");
        if (strcmp(f->id, "contention") != 0)
            *stored = *f;
    }
}

cb_status cb_train_log_step(cb_train_log *log, const cb_step *step, cb_error *err) {
    if (step->update.applied) {
        log->recent_losses += log->recent_losses < 50;
        log->recent_loss += (step->update.loss - log->recent_loss) / log->recent_losses;
        log->unlogged->loss += step->update.loss;
        log->unlogged->updates++;
    } else if (log->progress->skipped_in_a_row == 1) {
        cb_log(CB_WARNING,
               "step %lld: the loss or its gradient is not finite, so the update was skipped.",
               (long long)log->progress->steps);
    }
    log->unlogged->tokens += step->tokens;
    log->unlogged->seconds += step->seconds;
    log->unlogged->busy_seconds += step->busy_seconds;
    log->unlogged->flops += step->flops;
    cb_throughput_add(&log->recent, step);
    cb_throughput_add(&log->steady, step);
    watch_utilization(log, step);
    const int64_t given = log->inputs->settings.log_interval;
    if (log->progress->steps % (given > 0 ? given : DEFAULT_LOG_INTERVAL) == 0 || step->is_last)
        CB_TRY(write_line(log, step, err));
    show_progress(log);
    return CB_OK;
}

cb_status cb_train_log_evaluation(cb_train_log *log, const cb_metrics *dev, cb_error *err) {
    const cb_metric metric =
        dev->scoring.is_masked ? CB_METRIC_MASKED_ACCURACY : log->inputs->scoring.metric;
    char score[64] = "";
    if (metric != CB_METRIC_LOSS)
        snprintf(score, sizeof score, "  %s %s", CB_METRIC_NAMES[metric],
                 cb_format_metric(CB_METRIC_NAMES[metric], dev->values[metric]).text);
    cb_log(CB_NOTE, "step %s of %s  epoch %.2f  dev loss %s%s",
           cb_format_count(log->progress->steps).text,
           cb_format_count(cb_inputs_steps(log->inputs)).text, epochs_done(log),
           cb_format_metric("loss", dev->values[CB_METRIC_LOSS]).text, score);
    return cb_run_folder_log(log->folder,
                             json_pack("{s:I, s:f, s:o, s:o}", "step",
                                       (json_int_t)log->progress->steps, "epoch", epochs_done(log),
                                       "dev", cb_metrics_json(dev), "train",
                                       cb_running_json(&log->progress->running, dev->scoring)),
                             err);
}

void cb_train_log_ending(const cb_train_log *log, cb_ending ending) {
    const cb_inputs *in = log->inputs;
    const cb_recipe *recipe = &in->settings.recipe;
    cb_log_progress_end();
    if (ending == CB_INTERRUPTED && in->settings.pause_after == CB_UNSET)
        cb_log(CB_WARNING, "interrupted after step %s of %s. Run the same command again to go on.",
               cb_format_count(log->progress->steps).text,
               cb_format_count(cb_inputs_steps(in)).text);
    if (ending == CB_STOPPED_EARLY)
        cb_log(CB_NOTE, "Stopped early: %s brought no better %s.",
               cb_format_amount(recipe->early_stop, "evaluation").text,
               CB_METRIC_NAMES[in->scoring.metric]);
    if (ending == CB_REACHED_TARGET)
        cb_log(CB_NOTE, "Reached the target of %g after %s.", recipe->target_accuracy,
               cb_format_amount(log->progress->examples, "row").text);
}
