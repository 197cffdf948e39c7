// Where the time went: an account for each kind of work that the parallel-for has run.
#ifndef CB_BASE_PROFILER_H
#define CB_BASE_PROFILER_H

#include <stdint.h>

// What a parallel-for does. Work is measured by whichever of the two limits it.
typedef struct {
    const char *name; // lasts for ever
    double flops;     // of matrix products, without padding
    double bytes;     // read and written
} cb_work;

typedef struct {
    cb_work work; // summed
    int64_t calls;
    double seconds;      // of the clock
    double busy_seconds; // of all threads, in tasks
} cb_account;

enum { CB_MOST_ACCOUNTS = 32 };

// Start from {0}.
typedef struct {
    cb_account accounts[CB_MOST_ACCOUNTS]; // in the order of their first entries
    int count;
} cb_ledger;

void cb_ledger_enter(cb_ledger *ledger, cb_work work, double seconds, double busy_seconds);
cb_account cb_ledger_total(const cb_ledger *ledger);

#endif
