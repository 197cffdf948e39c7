// What every rank but the first does. It runs the same loop, and prints and writes nothing. It
// reads nothing of the run's folder either, so machines need not share a disk.
#include <stdlib.h>

#include "cli/terminal/signals.h"
#include "lib/train/job.h"
#include "core/base/memory.h"

typedef struct {
    cb_data_part part; // CB_PARTS for none
    int has_new_weights;
} order;

void cb_traffic_add(cb_traffic *traffic, const cb_step *step) {
    traffic->steps++;
    traffic->seconds += step->seconds;
    traffic->waiting_seconds += step->update.waiting_seconds;
    traffic->summed_bytes += step->update.summed_bytes;
}

cb_status cb_job_announce(const cb_job *job, bool *will_train, cb_error *err) {
    return cb_broadcast(job->comm, will_train, sizeof *will_train, err);
}

cb_status cb_job_align(cb_job *job, cb_error *err) {
    if (!job->comm)
        return CB_OK;
    cb_model *model = &job->model;
    int budget = model->spec.token_budget;
    CB_TRY(cb_broadcast(job->comm, &budget, sizeof budget, err));
    CB_TRY(cb_broadcast(job->comm, &job->state, sizeof job->state, err));
    if (!cb_leads(job->comm)) {
        CB_TRY(cb_job_plan_model(job, budget, err));
        CB_TRY(cb_model_allocate(model, err));
    }
    CB_TRY(cb_broadcast_slot(model, job->comm, CB_VALUE, err));
    for (cb_slot slot = CB_MOMENT_1; job->state.progress.steps > 0 && slot < CB_SLOTS; slot++)
        CB_TRY(cb_broadcast_slot(model, job->comm, slot, err));
    return model->backend->join(model->backend, job->comm, err);
}

static cb_status pass_order(cb_job *job, order *o, cb_error *err) {
    CB_TRY(cb_broadcast(job->comm, o, sizeof *o, err));
    return o->has_new_weights ? cb_broadcast_slot(&job->model, job->comm, CB_VALUE, err) : CB_OK;
}

cb_status cb_job_order_scoring(cb_job *job, cb_data_part part, bool has_new_weights,
                               cb_error *err) {
    return pass_order(job, &(order){part, has_new_weights}, err);
}

// The slowest rank is the one that the others wait for, so it waits least.
static cb_status gather_traffic(cb_comm *comm, cb_outcome *outcome, cb_error *err) {
    cb_traffic *own = &outcome->traffic, *all;
    CB_TRY(CB_NEW(all, comm->size, err));
    const cb_status status = comm->gather(comm, own, sizeof *own, all, err);
    own->waiting_seconds = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        own->waiting_seconds += all[rank].waiting_seconds / comm->size;
        if (all[rank].waiting_seconds < all[outcome->slowest_rank].waiting_seconds)
            outcome->slowest_rank = rank;
    }
    free(all);
    return status;
}

cb_status cb_job_dismiss(cb_job *job, cb_outcome *outcome, cb_error *err) {
    CB_TRY(cb_job_order_scoring(job, CB_PARTS, false, err));
    return job->comm ? gather_traffic(job->comm, outcome, err) : CB_OK;
}

static bool should_stop(void *context) {
    (void)context;
    return cb_stop_signal();
}

static cb_status after_step(void *context, const cb_step *step, cb_error *err) {
    (void)err;
    cb_traffic_add(context, step);
    return CB_OK;
}

static cb_status score_as_ordered(cb_job *job, const cb_watcher *watcher, cb_error *err) {
    for (;;) {
        order o = {0};
        CB_TRY(pass_order(job, &o, err));
        if (o.part == CB_PARTS)
            return CB_OK;
        cb_tally tally;
        cb_metrics scores;
        const cb_status status = cb_evaluate(&job->model, job->sources[o.part], job->scoring,
                                             watcher, &tally, &scores, err);
        cb_tally_free(&tally);
        CB_TRY(status);
    }
}

cb_status cb_job_follow(cb_job *job, cb_error *err) {
    bool will_train = false;
    CB_TRY(cb_job_announce(job, &will_train, err));
    if (!will_train)
        return CB_OK;
    cb_catch_stop_signals();
    cb_outcome outcome = {0};
    cb_training training = cb_job_training(job);
    training.ledger = &(cb_ledger){0};
    training.watcher.hooks = (cb_hooks){&outcome.traffic, .should_stop = should_stop};
    training.after_step = after_step;
    CB_TRY(cb_job_align(job, err));
    CB_TRY(cb_train(&training, &job->state.progress, &outcome.ending, err));
    CB_TRY(score_as_ordered(job, &training.watcher, err));
    return gather_traffic(job->comm, &outcome, err);
}
