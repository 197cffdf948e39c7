#include "lib/train/saving.h"

#include "cli/terminal/crash.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "lib/context.h"

static const double INTERVAL_SECONDS = 10 * 60;
// An evaluation is saved only while saving takes this share of the time, and a second more.
static const double MOST_SHARE = 0.015, FREE_SECONDS = 1;

static void note_for_crash(const cb_saving *s) {
    cb_crash_note_training(s->job->state.progress.steps + 1,
                           s->job->checkpoints.newest[0] ? s->saved.steps : -1);
}

static void note_saved(cb_saving *s) {
    s->saved = s->job->state.progress;
    s->saved_at = cb_wall_seconds();
    note_for_crash(s);
}

cb_status cb_saving_start(cb_saving *s, cb_job *job, cb_error *err) {
    CB_TRY(job->checkpoints.newest[0]
               ? cb_checkpoints_load(&job->checkpoints, &job->model, &job->state, err)
               : cb_weights_load(&job->model, job->weights, err));
    *s = (cb_saving){.job = job, .first_step = job->state.progress.steps};
    note_saved(s);
    return cb_run_folder_cut_log(&job->folder, job->state.log_bytes, err);
}

cb_status cb_saving_save(cb_saving *s, cb_error *err) {
    cb_job *job = s->job;
    const cb_progress *now = &job->state.progress;
    if (now->steps == s->saved.steps && now->evaluations_due == s->saved.evaluations_due)
        return CB_OK;
    const double start = cb_wall_seconds();
    cb_log_progress("saving", 0, "%s", "");
    job->state.token_budget = job->model.spec.token_budget;
    job->state.is_from_gpu = job->session.device.module != NULL;
    CB_TRY(cb_run_folder_sync_log(&job->folder, &job->state.log_bytes, err));
    CB_TRY(cb_checkpoints_save(&job->checkpoints, &job->model, &job->state, err));
    note_saved(s);
    s->last_seconds = s->saved_at - start;
    s->all_seconds += s->last_seconds;
    return CB_OK;
}

static bool is_due(const cb_saving *s, bool was_evaluated) {
    const int64_t interval = s->job->settings.save_interval;
    const double now = cb_wall_seconds();
    if (interval > 0 && s->job->state.progress.steps % interval == 0)
        return true;
    const bool is_cheap =
        s->all_seconds + s->last_seconds < FREE_SECONDS + MOST_SHARE * (now - s->job->started_at);
    return (was_evaluated && is_cheap) || (interval == 0 && now - s->saved_at >= INTERVAL_SECONDS);
}

cb_status cb_saving_consider(cb_saving *s, bool was_evaluated, cb_error *err) {
    s->has_advanced = s->job->state.progress.steps > 0;
    if (is_due(s, was_evaluated))
        CB_TRY(cb_saving_save(s, err));
    note_for_crash(s);
    return CB_OK;
}

bool cb_saving_should_stop(const cb_saving *s) {
    const cb_train_settings *settings = &s->job->settings;
    const cb_progress *p = &s->job->state.progress;
    const bool is_out_of_steps = settings->stop_after > 0 && !p->evaluations_due &&
                                 !s->has_no_more_steps &&
                                 p->steps - s->first_step >= settings->stop_after;
    const bool is_out_of_time =
        settings->max_minutes > 0 &&
        cb_wall_seconds() - s->job->started_at >= 60 * settings->max_minutes;
    const cb_job *job = s->job;
    const bool has_done_its_round =
        job->pause_after && p->steps > *job->pause_after && !p->evaluations_due &&
        !s->has_no_more_steps &&
        cb_is_time_to_evaluate(&settings->recipe, job->sources[CB_TRAIN_SPLIT].rows, p);
    return cb_cancel_reason() || has_done_its_round ||
           (s->has_advanced && (is_out_of_steps || is_out_of_time));
}
