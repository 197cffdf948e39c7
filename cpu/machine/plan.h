// How many threads to run, and where.
#ifndef CB_CPU_PLAN_H
#define CB_CPU_PLAN_H

#include <stdbool.h>

#include "cpu/machine/machine.h"

typedef struct {
    int threads;
    bool pinned;
    double capacity;  // CPUs' worth of time that there is to use: what utilisation is a share of
    char reason[160]; // for the thread count: "one per core", "OMP_NUM_THREADS=1", ...
} cb_thread_plan;

// A pure function of its arguments. `requested` is --threads, or 0.
cb_thread_plan cb_plan_threads(const cb_machine *machine, int requested);

// Runs `body` on a team placed as planned. Clears plan->pinned first if the system refuses.
cb_status cb_plan_run(const cb_machine *machine, cb_thread_plan *plan,
                      cb_status (*body)(void *context), void *context);

#endif
