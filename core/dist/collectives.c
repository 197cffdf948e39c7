// What the courier does. Every exchange starts with a meeting at rank 0. That spreads the news of a
// failure, shows who is missing, and lets the early ranks sleep, where MPI would spin.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/dist/group.h"

static bool set_out(group *g) {
    g->where = IN_MPI;
    return !g->is_cut_off;
}

static bool come_home(group *g, int code) {
    whereabouts expected = IN_MPI;
    if (!atomic_compare_exchange_strong(&g->where, &expected, AT_HOME))
        for (;;)
            pause();
    g->trips++;
    if (code == MPI_SUCCESS)
        return !g->is_cut_off;
    char cause[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, cause, &(int){0});
    g->is_cut_off = true;
    g->heard = (news){.status = CB_FAILED};
    SAY(&g->heard.error,
        "rank %d has lost the others: %.500s. Check the machines and their network, and run the "
        "command again.",
        g->comm.rank, cause);
    return false;
}

// Makes the call, and says whether it worked.
#define TRIP(g, call) come_home((g), set_out(g) ? (call) : MPI_SUCCESS)

// Naps grow with the wait, so that they add a small share to it.
static int receive(group *g, int from, news *n) {
    enum { QUICK_TRIES = 20, LONGEST_NAP = 2000000 }; // nanoseconds
    int code, has_come = 0;
    g->awaited = from;
    for (long tries = 0, nap = 10000; (code = MPI_Iprobe(from, 0, MPI_COMM_WORLD, &has_come,
                                                         MPI_STATUS_IGNORE)) == MPI_SUCCESS &&
                                      !has_come;
         tries++) {
        if (tries < QUICK_TRIES)
            continue;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        nap = CB_MIN(nap + nap / 8, LONGEST_NAP);
    }
    g->awaited = NOBODY;
    return code != MPI_SUCCESS
               ? code
               : MPI_Recv(n, sizeof *n, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int tell(int to, const news *n) {
    const size_t bytes = offsetof(news, error) + strlen(n->error.message) + 1;
    return MPI_Send(n, (int)bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

static bool hold_meeting(group *g, news *all) {
    *all = g->own;
    if (g->comm.rank > 0)
        return TRIP(g, tell(0, all)) && TRIP(g, receive(g, 0, all));
    for (int rank = 1; rank < g->comm.size; rank++) {
        news n = {0};
        if (!TRIP(g, receive(g, rank, &n)))
            return false;
        n.failures += all->failures;
        if (all->status == CB_OK)
            *all = n;
        all->failures = n.failures;
    }
    for (int rank = 1; rank < g->comm.size; rank++)
        if (!TRIP(g, tell(rank, all)))
            return false;
    return true;
}

// Whether all are there, and well.
static bool meet(group *g) {
    news all;
    if (g->heard.status == CB_OK && hold_meeting(g, &all))
        g->heard = all;
    return g->heard.status == CB_OK;
}

static bool reduce(group *g, size_t count, MPI_Datatype type, MPI_Op operation) {
    return meet(g) && TRIP(g, MPI_Allreduce(MPI_IN_PLACE, &g->bucket, (int)count, type, operation,
                                            MPI_COMM_WORLD));
}

void errand_flush(group *g, const errand *e) {
    (void)e;
    const float *sums = g->bucket.floats;
    if (g->filled > 0 && reduce(g, g->filled, MPI_FLOAT, MPI_SUM))
        for (size_t i = 0; i < g->run_count; sums += g->runs[i++].count)
            memcpy(g->runs[i].values, sums, g->runs[i].count * sizeof *sums);
    g->filled = g->run_count = 0;
}

static void pour(group *g, float *values, size_t count) {
    for (size_t part; count > 0; values += part, count -= part) {
        part = CB_MIN(count, BUCKET_FLOATS - g->filled);
        memcpy(g->bucket.floats + g->filled, values, part * sizeof *values);
        g->runs[g->run_count].values = values;
        g->runs[g->run_count++].count = part;
        g->filled += part;
        if (g->filled == BUCKET_FLOATS || g->run_count == MOST_RUNS)
            errand_flush(g, NULL);
    }
}

static void raise_levels(group *g, uint8_t *levels, size_t count) {
    errand_flush(g, NULL);
    for (size_t part; count > 0; levels += part, count -= part) {
        part = CB_MIN(count, BUCKET_BYTES);
        memcpy(g->bucket.bytes, levels, part);
        if (reduce(g, part, MPI_UINT8_T, MPI_MAX))
            memcpy(levels, g->bucket.bytes, part);
    }
}

void errand_sum(group *g, const errand *e) {
    const cb_span s = e->span;
    if (!s.levels) {
        pour(g, s.values, s.rows * s.columns);
        return;
    }
    raise_levels(g, s.levels, s.rows);
    for (size_t row = 0; row < s.rows; row++)
        if (s.levels[row] == s.level)
            pour(g, s.values + row * s.columns, s.columns);
}

void errand_add(group *g, const errand *e) {
    reduce(g, e->bytes / sizeof(double), MPI_DOUBLE, MPI_SUM);
}

static int gather_in_place(void *all, size_t bytes) {
    return MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, (int)bytes, MPI_BYTE,
                         MPI_COMM_WORLD);
}

void errand_gather(group *g, const errand *e) {
    if (meet(g))
        TRIP(g, gather_in_place(&g->bucket, e->bytes));
}

void errand_broadcast(group *g, const errand *e) {
    if (meet(g))
        TRIP(g, MPI_Bcast(&g->bucket, (int)e->bytes, MPI_BYTE, 0, MPI_COMM_WORLD));
}

void errand_meet(group *g, const errand *e) {
    (void)e;
    meet(g);
}

static int start_mpi(int *rank, int *size) {
    const int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    if (code != MPI_SUCCESS)
        return code;
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
    return MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

void errand_start(group *g, const errand *e) {
    cb_comm *comm = &g->comm;
    int own_rank = 0, size = 1;
    (void)e;
    if (!TRIP(g, start_mpi(&own_rank, &size)))
        return;
    pthread_mutex_lock(&g->lock);
    comm->rank = own_rank, comm->size = size;
    pthread_mutex_unlock(&g->lock);
    comm->hosts = g->hosts = calloc(comm->size, sizeof *g->hosts);
    if (!g->hosts) {
        TRIP(g, MPI_ERR_NO_MEM);
        return;
    }
    char *own = g->hosts[comm->rank].name;
    gethostname(own, sizeof g->hosts->name - 1);
    if (!TRIP(g, gather_in_place(g->hosts, sizeof *g->hosts)))
        return;
    for (int rank = 0; rank < comm->size; rank++) {
        const bool is_here = strcmp(g->hosts[rank].name, own) == 0;
        comm->local_rank += is_here && rank < comm->rank;
        comm->local_size += is_here;
    }
}

// A launcher ends all ranks when one fails, so none leaves before rank 0 has saved and spoken.
void errand_end(group *g, const errand *e) {
    news ignored;
    (void)e;
    if (hold_meeting(g, &ignored))
        TRIP(g, MPI_Finalize());
}
