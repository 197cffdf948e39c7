// A job from its first step to its summary: what the loop reports is shown, logged and saved here.
#include "config.h"

#include "cli/signals.h"
#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "cli/train/job.h"
#include "cli/train/lookout.h"
#include "cli/train/profile.h"
#include "core/base/memory.h"
#include "core/base/parallel.h"
#include "core/io/json.h"

enum { DEFAULT_LOG_INTERVAL = 10 };
static const double RECENT_SECONDS = 5;

typedef struct {
    cb_job *job;
    cb_progress progress;
    cb_ledger ledger;
    int64_t all_steps;
    double recent_loss; // a moving mean, for the bar
    struct {
        double seconds, busy_seconds;
    } recent; // fading sums, for the bar
    cb_lookout lookout;
    bool has_saved;
    struct {
        double loss, seconds, busy_seconds, flops;
        int64_t updates, tokens;
    } unlogged; // sums since the last line of the log
} course;

static bool should_stop(void *context) {
    (void)context;
    return cb_stop_signal() != 0;
}

static void show_evaluation(void *context, double share) {
    (void)context;
    cb_console_progress("evaluating", share, "%s", "");
}

static double epochs_done(const course *c) {
    return (double)c->progress.examples / (double)c->job->data[CB_TRAIN_PART].count;
}

static void show_training(const course *c) {
    const cb_progress *p = &c->progress;
    const double left = p->seconds / (double)p->steps * (double)(c->all_steps - p->steps);
    const double busy =
        cb_utilization(&c->job->session.plan, c->recent.seconds, c->recent.busy_seconds);
    cb_console_progress("training", (double)p->steps / (double)c->all_steps,
                        "loss %.4f  %s tokens/s  %s left  cores %.0f%%  step %s of %s",
                        c->recent_loss,
                        cb_format_count((uint64_t)((double)p->tokens / p->seconds)).text,
                        cb_format_duration(left).text, 100 * busy, cb_format_count(p->steps).text,
                        cb_format_count(c->all_steps).text);
}

// The loss, the speed and the utilisation are over the steps since the last line; the rest is this
// step's.
static cb_status log_step(course *c, const cb_step *step, cb_error *err) {
    const double loss = c->unlogged.loss / (double)c->unlogged.updates;
    const double speed = (double)c->unlogged.tokens / c->unlogged.seconds;
    const double busy =
        cb_utilization(&c->job->session.plan, c->unlogged.seconds, c->unlogged.busy_seconds);
    if (c->job->settings.log_interval > 0)
        cb_console_line("step %s of %s  epoch %.2f  loss %s  lr %.3g  %s tokens/s  cores %.0f%%",
                        cb_format_count(c->progress.steps).text, cb_format_count(c->all_steps).text,
                        epochs_done(c), cb_format_score(loss).text, step->rate,
                        cb_format_count((uint64_t)speed).text, 100 * busy);
    // clang-format off
    json_t *line = json_pack("{s:I, s:f, s:o, s:f, s:o, s:I, s:I, s:o, s:f}",
        "step", (json_int_t)c->progress.steps,
        "epoch", epochs_done(c),
        "loss", cb_json_number(loss),
        "lr", step->rate,
        "grad_norm", cb_json_number(step->update.gradient_norm),
        "tokens", (json_int_t)c->unlogged.tokens,
        "flops", (json_int_t)c->unlogged.flops,
        "tokens_per_second", cb_json_number(speed),
        "cpu_utilization", busy);
    // clang-format on
    c->unlogged.loss = c->unlogged.seconds = c->unlogged.busy_seconds = c->unlogged.flops = 0;
    c->unlogged.updates = c->unlogged.tokens = 0;
    return cb_run_folder_log(&c->job->folder, line, err);
}

static void track_utilization(course *c, const cb_step *step) {
    const double kept = RECENT_SECONDS / (RECENT_SECONDS + step->seconds);
    c->recent.seconds = kept * c->recent.seconds + step->seconds;
    c->recent.busy_seconds = kept * c->recent.busy_seconds + step->busy_seconds;

    cb_findings causes;
    if (!cb_lookout_step(&c->lookout, step->seconds, step->busy_seconds, &causes))
        return;
    cb_say(cb_console_sink(), CB_WARNING, "only %.0f%% of the cores' time goes into training.",
           100 * cb_utilization(&c->job->session.plan, c->recent.seconds, c->recent.busy_seconds));
    for (const cb_finding *f = causes.items; f < causes.items + causes.count; f++) {
        cb_console_line("  %s: %s", f->id, f->message);
        cb_console_line("    %s", f->fix);
    }
}

static cb_status after_step(void *context, const cb_step *step, cb_error *err) {
    course *c = context;
    if (step->update.applied) {
        const double memory = c->progress.updates < 50 ? (double)c->progress.updates : 50;
        c->recent_loss += (step->update.loss - c->recent_loss) / memory;
        c->unlogged.loss += step->update.loss;
        c->unlogged.updates++;
    } else if (c->progress.skipped_in_a_row == 1) {
        cb_say(cb_console_sink(), CB_WARNING,
               "step %lld: the loss or its gradient is not finite, so the update was skipped.",
               (long long)c->progress.steps);
    }
    c->unlogged.tokens += step->tokens;
    c->unlogged.seconds += step->seconds;
    c->unlogged.busy_seconds += step->busy_seconds;
    c->unlogged.flops += step->flops;
    track_utilization(c, step);
    const int64_t given = c->job->settings.log_interval;
    if (c->progress.steps % (given > 0 ? given : DEFAULT_LOG_INTERVAL) == 0 || step->is_last)
        CB_TRY(log_step(c, step, err));
    show_training(c);
    return CB_OK;
}

static cb_status after_evaluation(void *context, const cb_metrics *dev, cb_error *err) {
    course *c = context;
    const cb_metric metric = c->job->metric;
    char score[64] = "";
    if (metric != CB_METRIC_LOSS)
        snprintf(score, sizeof score, "  %s %s", CB_METRIC_NAMES[metric],
                 cb_format_score(dev->values[metric]).text);
    cb_console_line("step %s of %s  epoch %.2f  dev loss %s%s",
                    cb_format_count(c->progress.steps).text, cb_format_count(c->all_steps).text,
                    epochs_done(c), cb_format_score(dev->values[CB_METRIC_LOSS]).text, score);
    return cb_run_folder_log(&c->job->folder,
                             json_pack("{s:I, s:f, s:o}", "step", (json_int_t)c->progress.steps,
                                       "epoch", epochs_done(c), "dev", cb_metrics_json(dev)),
                             err);
}

// The config comes last, so that the folder loads only once it is whole.
static cb_status keep_model(void *context, cb_error *err) {
    course *c = context;
    const cb_job *job = c->job;
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_WEIGHTS_FILE, err));
    CB_TRY(cb_weights_save(&job->model, CB_VALUE, path, err));
    if (c->has_saved)
        return CB_OK;
    c->has_saved = true;
    CB_TRY(job->files.tokenizer->save(job->files.tokenizer, job->output, err));
    CB_TRY(cb_path_join(path, job->output, CB_CONFIG_FILE, err));
    return cb_task_write(&job->task, &job->files.config, path, err);
}

static cb_status load_kept_model(cb_job *job, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_WEIGHTS_FILE, err));
    cb_safetensors file = {0};
    cb_status status = cb_safetensors_open(&file, path, err);
    if (status == CB_OK)
        status = cb_weights_load(&job->model, (cb_weight_source){&file, CB_HEAD_STORED, 0}, err);
    cb_safetensors_close(&file);
    return status;
}

// Scores the model that was kept on the parts that had no say in choosing it.
static cb_status score_other_parts(course *c, const cb_training *training, cb_metrics *scores,
                                   cb_ending *ending, cb_error *err) {
    cb_job *job = c->job;
    bool is_loaded = c->progress.best_step == c->progress.steps;
    for (int part = CB_DEV_PART + 1; part < CB_PARTS && *ending != CB_INTERRUPTED; part++) {
        if (job->data[part].count == 0)
            continue;
        if (!is_loaded)
            CB_TRY(load_kept_model(job, err));
        is_loaded = true;
        CB_TRY(cb_evaluate(&job->model, cb_dataset_source(&job->data[part]), training->scoring,
                           &training->watcher, &scores[part], err));
        if (scores[part].rows == 0)
            *ending = CB_INTERRUPTED;
    }
    return CB_OK;
}

static json_t *scores_or_null(const cb_metrics *metrics) {
    return metrics->rows > 0 ? cb_metrics_json(metrics) : json_null();
}

static json_t *summarize(const course *c, cb_ending ending, const cb_metrics *scores) {
    const cb_job *job = c->job;
    const cb_session *session = &job->session;
    const cb_progress *p = &c->progress;
    const double per_second = p->seconds > 0 ? 1 / p->seconds : 0;
    const cb_metrics *mismatched = &scores[CB_MISMATCHED_PART];
    // clang-format off
    return json_pack("{s:s, s:s, s:o, s:I, s:I, s:b, s:i, s:I, s:I, s:f, s:f, s:f, s:f, s:s, s:s,"
                     " s:s, s:i, s:i, s:f, s:s, s:o, s:o, s:o*, s:o}",
        "version", PACKAGE_VERSION,
        "status", ending == CB_INTERRUPTED ? "interrupted" : CB_STATUS_FINISHED,
        "output", cb_json_string(job->output),
        "steps", (json_int_t)p->steps,
        "skipped_steps", (json_int_t)(p->steps - p->updates),
        "stopped_early", ending == CB_STOPPED_EARLY,
        "resumed_from", 0,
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
        "best_step", c->has_saved ? json_integer(p->best_step) : json_null(),
        CB_PART_NAMES[CB_DEV_PART], scores_or_null(&p->best),
        CB_PART_NAMES[CB_MISMATCHED_PART], mismatched->rows ? cb_metrics_json(mismatched) : NULL,
        CB_PART_NAMES[CB_TEST_PART], scores_or_null(&scores[CB_TEST_PART]));
    // clang-format on
}

cb_status cb_job_train(cb_job *job, json_t **summary, cb_error *err) {
    const cb_recipe *recipe = &job->settings.recipe;
    course c = {.job = job,
                .all_steps = cb_recipe_steps(recipe, job->data[CB_TRAIN_PART].count),
                .lookout = {"", &job->session.machine, &job->session.plan}};
    const cb_training training = {
        .model = &job->model,
        .recipe = recipe,
        .train = cb_dataset_source(&job->data[CB_TRAIN_PART]),
        .dev = cb_dataset_source(&job->data[CB_DEV_PART]),
        .scoring = cb_task_scoring(&job->task),
        .metric = job->metric,
        .ledger = &c.ledger,
        .watcher = {{.context = &c, .should_stop = should_stop}, show_evaluation},
        .after_step = after_step,
        .after_evaluation = after_evaluation,
        .keep_model = keep_model,
    };
    cb_ending ending;
    cb_metrics scores[CB_PARTS] = {0};
    cb_catch_stop_signals();
    CB_TRY(cb_model_allocate(&job->model, err));
    CB_TRY(cb_weights_load(&job->model, job->weights, err));
    const cb_status status = cb_train(&training, &c.progress, &ending, err);
    cb_lookout_free(&c.lookout);
    CB_TRY(status);
    CB_TRY(score_other_parts(&c, &training, scores, &ending, err));
    cb_console_progress_end();
    if (ending == CB_STOPPED_EARLY)
        cb_say(cb_console_sink(), CB_NOTE, "Stopped early: %s brought no better %s.",
               cb_format_amount(recipe->early_stop, "evaluation").text,
               CB_METRIC_NAMES[job->metric]);
    if (ending == CB_INTERRUPTED)
        cb_say(cb_console_sink(), CB_WARNING, "interrupted after step %lld of %lld.",
               (long long)c.progress.steps, (long long)c.all_steps);
    else if (c.progress.best.has_collapsed)
        cb_say(cb_console_sink(), CB_WARNING,
               "the model gives every dev row the same class. Try more --epochs or another --lr.");
    *summary = summarize(&c, ending, scores);
    if (job->settings.profile && c.progress.steps > 0)
        json_object_set_new(*summary, "profile",
                            cb_profile_json(&c.ledger, &c.progress, cb_team_threads()));
    return cb_run_folder_summarize(&job->folder, *summary, err);
}
