// The process's one team of threads, and the one parallel-for that gives it work.
#ifndef CB_BASE_THREAD_POOL_H
#define CB_BASE_THREAD_POOL_H

#include <stddef.h>

#include "core/base/error.h"
#include "core/base/profiler.h"

enum { CB_MAX_THREADS = 1024 };

typedef struct {
    int threads;
    // Called once on each thread before any work, to pin it. May be NULL.
    void (*place)(void *context, int thread);
    void *context;
} cb_thread_pool;

// Runs `body` on the calling thread, as thread 0, while the others stand by for its
// parallel-fors. Subnormal floats are flushed to zero in every thread of the team.
cb_status cb_pool_run(const cb_thread_pool *team, cb_status (*body)(void *context), void *context);

// The size of the running team, which OpenMP may have made smaller than asked; 1 outside a team.
int cb_pool_threads(void);

// CPU seconds that all threads together have spent inside tasks. Waiting does not count.
double cb_pool_busy_seconds(void);

// Those of one thread, while a ledger was being kept.
double cb_pool_profiled_seconds(int thread);

// Any thread may take any task, so a result must not depend on `thread`, which only selects
// scratch memory.
typedef void cb_work_function(void *context, size_t task, int thread);

// Runs tasks 0 .. count - 1, handed out in order, and returns when all are done. Call it from the
// team's body, never from a task. Outside a team the caller runs them all.
void cb_parallel_for(size_t count, cb_work_function *run, void *context);
// The same, for work that has an account of its own.
void cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context);

// The name of the work that is running, or NULL. A signal handler may ask.
const char *cb_pool_operation(void);

// Enters every parallel-for in the ledger, until this is called with another or with NULL.
void cb_pool_set_profiler(cb_profiler *profiler);

#endif
