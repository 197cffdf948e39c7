// How many threads to run, and where.
#ifndef CB_CPU_PLAN_H
#define CB_CPU_PLAN_H

#include <stdbool.h>

#include "cpu/machine/machine.h"

// What settled the number of threads.
typedef enum {
    CB_BY_CORES,
    CB_BY_SIBLINGS,
    CB_BY_QUOTA,
    CB_BY_SHARED_CORES,
    CB_BY_FLAG,
    CB_BY_OMP_NUM_THREADS,
    CB_BY_OMP_THREAD_LIMIT,
    CB_BY_MAXIMUM, // CB_MAX_THREADS
    CB_BY_RUNTIME, // OpenMP started fewer than were asked for
} cb_thread_source;

typedef struct {
    int threads;
    bool pinned;
    double capacity;  // CPUs' worth of time that there is to use: what utilisation is a share of
    char reason[160]; // for the thread count: "one per core", "OMP_NUM_THREADS=1", ...
    cb_thread_source source;
} cb_thread_plan;

// A pure function of its arguments. `requested` is --threads, or 0.
cb_thread_plan cb_plan_threads(const cb_machine *machine, int requested);

// The plan to time against cb_plan_threads(machine, 0): one thread per hardware thread. Where
// there are no siblings, or a quota or a variable stands in the way, it is that same plan.
cb_thread_plan cb_plan_with_siblings(const cb_machine *machine);

// From 0 to 1: the threads' time in work items, as a share of what the plan's capacity had to give.
double cb_utilization(const cb_thread_plan *plan, double seconds, double busy_seconds);

// How many of `count` CPUs the quota, rounded up, can keep busy.
int cb_within_quota(const cb_machine *machine, int count);

// Runs `body` on a thread pool placed as planned. Clears plan->pinned first if the system refuses.
// If OpenMP starts fewer threads, the plan says that too. Afterwards every thread has the caller's
// affinity.
cb_status cb_plan_run(const cb_machine *machine, cb_thread_plan *plan,
                      cb_status (*body)(void *context), void *context);

#endif
