// The inside of the MPI module. A courier thread makes every MPI call, so that sums go on behind
// the backward pass, and so that the caller can give up on a call that never returns.
#ifndef CB_DIST_GROUP_H
#define CB_DIST_GROUP_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/comm.h"

// MPI sees no memory but the bucket. It is small enough to stay in cache, and large enough for a
// network's full speed.
enum { BUCKET_BYTES = 8 << 20, BUCKET_FLOATS = BUCKET_BYTES / sizeof(float) };
enum { MOST_RUNS = 1 << 13, MOST_ERRANDS = 1 << 10, NOBODY = -1 };

typedef struct group group;

typedef struct errand {
    void (*run)(group *, const struct errand *);
    cb_span span;
    size_t bytes; // of the bucket
} errand;

// What a rank says at a meeting, and what it hears back.
typedef struct {
    cb_status status;
    int rank, failures; // the first that failed, and how many did
    cb_error error;
} news;

typedef enum { AT_HOME, IN_MPI, GIVEN_UP } whereabouts;

struct group {
    cb_comm comm;
    pthread_t courier;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    errand errands[MOST_ERRANDS]; // a ring
    size_t posted, done;

    // How the caller watches the courier, which never comes home once it is given up.
    _Atomic whereabouts where;
    atomic_size_t trips;
    atomic_int awaited; // a rank, or NOBODY

    // The rest is the courier's while it has errands.
    news own, heard;
    bool is_cut_off; // MPI itself has failed
    cb_host *hosts;
    struct {
        float *values;
        size_t count;
    } runs[MOST_RUNS]; // where the bucket's floats came from
    size_t run_count, filled;
    union {
        float floats[BUCKET_FLOATS];
        double doubles[BUCKET_BYTES / sizeof(double)];
        uint8_t bytes[BUCKET_BYTES];
    } bucket;
};

#define SAY(err, ...) snprintf((err)->message, sizeof(err)->message, __VA_ARGS__)

// errands.c
void errand_start(group *g, const errand *e);
void errand_sum(group *g, const errand *e);
void errand_flush(group *g, const errand *e);
void errand_add(group *g, const errand *e);
void errand_gather(group *g, const errand *e);
void errand_broadcast(group *g, const errand *e);
void errand_meet(group *g, const errand *e);
void errand_end(group *g, const errand *e);

#endif
