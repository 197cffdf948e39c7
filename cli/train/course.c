// A job from its first step to its summary: what the loop reports is shown, logged and saved here.
#include <string.h>

#include "cli/signals.h"
#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "cli/train/job.h"
#include "cli/train/lookout.h"
#include "cli/train/pace.h"
#include "cli/train/profile.h"
#include "cli/train/saving.h"
#include "core/base/parallel.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "core/train/split_file.h"

enum { DEFAULT_LOG_INTERVAL = 10 };
static const double RECENT_SECONDS = 5, STEADY_SECONDS = 60;

typedef struct {
    cb_job *job;
    cb_progress *progress; // the job's, as is:
    cb_unlogged *unlogged;
    cb_saving saving;
    cb_outcome outcome;
    cb_ledger ledger;
    cb_progress at_start;
    int64_t all_steps;
    double recent_loss, recent_losses; // a moving mean, for the bar, and of how many
    cb_pace recent, steady;            // for the bar: its utilisation; its speed and the time left
    cb_lookout lookout;
} course;

static bool should_stop(void *context) {
    return cb_saving_should_stop(&((const course *)context)->saving);
}

static void show_evaluation(void *context, double share) {
    (void)context;
    cb_console_progress("evaluating", share, "%s", "");
}

static double epochs_done(const course *c) {
    return (double)c->progress->examples / (double)c->job->sources[CB_TRAIN_PART].rows;
}

static void show_training(const course *c) {
    const cb_progress *p = c->progress;
    const double left = c->steady.seconds / c->steady.steps * (double)(c->all_steps - p->steps);
    const double busy =
        cb_utilization(&c->job->session.plan, c->recent.seconds, c->recent.busy_seconds);
    cb_console_progress("training", (double)p->steps / (double)c->all_steps,
                        "loss %s  %s tokens/s  %s left  cores %.0f%%  step %s of %s",
                        cb_format_metric("loss", c->recent_loss).text,
                        cb_format_count((uint64_t)(c->steady.tokens / c->steady.seconds)).text,
                        cb_format_duration(left).text, 100 * busy, cb_format_count(p->steps).text,
                        cb_format_count(c->all_steps).text);
}

// The loss, the speed and the utilisation are over the steps since the last line; the rest is this
// step's.
static cb_status log_step(course *c, const cb_step *step, cb_error *err) {
    const double loss = c->unlogged->loss / (double)c->unlogged->updates;
    const double speed = (double)c->unlogged->tokens / c->unlogged->seconds;
    const double busy =
        cb_utilization(&c->job->session.plan, c->unlogged->seconds, c->unlogged->busy_seconds);
    if (c->job->settings.log_interval > 0)
        cb_console_line("step %s of %s  epoch %.2f  loss %s  lr %.3g  %s tokens/s  cores %.0f%%",
                        cb_format_count(c->progress->steps).text,
                        cb_format_count(c->all_steps).text, epochs_done(c),
                        cb_format_metric("loss", loss).text, step->rate,
                        cb_format_count((uint64_t)speed).text, 100 * busy);
    // clang-format off
    json_t *line = json_pack("{s:I, s:f, s:o, s:f, s:o, s:I, s:I, s:o, s:f}",
        "step", (json_int_t)c->progress->steps,
        "epoch", epochs_done(c),
        "loss", cb_json_number(loss),
        "lr", step->rate,
        "grad_norm", cb_json_number(step->update.gradient_norm),
        "tokens", (json_int_t)c->unlogged->tokens,
        "flops", (json_int_t)c->unlogged->flops,
        "tokens_per_second", cb_json_number(speed),
        "cpu_utilization", busy);
    // clang-format on
    *c->unlogged = (cb_unlogged){0};
    return cb_run_folder_log(&c->job->folder, line, err);
}

static void watch_utilization(course *c, const cb_step *step) {
    cb_findings causes;
    if (c->job->session.device.module ||
        !cb_lookout_step(&c->lookout, step->seconds - step->update.waiting_seconds,
                         step->busy_seconds, &causes))
        return;
    cb_say(cb_console_sink(), CB_WARNING, "only %.0f%% of the cores' time goes into training.",
           100 * cb_utilization(&c->job->session.plan, c->recent.seconds, c->recent.busy_seconds));
    for (const cb_finding *f = causes.items; f < causes.items + causes.count; f++) {
        cb_console_line("  %s: %s", f->id, f->message);
        cb_console_line("    %s", f->fix);
        // The run's folder gets shared, so it names no other program.
        cb_finding *stored = cb_findings_add(&c->job->findings, f->id,
                                             "Other programs kept the threads waiting for a CPU.");
        cb_finding_fix(stored, "top -o %%CPU  # to see who they are");
        if (strcmp(f->id, "contention") != 0)
            *stored = *f;
    }
}

// The config comes last, so that the folder loads only once it is whole.
cb_status cb_job_describe_model(const cb_job *job, const char *folder, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(job->files.tokenizer->save(job->files.tokenizer, folder, err));
    CB_TRY(cb_path_join(path, folder, CB_CONFIG_FILE, err));
    return job->kind->write_config(job, path, err);
}

static cb_status write_weights(const cb_job *job, const char *folder, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, folder, CB_WEIGHTS_FILE, err));
    return cb_weights_save(&job->model, CB_VALUE, path, err);
}

static cb_status keep_this_step(const cb_job *job, cb_error *err) {
    char folder[CB_PATH_SIZE];
    CB_TRY(cb_path_format(folder, err, "%s/" CB_KEPT_FOLDER "/step-%lld", job->output,
                          (long long)job->state.progress.steps));
    CB_TRY(cb_folder_create(folder, err));
    CB_TRY(write_weights(job, folder, err));
    return cb_job_describe_model(job, folder, err);
}

static cb_status after_step(void *context, const cb_step *step, cb_error *err) {
    course *c = context;
    if (step->update.applied) {
        c->recent_losses += c->recent_losses < 50;
        c->recent_loss += (step->update.loss - c->recent_loss) / c->recent_losses;
        c->unlogged->loss += step->update.loss;
        c->unlogged->updates++;
    } else if (c->progress->skipped_in_a_row == 1) {
        cb_say(cb_console_sink(), CB_WARNING,
               "step %lld: the loss or its gradient is not finite, so the update was skipped.",
               (long long)c->progress->steps);
    }
    c->unlogged->tokens += step->tokens;
    c->unlogged->seconds += step->seconds;
    c->unlogged->busy_seconds += step->busy_seconds;
    c->unlogged->flops += step->flops;
    cb_traffic_add(&c->outcome.traffic, step);
    cb_pace_add(&c->recent, step);
    cb_pace_add(&c->steady, step);
    watch_utilization(c, step);
    const int64_t given = c->job->settings.log_interval;
    if (c->progress->steps % (given > 0 ? given : DEFAULT_LOG_INTERVAL) == 0 || step->is_last)
        CB_TRY(log_step(c, step, err));
    show_training(c);
    if (c->job->epochs)
        *c->job->epochs = epochs_done(c);
    const int64_t kept = c->job->settings.keep_every;
    return kept > 0 && c->progress->steps % kept == 0 ? keep_this_step(c->job, err) : CB_OK;
}

static cb_status after_evaluation(void *context, const cb_metrics *dev, cb_error *err) {
    course *c = context;
    const cb_metric metric =
        dev->scoring.is_masked ? CB_METRIC_MASKED_ACCURACY : c->job->scoring.metric;
    char score[64] = "";
    if (metric != CB_METRIC_LOSS)
        snprintf(score, sizeof score, "  %s %s", CB_METRIC_NAMES[metric],
                 cb_format_metric(CB_METRIC_NAMES[metric], dev->values[metric]).text);
    cb_console_line("step %s of %s  epoch %.2f  dev loss %s%s",
                    cb_format_count(c->progress->steps).text, cb_format_count(c->all_steps).text,
                    epochs_done(c), cb_format_metric("loss", dev->values[CB_METRIC_LOSS]).text,
                    score);
    return cb_run_folder_log(&c->job->folder,
                             json_pack("{s:I, s:f, s:o, s:o}", "step",
                                       (json_int_t)c->progress->steps, "epoch", epochs_done(c),
                                       "dev", cb_metrics_json(dev), "train",
                                       cb_running_json(&c->progress->running, dev->scoring)),
                             err);
}

static cb_status describe_model(course *c, cb_error *err) {
    const bool is_first = !c->outcome.has_model;
    c->outcome.has_model = true;
    return is_first ? cb_job_describe_model(c->job, c->job->output, err) : CB_OK;
}

static cb_status write_details(course *c, cb_error *err) {
    return cb_job_write_details(c->job, c->progress->seconds - c->at_start.seconds, err);
}

static cb_status write_model(course *c, cb_error *err) {
    CB_TRY(write_weights(c->job, c->job->output, err));
    return describe_model(c, err);
}

static cb_status keep_model(void *context, const cb_tally *dev, cb_error *err) {
    course *c = context;
    CB_TRY(write_model(c, err));
    if (dev->rows > 0)
        CB_TRY(cb_job_note_scores(c->job, CB_DEV_PART, dev, err));
    return write_details(c, err);
}

static cb_status at_rest(void *context, bool was_reviewed, cb_error *err) {
    return cb_saving_consider(&((course *)context)->saving, was_reviewed, err);
}

// The folder may hold a model from after the checkpoint, or none.
static cb_status start(course *c, const cb_training *training, cb_error *err) {
    cb_progress *p = c->progress;
    CB_TRY(cb_model_allocate(&c->job->model, err));
    CB_TRY(cb_saving_start(&c->saving, c->job, err));
    c->outcome.resumed_from = p->steps;
    p->best.scoring = training->scoring;
    p->best.truncated = training->dev.truncated;
    c->at_start = *p;
    CB_TRY(cb_job_align(c->job, err));
    const cb_parts *parts = &c->job->parts;
    CB_TRY(cb_job_save_settings(c->job, err));
    // A checkpoint may come before the first model, and a learnt vocabulary exists nowhere else.
    CB_TRY(c->job->files.tokenizer->save(c->job->files.tokenizer, c->job->output, err));
    if (parts->records[CB_TRAIN_PART].count > 0)
        CB_TRY(cb_split_file_write(c->job->output, parts->records, &parts->layout, err));
    CB_TRY(cb_job_start_details(c->job, err));
    if (p->steps > 0 && p->best_step == p->steps)
        return write_model(c, err);
    return p->best.rows > 0 ? describe_model(c, err) : CB_OK;
}

static cb_status score_part(course *c, const cb_training *training, cb_data_part part,
                            cb_error *err) {
    cb_job *job = c->job;
    cb_tally tally;
    cb_status status = cb_evaluate(&job->model, job->sources[part], training->scoring,
                                   &training->watcher, &tally, &c->outcome.scores[part], err);
    if (status == CB_OK && c->outcome.scores[part].rows == 0)
        c->outcome.ending = CB_INTERRUPTED;
    else if (status == CB_OK)
        status = cb_job_note_scores(job, part, &tally, err);
    if (status == CB_OK && part == CB_DEV_PART && c->outcome.scores[part].rows > 0)
        c->progress->best = c->outcome.scores[part];
    cb_tally_free(&tally);
    return status;
}

// Scores the model that was kept on the parts that had no say in choosing it, and on the dev set
// if a restart has lost its details. That model takes the last one's place in memory, so the last
// is saved first.
static cb_status score_other_parts(course *c, const cb_training *training, cb_error *err) {
    cb_job *job = c->job;
    cb_outcome *outcome = &c->outcome;
    bool is_loaded = c->progress->best_step == c->progress->steps;
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_WEIGHTS_FILE, err));
    for (int part = CB_DEV_PART; part < CB_PARTS && outcome->ending != CB_INTERRUPTED; part++) {
        if (job->parts.records[part].count == 0 || cb_job_has_details(job, part))
            continue;
        CB_TRY(cb_saving_save(&c->saving, err));
        if (!is_loaded)
            CB_TRY(cb_weights_restore(&job->model, CB_VALUE, path, err));
        CB_TRY(cb_job_order_scoring(job, part, !is_loaded, err));
        is_loaded = true;
        CB_TRY(score_part(c, training, part, err));
    }
    return CB_OK;
}

// The checkpoint comes first, as whoever sent the signal may not wait long. With no score to go by,
// the latest model is then the run's result so far.
static cb_status put_aside(course *c, cb_error *err) {
    cb_progress *p = c->progress;
    CB_TRY(cb_saving_save(&c->saving, err));
    if (p->best.rows > 0 || p->best_step == p->steps)
        return CB_OK;
    p->best_step = p->steps;
    return write_model(c, err);
}

static cb_status run(course *c, const cb_training *training, json_t **summary, cb_error *err) {
    cb_job *job = c->job;
    CB_TRY(start(c, training, err));
    CB_TRY(cb_train(training, c->progress, &c->outcome.ending, err));
    c->saving.has_no_more_steps = true;
    CB_TRY(score_other_parts(c, training, err));
    if (c->outcome.ending == CB_INTERRUPTED)
        CB_TRY(put_aside(c, err));
    CB_TRY(cb_job_dismiss(job, &c->outcome, err));
    cb_console_progress_end();
    cb_job_tell_outcome(job, &c->outcome);
    CB_TRY(write_details(c, err));
    *summary = cb_job_summary(job, &c->outcome);
    const cb_progress profiled = {.steps = c->progress->steps - c->at_start.steps,
                                  .seconds = c->progress->seconds - c->at_start.seconds};
    if (job->settings.profile && profiled.steps > 0)
        json_object_set_new(*summary, "profile",
                            cb_profile_json(&c->ledger, &profiled, cb_team_threads()));
    CB_TRY(cb_job_write_report(job, *summary, err));
    return cb_job_summarize(job, *summary, err);
}

cb_training cb_job_training(cb_job *job) {
    return (cb_training){.model = &job->model,
                         .recipe = &job->settings.recipe,
                         .train = job->sources[CB_TRAIN_PART],
                         .dev = job->sources[CB_DEV_PART],
                         .scoring = job->scoring,
                         .reviews_start = job->scoring.is_masked,
                         .watcher.comm = job->comm};
}

cb_status cb_job_train(cb_job *job, json_t **summary, cb_error *err) {
    const cb_recipe *recipe = &job->settings.recipe;
    course c = {
        .job = job,
        .progress = &job->state.progress,
        .unlogged = &job->state.unlogged,
        .all_steps = cb_recipe_all_steps(recipe, job->sources[CB_TRAIN_PART].rows),
        .recent = {.horizon = RECENT_SECONDS},
        .steady = {.horizon = STEADY_SECONDS},
        .lookout = {.root = "", .machine = &job->session.machine, .plan = &job->session.plan}};
    cb_training training = cb_job_training(job);
    training.ledger = &c.ledger;
    training.watcher.hooks = (cb_hooks){&c, .should_stop = should_stop};
    training.watcher.progress = show_evaluation;
    training.after_step = after_step;
    training.after_evaluation = after_evaluation;
    training.keep_model = keep_model;
    training.at_rest = at_rest;
    cb_catch_stop_signals();
    const cb_status status = run(&c, &training, summary, err);
    cb_lookout_free(&c.lookout);
    cb_error ignored;
    if (job->comm && job->comm->is_broken) // this rank is well, and has the last whole step
        cb_saving_save(&c.saving, &ignored);
    if (status != CB_OK && job->checkpoints.newest[0])
        cb_error_set(err, "%s The checkpoint %s is kept.", err->message, job->checkpoints.newest);
    return status;
}
