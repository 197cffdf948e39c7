#include "lib/train/utilization_monitor.h"

#include "cpu/doctor/diagnosis.h"

// Two windows in a row must be low: one to raise the suspicion, and one to watch.
static const double WINDOW_SECONDS = 5, LOW = 0.7;
// A tiny model's steps are too short to share out, and nobody waits long for them.
static const double LONG_STEP_SECONDS = 0.1;

// Utilisation is a share of what the mask and the quota allow, so those are no causes here.
static void find_causes(const cb_utilization_monitor *l, cb_findings *findings) {
    findings->count = 0;
    cb_check_thread_count(findings, l->machine, l->plan);
    cb_check_self(findings, l->machine, l->root, &l->before);
    if (findings->count == 0 && l->plan->threads > 1 &&
        l->window.seconds >= LONG_STEP_SECONDS * (double)l->window.steps)
        cb_finding_fix(cb_findings_add(findings, "small-batch",
                                       "Nothing else was seen to hold the run up, so a step "
                                       "probably has too little work for %d threads.",
                                       l->plan->threads),
                       "--threads %d  # frees cores; or fill them with a larger --batch-size",
                       (int)(l->window.busy_seconds / l->window.seconds) + 1);
}

bool cb_utilization_monitor_step(cb_utilization_monitor *l, double seconds, double busy_seconds,
                                 cb_findings *findings) {
    l->window.seconds += seconds;
    l->window.busy_seconds += busy_seconds;
    l->window.steps++;
    if (l->has_spoken || l->window.seconds < WINDOW_SECONDS + l->extra_seconds)
        return false;

    const bool is_low = cb_utilization(l->plan, l->window.seconds, l->window.busy_seconds) < LOW;
    if (is_low && !l->is_suspicious) {
        cb_error ignored; // without /proc, the plan is all that there is to go by
        cb_sample_take(&l->before, l->root, 0, &ignored);
        l->is_suspicious = true;
    } else {
        if (is_low) {
            find_causes(l, findings);
            l->has_spoken = findings->count > 0;
            l->extra_seconds = 2 * l->extra_seconds + WINDOW_SECONDS; // look ever less often
        }
        cb_sample_free(&l->before);
        l->is_suspicious = false;
    }
    l->window.seconds = l->window.busy_seconds = 0;
    l->window.steps = 0;
    return l->has_spoken;
}

void cb_utilization_monitor_free(cb_utilization_monitor *monitor) {
    cb_sample_free(&monitor->before);
}
