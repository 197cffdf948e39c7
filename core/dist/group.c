// The MPI module as its caller sees it: collectives are queued for the communication thread.
#include "config.h"

#include "core/dist/group.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/arithmetic.h"
#include "core/dist/module.h"

// A rank that has failed waits only this long for the others, and then reports its own error.
static const double FAILED_TIMEOUT = 60;
enum { TICKS_A_SECOND = 10 };

static group *group_of(cb_comm *comm) {
    return (group *)comm;
}

static void *run_collectives(void *context) {
    group *g = context;
    for (bool is_over = false; !is_over;) {
        pthread_mutex_lock(&g->lock);
        while (g->done == g->posted)
            pthread_cond_wait(&g->changed, &g->lock);
        const collective c = g->queue[g->done % QUEUE_SIZE];
        pthread_mutex_unlock(&g->lock);
        c.run(g, &c);
        is_over = c.run == run_finalize;
        pthread_mutex_lock(&g->lock);
        g->done++;
        pthread_cond_broadcast(&g->changed);
        pthread_mutex_unlock(&g->lock);
    }
    return NULL;
}

static void time_out(group *g, double seconds) {
    const int rank = g->awaited;
    char who[128] = "a rank, or the network,";
    if (!atomic_compare_exchange_strong(&g->state, &(thread_state){IN_MPI}, TIMED_OUT))
        return;
    if (rank != NO_RANK)
        snprintf(who, sizeof who, "rank %d, on %s,", rank, g->hosts[rank].name);
    g->is_disconnected = true;
    g->all = (status_message){.status = CB_FAILED};
    SET_ERROR(
        &g->all.error,
        "%s has not answered for %g s. Check its machine, and run the command again; if it is only "
        "slow, raise --rank-timeout.",
        who, seconds);
}

// Whether the tick passed with no collective done.
static bool sleep_a_tick(group *g) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const long nanoseconds = until.tv_nsec + 1000000000 / TICKS_A_SECOND;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_cond_timedwait(&g->changed, &g->lock, &until) == ETIMEDOUT;
}

// Rank 0 knows who is missing, so the others give it time to save and to say so.
static double timeout_of(const group *g) {
    const double usual = g->comm.rank == 0 ? g->comm.timeout : 2 * g->comm.timeout + 5;
    return g->own.status == CB_OK ? usual : CB_MIN(usual, FAILED_TIMEOUT);
}

// Until at most so many collectives are left. It counts ticks, as a suspended job has not waited.
static void await(group *g, size_t left) {
    pthread_mutex_lock(&g->lock);
    for (size_t ticks = 0, calls = g->calls; g->posted - g->done > left && g->state != TIMED_OUT;) {
        ticks += sleep_a_tick(g);
        if (calls != g->calls)
            ticks = 0, calls = g->calls;
        if ((double)ticks >= timeout_of(g) * TICKS_A_SECOND)
            time_out(g, timeout_of(g));
    }
    pthread_mutex_unlock(&g->lock);
}

static void post(group *g, collective c) {
    await(g, QUEUE_SIZE - 1);
    if (g->state == TIMED_OUT)
        return;
    pthread_mutex_lock(&g->lock);
    g->queue[g->posted++ % QUEUE_SIZE] = c;
    pthread_cond_broadcast(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

static cb_status group_status(group *g, cb_error *err) {
    const status_message *n = &g->all;
    g->comm.is_broken = n->status != CB_OK;
    g->comm.is_disconnected = g->is_disconnected;
    if (n->status == CB_OK)
        return CB_OK;
    char others[64] = "";
    if (n->failures > 1)
        snprintf(others, sizeof others, ", and %d more", n->failures - 1);
    if (n->rank == 0)
        *err = n->error;
    else
        SET_ERROR(err, "rank %d, on %s%s: %.1800s", n->rank, g->hosts[n->rank].name, others,
                  n->error.message);
    return n->status;
}

static cb_status post_and_wait(group *g, collective c, cb_error *err) {
    post(g, c);
    await(g, 0);
    return group_status(g, err);
}

static void start_all_reduce(cb_comm *comm, cb_reduce_rows span) {
    post(group_of(comm), (collective){run_all_reduce, .span = span});
}

static cb_status finish_all_reduces(cb_comm *comm, cb_error *err) {
    return post_and_wait(group_of(comm), (collective){.run = flush_bucket}, err);
}

static cb_status add(cb_comm *comm, double *values, int count, cb_error *err) {
    group *g = group_of(comm);
    const size_t bytes = count * sizeof *values;
    memcpy(&g->bucket, values, bytes);
    CB_TRY(post_and_wait(g, (collective){run_add, .bytes = bytes}, err));
    memcpy(values, &g->bucket, bytes);
    return CB_OK;
}

static cb_status gather(cb_comm *comm, const void *own, size_t bytes, void *all, cb_error *err) {
    group *g = group_of(comm);
    if (bytes * comm->size > BUCKET_BYTES) {
        SET_ERROR(err, "%d ranks are more than corebert can gather. Start fewer.", comm->size);
        return CB_BAD_INPUT;
    }
    memcpy(g->bucket.bytes + bytes * comm->rank, own, bytes);
    CB_TRY(post_and_wait(g, (collective){run_gather, .bytes = bytes}, err));
    memcpy(all, &g->bucket, bytes * comm->size);
    return CB_OK;
}

static cb_status broadcast(cb_comm *comm, void *data, size_t bytes, cb_error *err) {
    group *g = group_of(comm);
    for (size_t done = 0, chunk; done < bytes; done += chunk) {
        chunk = CB_MIN(bytes - done, BUCKET_BYTES);
        if (comm->rank == 0)
            memcpy(&g->bucket, (char *)data + done, chunk);
        CB_TRY(post_and_wait(g, (collective){run_broadcast, .bytes = chunk}, err));
        if (comm->rank > 0)
            memcpy((char *)data + done, &g->bucket, chunk);
    }
    return CB_OK;
}

static cb_status sync_status(cb_comm *comm, cb_status own, cb_error *err) {
    group *g = group_of(comm);
    const bool has_failed = own != CB_OK && own != CB_STOPPED;
    if (comm->is_broken)
        return has_failed ? own : group_status(g, err);
    await(g, 0);
    if (has_failed)
        g->own = (status_message){own, comm->rank, 1, *err};
    cb_error theirs;
    const cb_status all = post_and_wait(g, (collective){.run = run_handshake}, &theirs);
    if (all == CB_OK || (has_failed && g->is_disconnected))
        return own;
    *err = theirs;
    return all;
}

// A launcher ends all ranks when one fails, so none may end before rank 0's host has shown the
// result or the error. They therefore meet, and finalize MPI, as their processes exit.
static void finalize(int exit_status, void *context) {
    group *g = context;
    (void)exit_status;
    if (getpid() != g->process)
        return;
    fflush(NULL);
    g->own = (status_message){.status = CB_OK};
    post(g, (collective){.run = run_finalize});
    await(g, 0);
}

// The group lasts as long as the process, as MPI does.
static void leave(cb_comm *comm) {
    on_exit(finalize, comm);
}

static int start_thread(group *g) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&g->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&g->lock, NULL);
    pthread_t thread;
    const int code = pthread_create(&thread, NULL, run_collectives, g);
    return code != 0 ? code : pthread_detach(thread);
}

static cb_status join(double timeout, cb_comm **comm, cb_error *err) {
    group *g = calloc(1, sizeof *g);
    if (!g || start_thread(g) != 0) {
        free(g);
        SET_ERROR(err, "out of memory. Close other programs.");
        return CB_FAILED;
    }
    g->awaited = NO_RANK;
    g->process = getpid();
    g->comm = (cb_comm){.timeout = timeout,
                        .start_all_reduce = start_all_reduce,
                        .finish_all_reduces = finish_all_reduces,
                        .add = add,
                        .gather = gather,
                        .broadcast = broadcast,
                        .sync_status = sync_status,
                        .leave = leave};
    *comm = &g->comm;
    return post_and_wait(g, (collective){.run = run_init}, err);
}

__attribute__((visibility("default")))
const cb_mpi_module CB_MPI_MODULE = {PACKAGE_VERSION, sizeof(cb_comm), join};
