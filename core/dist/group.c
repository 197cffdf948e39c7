// The MPI module as its caller sees it: errands are posted to the courier, and waited for.
#include "config.h"

#include "core/dist/group.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/arithmetic.h"
#include "core/dist/module.h"

// A rank that has failed waits only this long to be heard, and then speaks for itself.
static const double FAILED_PATIENCE = 60;
enum { TICKS_A_SECOND = 10 };

static group *group_of(cb_comm *comm) {
    return (group *)comm;
}

static void *run_errands(void *context) {
    group *g = context;
    for (bool is_over = false; !is_over;) {
        pthread_mutex_lock(&g->lock);
        while (g->done == g->posted)
            pthread_cond_wait(&g->changed, &g->lock);
        const errand e = g->errands[g->done % MOST_ERRANDS];
        pthread_mutex_unlock(&g->lock);
        e.run(g, &e);
        is_over = e.run == errand_end;
        pthread_mutex_lock(&g->lock);
        g->done++;
        pthread_cond_broadcast(&g->changed);
        pthread_mutex_unlock(&g->lock);
    }
    return NULL;
}

static void give_up(group *g, double seconds) {
    const int rank = g->awaited;
    char who[128] = "a rank, or the network,";
    if (!atomic_compare_exchange_strong(&g->where, &(whereabouts){IN_MPI}, GIVEN_UP))
        return;
    if (rank != NOBODY)
        snprintf(who, sizeof who, "rank %d, on %s,", rank, g->hosts[rank].name);
    g->is_cut_off = true;
    g->heard = (news){.status = CB_FAILED};
    SAY(&g->heard.error,
        "%s has not answered for %g s. Check its machine, and run the command again; if it is only "
        "slow, raise --rank-timeout.",
        who, seconds);
}

// Whether the tick passed with no word from the courier.
static bool sleep_a_tick(group *g) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const long nanoseconds = until.tv_nsec + 1000000000 / TICKS_A_SECOND;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_cond_timedwait(&g->changed, &g->lock, &until) == ETIMEDOUT;
}

// Rank 0 knows who is missing, so the others give it time to save and to say so.
static double patience_of(const group *g) {
    const double usual = g->comm.rank == 0 ? g->comm.patience : 2 * g->comm.patience + 5;
    return g->own.status == CB_OK ? usual : CB_MIN(usual, FAILED_PATIENCE);
}

// Until at most so many errands are left. It counts ticks, as a suspended job has not waited.
static void await(group *g, size_t left) {
    pthread_mutex_lock(&g->lock);
    for (size_t ticks = 0, trips = g->trips; g->posted - g->done > left && g->where != GIVEN_UP;) {
        ticks += sleep_a_tick(g);
        if (trips != g->trips)
            ticks = 0, trips = g->trips;
        if ((double)ticks >= patience_of(g) * TICKS_A_SECOND)
            give_up(g, patience_of(g));
    }
    pthread_mutex_unlock(&g->lock);
}

static void post(group *g, errand e) {
    await(g, MOST_ERRANDS - 1);
    if (g->where == GIVEN_UP)
        return;
    pthread_mutex_lock(&g->lock);
    g->errands[g->posted++ % MOST_ERRANDS] = e;
    pthread_cond_broadcast(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

static cb_status report(group *g, cb_error *err) {
    const news *n = &g->heard;
    g->comm.is_broken = n->status != CB_OK;
    g->comm.has_lost_touch = g->is_cut_off;
    if (n->status == CB_OK)
        return CB_OK;
    char others[64] = "";
    if (n->failures > 1)
        snprintf(others, sizeof others, ", and %d more", n->failures - 1);
    if (n->rank == 0)
        *err = n->error;
    else
        SAY(err, "rank %d, on %s%s: %.1800s", n->rank, g->hosts[n->rank].name, others,
            n->error.message);
    return n->status;
}

static cb_status carry_out(group *g, errand e, cb_error *err) {
    post(g, e);
    await(g, 0);
    return report(g, err);
}

static void start_all_reduce(cb_comm *comm, cb_span span) {
    post(group_of(comm), (errand){errand_sum, .span = span});
}

static cb_status finish_all_reduces(cb_comm *comm, cb_error *err) {
    return carry_out(group_of(comm), (errand){.run = errand_flush}, err);
}

static cb_status add(cb_comm *comm, double *values, int count, cb_error *err) {
    group *g = group_of(comm);
    const size_t bytes = count * sizeof *values;
    memcpy(&g->bucket, values, bytes);
    CB_TRY(carry_out(g, (errand){errand_add, .bytes = bytes}, err));
    memcpy(values, &g->bucket, bytes);
    return CB_OK;
}

static cb_status gather(cb_comm *comm, const void *own, size_t bytes, void *all, cb_error *err) {
    group *g = group_of(comm);
    if (bytes * comm->size > BUCKET_BYTES) {
        SAY(err, "%d ranks are more than corebert can gather. Start fewer.", comm->size);
        return CB_BAD_INPUT;
    }
    memcpy(g->bucket.bytes + bytes * comm->rank, own, bytes);
    CB_TRY(carry_out(g, (errand){errand_gather, .bytes = bytes}, err));
    memcpy(all, &g->bucket, bytes * comm->size);
    return CB_OK;
}

static cb_status broadcast(cb_comm *comm, void *data, size_t bytes, cb_error *err) {
    group *g = group_of(comm);
    for (size_t done = 0, part; done < bytes; done += part) {
        part = CB_MIN(bytes - done, BUCKET_BYTES);
        if (comm->rank == 0)
            memcpy(&g->bucket, (char *)data + done, part);
        CB_TRY(carry_out(g, (errand){errand_broadcast, .bytes = part}, err));
        if (comm->rank > 0)
            memcpy((char *)data + done, &g->bucket, part);
    }
    return CB_OK;
}

static cb_status settle(cb_comm *comm, cb_status own, cb_error *err) {
    group *g = group_of(comm);
    const bool has_failed = own != CB_OK && own != CB_STOPPED;
    if (comm->is_broken)
        return has_failed ? own : report(g, err);
    await(g, 0);
    if (has_failed)
        g->own = (news){own, comm->rank, 1, *err};
    cb_error heard;
    const cb_status all = carry_out(g, (errand){.run = errand_meet}, &heard);
    if (all == CB_OK || (has_failed && g->is_cut_off))
        return own;
    *err = heard;
    return all;
}

// A courier that was given up keeps the group, until the process ends.
static cb_status leave(cb_comm *comm, cb_error *err) {
    group *g = group_of(comm);
    if (g->where == GIVEN_UP)
        return CB_OK;
    g->own = (news){.status = CB_OK};
    post(g, (errand){.run = errand_end});
    await(g, 0);
    if (g->where == GIVEN_UP)
        return report(g, err);
    pthread_join(g->courier, NULL);
    free(g->hosts);
    free(g);
    return CB_OK;
}

static int start_courier(group *g) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&g->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&g->lock, NULL);
    return pthread_create(&g->courier, NULL, run_errands, g);
}

static cb_status join(double patience, cb_comm **comm, cb_error *err) {
    group *g = calloc(1, sizeof *g);
    if (!g || start_courier(g) != 0) {
        free(g);
        SAY(err, "out of memory. Close other programs.");
        return CB_FAILED;
    }
    g->awaited = NOBODY;
    g->comm = (cb_comm){.patience = patience,
                        .start_all_reduce = start_all_reduce,
                        .finish_all_reduces = finish_all_reduces,
                        .add = add,
                        .gather = gather,
                        .broadcast = broadcast,
                        .settle = settle,
                        .leave = leave};
    *comm = &g->comm;
    return carry_out(g, (errand){.run = errand_start}, err);
}

__attribute__((visibility("default")))
const cb_mpi_module CB_MPI_MODULE = {PACKAGE_VERSION, sizeof(cb_comm), join};
