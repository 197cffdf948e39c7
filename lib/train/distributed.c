// What every rank but the first does. It runs the same loop, and prints and writes nothing. It
// reads nothing of the run's folder either, so machines need not share a disk.
#include <stdlib.h>

#include "core/base/memory.h"
#include "lib/context.h"
#include "lib/train/job.h"

typedef struct {
    cb_split part; // CB_SPLITS for none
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
    CB_TRY(cb_broadcast_params(model, job->comm, CB_VALUE, err));
    for (cb_param_buffer slot = CB_MOMENT_1;
         job->state.progress.steps > 0 && slot < CB_PARAM_BUFFERS; slot++)
        CB_TRY(cb_broadcast_params(model, job->comm, slot, err));
    return model->backend->join(model->backend, job->comm, err);
}

static cb_status pass_order(cb_job *job, order *o, cb_error *err) {
    CB_TRY(cb_broadcast(job->comm, o, sizeof *o, err));
    return o->has_new_weights ? cb_broadcast_params(&job->model, job->comm, CB_VALUE, err) : CB_OK;
}

cb_status cb_job_order_scoring(cb_job *job, cb_split part, bool has_new_weights, cb_error *err) {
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
    CB_TRY(cb_job_order_scoring(job, CB_SPLITS, false, err));
    return job->comm ? gather_traffic(job->comm, outcome, err) : CB_OK;
}

static bool should_stop(void *context) {
    (void)context;
    return cb_cancel_reason();
}

static cb_status after_step(void *context, const cb_step *step, cb_error *err) {
    (void)err;
    cb_traffic_add(context, step);
    return CB_OK;
}

static cb_status score_as_ordered(cb_job *job, const cb_callbacks *callbacks, cb_error *err) {
    for (;;) {
        order o = {0};
        CB_TRY(pass_order(job, &o, err));
        if (o.part == CB_SPLITS)
            return CB_OK;
        cb_accumulator accumulator;
        cb_metrics scores;
        const cb_status status = cb_evaluate(&job->model, job->sources[o.part], job->scoring,
                                             callbacks, &accumulator, &scores, err);
        cb_accumulator_free(&accumulator);
        CB_TRY(status);
    }
}

cb_status cb_job_follow(cb_job *job, cb_error *err) {
    bool will_train = false;
    CB_TRY(cb_job_announce(job, &will_train, err));
    if (!will_train)
        return CB_OK;
    cb_save_when_cancelled();
    cb_outcome outcome = {0};
    cb_training training = cb_job_training(job);
    training.profiler = &(cb_profiler){0};
    training.callbacks.hooks = (cb_hooks){&outcome.traffic, .should_stop = should_stop};
    training.after_step = after_step;
    CB_TRY(cb_job_align(job, err));
    CB_TRY(cb_train(&training, &job->state.progress, &outcome.ending, err));
    CB_TRY(score_as_ordered(job, &training.callbacks, err));
    return gather_traffic(job->comm, &outcome, err);
}
