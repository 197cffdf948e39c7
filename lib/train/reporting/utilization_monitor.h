// Notices when a run's utilization stays low, and finds out why. Until then it only adds numbers.
#ifndef CB_LIB_TRAIN_REPORTING_UTILIZATION_MONITOR_H
#define CB_LIB_TRAIN_REPORTING_UTILIZATION_MONITOR_H

#include "cpu/doctor/findings.h"
#include "cpu/doctor/sample.h"

// Start with the first three set.
typedef struct {
    const char *root; // the sysroot, or ""
    const cb_machine *machine;
    const cb_thread_plan *plan;

    struct {
        double seconds, busy_seconds;
        int64_t steps;
    } window;
    double extra_seconds; // that the windows have grown by
    bool was_low;         // in the last window
    cb_sample before;     // taken at its end
    bool has_reported;
} cb_utilization_monitor;

// Takes a step's seconds: of the clock, and of all threads in work items. Returns true, once in a
// run, when it has filled `findings`.
bool cb_utilization_monitor_step(cb_utilization_monitor *monitor, double seconds,
                                 double busy_seconds, cb_findings *findings);
void cb_utilization_monitor_free(cb_utilization_monitor *monitor);

#endif
