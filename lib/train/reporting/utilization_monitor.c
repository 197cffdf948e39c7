#include "lib/train/reporting/utilization_monitor.h"

#include <math.h>

#include "cpu/doctor/diagnosis.h"

// Two windows in a row must be low: the second is sampled for the cause.
static const double WINDOW_SECONDS = 5, LOW = 0.7;
// A tiny model's steps are too short to share out, and nobody waits long for them.
static const double LONG_STEP_SECONDS = 0.1;

// Utilization is a share of what the mask and the quota allow, so those are no causes here.
static void find_causes(const cb_utilization_monitor *m, cb_findings *findings) {
    findings->count = 0;
    cb_check_thread_count(findings, m->machine, m->plan);
    cb_check_self(findings, m->machine, m->root, &m->before);
    if (findings->count == 0 && m->plan->threads > 1 &&
        m->window.seconds >= LONG_STEP_SECONDS * (double)m->window.steps)
        cb_finding_fix(cb_findings_add(findings, "small-batch",
                                       "Nothing else was seen to hold the run up, so a step "
                                       "probably has too little work for %d threads.",
                                       m->plan->threads),
                       "--threads %d  # frees cores; or fill them with a larger --batch-size",
                       (int)(m->window.busy_seconds / m->window.seconds) + 1);
}

// With --threads, the user has chosen how many cores to use.
static double window_utilization(const cb_utilization_monitor *m) {
    cb_thread_plan plan = *m->plan;
    if (plan.source == CB_BY_FLAG)
        plan.capacity = fmin(plan.capacity, plan.threads);
    return cb_utilization(&plan, m->window.seconds, m->window.busy_seconds);
}

bool cb_utilization_monitor_step(cb_utilization_monitor *m, double seconds, double busy_seconds,
                                 cb_findings *findings) {
    m->window.seconds += seconds;
    m->window.busy_seconds += busy_seconds;
    m->window.steps++;
    if (m->has_reported || m->window.seconds < WINDOW_SECONDS + m->extra_seconds)
        return false;

    const bool is_low = window_utilization(m) < LOW;
    if (is_low && !m->was_low) {
        cb_error ignored; // without /proc, the plan is all that there is to go by
        cb_sample_take(&m->before, m->root, 0, &ignored);
        m->was_low = true;
    } else {
        if (is_low) {
            find_causes(m, findings);
            m->has_reported = findings->count > 0;
            m->extra_seconds = 2 * m->extra_seconds + WINDOW_SECONDS; // look ever less often
        }
        cb_sample_free(&m->before);
        m->was_low = false;
    }
    m->window.seconds = m->window.busy_seconds = 0;
    m->window.steps = 0;
    return m->has_reported;
}

void cb_utilization_monitor_free(cb_utilization_monitor *monitor) {
    cb_sample_free(&monitor->before);
}
