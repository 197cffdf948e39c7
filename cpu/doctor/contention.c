// What took time from threads that wanted to work. It is measured by their waiting, not their
// load: a thread that spins at a barrier looks busy, and one that sleeps there looks idle.
#include <math.h>

#include "core/base/arithmetic.h"
#include "cpu/doctor/diagnosis.h"

static const double NOTICEABLE = 0.1; // a share of the time
static const double DELAYED = 0.2;    // of one CPU
static const double PAGES_A_SECOND = 20;

static bool is_throttled(const cb_activity *a) {
    return a->throttling.throttled > 0 &&
           (double)a->throttling.throttled >= NOTICEABLE * (double)a->throttling.periods;
}

// Threads that sleep at a barrier queue in bursts, and may show no excess in the mean.
bool cb_is_oversubscribed(const cb_machine *machine, const cb_activity *a) {
    const int usable = cb_within_quota(machine, machine->cpus_allowed);
    const double margin = fmax(0.5, 0.05 * usable);
    const bool queue_behind_each_other =
        a->queued - 2 * a->others > margin / 2 && !is_throttled(a) && a->crowded_threads == 0;
    return a->working_threads > usable && (a->demand > usable + margin || queue_behind_each_other);
}

static void check_throttling(cb_findings *findings, const cb_machine *machine,
                             const cb_activity *a) {
    if (!is_throttled(a))
        return;
    cb_finding *finding = cb_findings_add(
        findings, "throttled",
        "The cgroup used up its CPU quota and was stopped in %llu of %llu periods (%s).",
        (unsigned long long)a->throttling.throttled, (unsigned long long)a->throttling.periods,
        a->throttling.file);
    const int wanted = CB_MIN(machine->cpus_allowed,
                              CB_MAX(a->working_threads, (int)fmin(machine->cpu_quota, 1e6) + 1));
    cb_finding_fix(finding, "docker update --cpus %d CONTAINER  # Kubernetes: resources.limits.cpu",
                   wanted);
}

// One thread that is delayed is enough, since the others wait for it at the next barrier.
static bool is_contended(const cb_machine *machine, const cb_activity *a) {
    const double cpus = machine->cpus_allowed;
    if (is_throttled(a) || cb_is_oversubscribed(machine, a) || a->crowded_threads > 0)
        return a->others >= fmax(DELAYED, NOTICEABLE * cpus) && a->idle < NOTICEABLE * cpus;
    return a->others >= DELAYED &&
           (a->top_queued >= DELAYED || a->queued >= fmax(DELAYED, NOTICEABLE * a->demand));
}

static void check_contention(cb_findings *findings, const cb_machine *machine,
                             const cb_activity *a) {
    if (!is_contended(machine, a))
        return;
    char names[400] = "";
    for (size_t i = 0; i < CB_COUNT(a->competitors) && a->competitors[i].pid; i++)
        cb_string_append(names, sizeof names, "%s\"%s\" (process %d, %.0f%%)", i ? ", " : "",
                         a->competitors[i].name, a->competitors[i].pid,
                         100 * a->competitors[i].load);
    cb_finding *finding = cb_findings_add(
        findings, "contention",
        "Other programs took %.1f of the %d CPU%s, and a thread queued for one %.0f%% of the time. "
        "%s%s.",
        a->others, machine->cpus_allowed, cb_plural(machine->cpus_allowed), 100 * a->top_queued,
        *names ? "The busiest: " : "They are short-lived, or outside this container", names);
    if (*names)
        cb_finding_fix(finding, "renice -n 19 -p $(ls /proc/%d/task)  # or wait until it ends",
                       a->competitors[0].pid);
    else
        cb_finding_fix(finding, "top -o %%CPU  # on the host, to see who they are");
}

static void check_steal(cb_findings *findings, const cb_activity *a) {
    const double asked = a->watched.load + a->others + a->stolen;
    if (a->stolen < NOTICEABLE * fmax(asked, 1))
        return;
    cb_finding_fix(cb_findings_add(findings, "steal",
                                   "The hypervisor withheld %.0f%% of the time that these CPUs "
                                   "asked for. The host is overbooked, or a burstable instance has "
                                   "run out of credit.",
                                   100 * a->stolen / asked),
                   "vmstat 5  # if its st column stays high, move to a VM with dedicated cores");
}

static bool check_swapping(cb_findings *findings, const cb_activity *a) {
    if (a->swapped_bytes == 0 || fmin(a->major_faults, a->swapped_in) < PAGES_A_SECOND)
        return false;
    cb_finding_fix(cb_findings_add(findings, "swapping",
                                   "%.0f MB of the process is in swap, and it stopped %.0f times a "
                                   "second to fetch a page. It needs more memory than is free.",
                                   (double)a->swapped_bytes / 1e6, a->major_faults),
                   "ps -eo pid,rss,comm --sort=-rss | head  # end one, or use a smaller batch");
    return true;
}

static void check_disk(cb_findings *findings, const cb_activity *a) {
    if (a->on_disk < fmax(DELAYED, NOTICEABLE * a->demand))
        return;
    cb_finding_fix(
        cb_findings_add(findings, "io-wait",
                        "On average %.1f threads were waiting for a disk or a network file system, "
                        "which moved %.1f MB a second.",
                        a->on_disk, a->disk_bytes / 1e6),
        "ls -l /proc/%d/fd  # the open files: copy them to a local disk, or to /dev/shm",
        a->worker.pid);
}

void cb_check_contention(cb_findings *findings, const cb_machine *machine, const cb_activity *a) {
    check_throttling(findings, machine, a);
    check_contention(findings, machine, a);
    check_steal(findings, a);
    if (!check_swapping(findings, a))
        check_disk(findings, a);
}

void cb_check_self(cb_findings *findings, const cb_machine *machine, const char *root,
                   const cb_sample *before) {
    cb_activity activity = {0};
    cb_sample after;
    cb_error ignored;
    if (cb_sample_take(&after, root, 0, &ignored) == CB_OK && before->thread_count > 0 &&
        cb_activity_between(&activity, before, &after, &ignored) == CB_OK)
        cb_check_contention(findings, machine, &activity);
    cb_activity_free(&activity);
    cb_sample_free(&after);
}
