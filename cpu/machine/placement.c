// Starts the thread pool and puts its threads where the plan says.
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/base/thread_pool.h"
#include "cpu/machine/affinity.h"
#include "cpu/machine/plan.h"

typedef struct {
    const cb_machine *machine;
    cb_thread_plan *plan;   // for thread 0 alone
    int threads;            // as planned
    hwloc_bitmap_t restore; // the caller's mask, or NULL
    atomic_bool pinned;     // until any thread is refused
} placement;

// Binds the calling thread to machine->cpus[first .. first + count - 1].
static bool bind_to(const cb_machine *machine, int first, int count) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    bool bound = cpus && machine->topology && first + count <= machine->cpus_allowed;
    for (int i = first; bound && i < first + count; i++)
        bound = hwloc_bitmap_set(cpus, (unsigned)machine->cpus[i]) == 0;
    bound = bound && cb_affinity_set(machine->topology, cpus);
    hwloc_bitmap_free(cpus);
    return bound;
}

static void record_outcome(cb_thread_plan *plan, int threads, bool pinned) {
    plan->pinned = pinned;
    if (threads < plan->threads) {
        snprintf(plan->reason, sizeof plan->reason, "OpenMP started %d of %d", threads,
                 plan->threads);
        plan->threads = threads;
        plan->source = CB_BY_RUNTIME;
    }
}

// The pool is pinned whole or not at all. An unpinned thread is given every allowed CPU, because
// OpenMP may have left it on one.
static void place(void *context, int thread) {
    placement *p = context;
    const int threads = omp_get_num_threads();
    if (p->pinned && (threads < p->threads || !bind_to(p->machine, thread, 1)))
        p->pinned = false;
#pragma omp barrier
    if (!p->pinned)
        bind_to(p->machine, 0, p->machine->cpus_allowed);
    if (thread == 0)
        record_outcome(p->plan, threads, p->pinned);
}

static void release(void *context) {
    const placement *p = context;
    if (p->restore)
        cb_affinity_set(p->machine->topology, p->restore);
}

cb_status cb_plan_run(const cb_machine *machine, cb_thread_plan *plan,
                      cb_status (*body)(void *context), void *context) {
    hwloc_bitmap_t before = hwloc_bitmap_alloc();
    const bool restorable = machine->topology && before && cb_affinity_get(before);
    placement p = {machine, plan, plan->threads, restorable ? before : NULL,
                   plan->pinned && restorable};
    const cb_status status =
        cb_pool_run(&(cb_thread_pool){plan->threads, place, release, &p}, body, context);
    hwloc_bitmap_free(before);
    return status;
}
