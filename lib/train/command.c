// corebert train and corebert pretrain
#include <signal.h>

#include "cli/terminal/format.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/io/json.h"
#include "lib/command.h"
#include "lib/train/job.h"

// The pieces of a step decide how its sums are rounded, so a resumed run keeps their size, unless
// it has moved to a device for which that is far too small or too large.
static cb_status find_checkpoint(cb_job *job, cb_error *err) {
    CB_TRY(cb_checkpoints_open(&job->checkpoints, job->output, &job->state, err));
    if (!job->checkpoints.newest[0]) {
        if (job->folder.was_started)
            cb_log(CB_NOTE, "This run is not complete, and starts again: it has no checkpoint.");
        return CB_OK;
    }
    cb_log(CB_NOTE, "Resuming from the checkpoint of step %s.",
           cb_format_count(job->state.progress.steps).text);
    if (job->state.is_from_gpu == (job->session.device.module != NULL))
        return cb_job_plan_model(job, (int)job->state.token_budget, err);
    cb_log(CB_NOTE, "It is from another kind of device, which changes the result by rounding.");
    return CB_OK;
}

// Leaves no summary in the folder if there is training to do.
static cb_status open_folder(cb_job *job, cb_error *err) {
    const cb_run_folder *folder = &job->folder;
    CB_TRY(cb_job_open_folder(job, NULL, err));
    if (job->settings.dry_run)
        return cb_job_brief(job, err);
    if (!folder->summary) {
        CB_TRY(find_checkpoint(job, err));
        return cb_job_brief(job, err);
    }
    cb_log(CB_NOTE, "This run has already finished.");
    if (folder->lacks_files)
        CB_TRY(cb_job_describe_model(job, job->output, err));
    return job->settings.examples ? cb_job_write_report(job, NULL, err)
                                  : cb_job_remove_examples(job, err);
}

cb_status cb_job_carry_out(cb_job *job, cb_error *err) {
    CB_TRY(cb_job_compare_ranks(job, err));
    if (!cb_leads(job->comm))
        return cb_job_follow(job, err);
    CB_TRY(open_folder(job, err));
    bool will_train = !job->settings.dry_run && !job->folder.summary;
    CB_TRY(cb_job_announce(job, &will_train, err));
    return will_train ? cb_job_train(job, &job->folder.summary, err) : CB_OK;
}

static cb_status read_inputs(void *context) {
    cb_job *job = context;
    CB_TRY(cb_job_read_inputs(job, job->err));
    return cb_job_identify(job, NULL, job->err);
}

static cb_status train(void *context) {
    cb_job *job = context;
    cb_error *err = job->err;
    CB_TRY(cb_job_read_with_defaults(job, read_inputs, job, err));
    CB_TRY(cb_job_carry_out(job, err));
    json_t *summary = job->folder.summary;
    if (job->settings.dry_run || !cb_leads(job->comm))
        return CB_OK;
    CB_TRY(cb_job_print_summary(job, summary, err));
    if (!cb_summary_is_finished(summary))
        return CB_STOPPED;
    if (json_is_false(json_object_get(summary, "target_reached")))
        return CB_FAIL(err, CB_FAILED,
                       "the run ended short of --target-accuracy %g. Train for longer, and check "
                       "the data with `corebert audit`.",
                       job->settings.recipe.target_accuracy);
    return CB_OK;
}

void cb_job_free(cb_job *job) {
    cb_checkpoints_close(&job->checkpoints);
    cb_run_folder_close(&job->folder);
    cb_job_free_inputs(job);
    cb_config_file_free(&job->config);
    json_decref(job->details);
}

static cb_status run(const cb_job_kind *kind, cb_given given, cb_error *err) {
    cb_job job = {.kind = kind, .err = err, .started_at = cb_wall_seconds()};
    signal(SIGPIPE, SIG_IGN); // a reader that has gone is no reason to lose the run
    cb_status status = cb_job_join(&job, cb_job_take_settings(&job, kind->usage, given, err), err);
    if (status == CB_OK)
        status = cb_session_run(&job.session, train, &job, err);
    status = cb_job_leave(&job, status, err);
    cb_job_free(&job);
    return status;
}

static cb_status fine_tune(cb_given given, cb_error *err) {
    return run(&CB_FINE_TUNING, given, err);
}

static cb_status pretrain(cb_given given, cb_error *err) {
    return run(&CB_PRETRAINING, given, err);
}

const cb_command CB_TRAIN = {
    {"train", "(--data FILE | --train FILE | --task-name NAME) [flags]",
     "Fine-tune a model, score it, and write a run folder.",
     "corebert train --data reviews.csv\n"
     "corebert train --train reviews.csv --dev held-out.csv --output runs/reviews\n"
     "corebert train --task-name SST --epochs 4 --batch-size 16 --lr 2e-5",
     .groups = CB_TRAIN_GROUPS},
    fine_tune,
};

const cb_command CB_PRETRAIN = {
    {"pretrain", "--data DIR [--model M] [flags]",
     "Pre-train a model on shards, or train one further.",
     "corebert pretrain --data shards --model scratch:mini --max-steps 20000 --output runs/mini\n"
     "corebert pretrain --data shards --model google-bert/bert-base-uncased --epochs 1",
     .groups = CB_PRETRAIN_GROUPS},
    pretrain,
};
