// A pool of threads, and the parallel-for that gives it work. Each thread may lead a pool of its
// own; the functions here are about the pool that the calling thread is in.
#ifndef CB_BASE_THREAD_POOL_H
#define CB_BASE_THREAD_POOL_H

#include <stddef.h>

#include "core/base/error.h"
#include "core/base/profiler.h"

enum { CB_MAX_THREADS = 1024 };

typedef struct {
    int threads;
    // Called on each thread before any work and after it, to pin and to unpin it. May be NULL.
    void (*place)(void *context, int thread);
    void (*release)(void *context);
    void *context;
} cb_thread_pool;

// Runs `body` on the calling thread, as thread 0, while the others wait for its parallel-fors. All
// flush subnormal floats to zero, and share its locale and its memory account.
cb_status cb_pool_run(const cb_thread_pool *spec, cb_status (*body)(void *context), void *context);

// The pool's size, which OpenMP may have made smaller than asked; 1 outside a pool.
int cb_pool_threads(void);
// CPU seconds that all its threads have spent in work items. Waiting does not count.
double cb_pool_busy_seconds(void);
// Those of one thread, while there was a profiler.
double cb_pool_profiled_seconds(int thread);

// Any thread may take any item, so a result must not depend on `thread`, which only selects
// scratch memory.
typedef void cb_work_function(void *context, size_t item, int thread);

// Runs items 0 .. count - 1, handed out in order, and returns when all are done. Call it from the
// pool's body, never from an item. Outside a pool the caller runs them all.
void cb_parallel_for(size_t count, cb_work_function *run, void *context);
// The same, under a name of its own in the profiler.
void cb_parallel_work(cb_work work, size_t count, cb_work_function *run, void *context);

// Records the pool's parallel-fors in the profiler, until this is called with another or with NULL.
void cb_pool_set_profiler(cb_profiler *profiler);

// Where the calling thread keeps the name of its running parallel-for, or NULL. Other threads and
// signal handlers may read it for as long as this thread lives.
const char *const _Atomic *cb_pool_operation(void);

#endif
