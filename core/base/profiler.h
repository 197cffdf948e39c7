// Where the time went: an entry for each kind of work that the parallel-for has run.
#ifndef CB_BASE_PROFILER_H
#define CB_BASE_PROFILER_H

#include <stdbool.h>
#include <stdint.h>

// What a parallel-for does. Work is measured by whichever of the two limits it.
typedef struct {
    const char *name;    // lasts for ever
    double flops;        // of GEMMs, without padding
    double bytes;        // read and written
    double memory_bytes; // of weights, gradients and optimizer state, which no cache holds
} cb_work;

typedef struct {
    cb_work work; // summed
    int64_t calls;
    double seconds;      // of the clock
    double busy_seconds; // of all threads, in work items
} cb_profile_entry;

enum { CB_MOST_PROFILE_ENTRIES = 32 };

// Start from {0}.
typedef struct {
    cb_profile_entry entries[CB_MOST_PROFILE_ENTRIES]; // in the order of their first calls
    int count;
} cb_profiler;

void cb_profiler_add(cb_profiler *profiler, cb_work work, double seconds, double busy_seconds);
cb_profile_entry cb_profiler_total(const cb_profiler *profiler);

#endif
