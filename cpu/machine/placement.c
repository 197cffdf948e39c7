// Starts the team and puts its threads where the plan says.
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/base/thread_pool.h"
#include "cpu/machine/affinity.h"
#include "cpu/machine/plan.h"

typedef struct {
    const cb_machine *machine;
    cb_thread_plan *plan;
    atomic_bool pinned; // until any thread is refused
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

// The team is pinned whole or not at all. An unpinned thread is given every allowed CPU, because
// OpenMP or an earlier team may have left it on one.
static void place(void *context, int thread) {
    placement *team = context;
    const int threads = omp_get_num_threads();
    if (team->pinned && (threads < team->plan->threads || !bind_to(team->machine, thread, 1)))
        team->pinned = false;
#pragma omp barrier
    if (!team->pinned)
        bind_to(team->machine, 0, team->machine->cpus_allowed);
    if (thread == 0)
        record_outcome(team->plan, threads, team->pinned);
}

cb_status cb_plan_run(const cb_machine *machine, cb_thread_plan *plan,
                      cb_status (*body)(void *context), void *context) {
    hwloc_bitmap_t before = hwloc_bitmap_alloc();
    const bool restorable = machine->topology && before && cb_affinity_get(before);
    placement where = {machine, plan, plan->pinned && restorable};
    const cb_thread_pool team = {.threads = plan->threads, .place = place, .context = &where};
    const cb_status status = cb_pool_run(&team, body, context);
    if (restorable)
        cb_affinity_set(machine->topology, before);
    hwloc_bitmap_free(before);
    return status;
}
