// doctor --pid
#include <string.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/io/json.h"
#include "cpu/doctor/diagnosis.h"
#include "cpu/machine/procfs.h"
#include "lib/context.h"
#include "lib/doctor/doctor.h"

static const double DEFAULT_SECONDS = 3;

typedef struct {
    const char *root;
    cb_sample before, after;
    cb_activity activity;
    cb_machine machine;
    cb_program program;
    cb_findings findings;
} watch;

static cb_status wait_while_alive(const watch *w, double seconds) {
    const struct timespec interval = {.tv_nsec = 100000000};
    for (double passed; (passed = cb_wall_seconds() - w->before.seconds) < seconds &&
                        cb_is_folder(cb_procfs_process(w->root, w->before.pid).path);) {
        CB_TRY(cb_check_cancelled());
        cb_log_progress("watching", passed / seconds, "process %d", w->before.pid);
        nanosleep(&interval, NULL);
    }
    cb_log_progress_end();
    return CB_OK;
}

static cb_status observe(watch *w, int pid, double seconds, cb_error *err) {
    CB_TRY(cb_sample_take(&w->before, w->root, pid, err));
    CB_TRY(wait_while_alive(w, seconds));
    cb_status status = cb_sample_take(&w->after, w->root, w->before.pid, err);
    if (status == CB_OK)
        status = cb_activity_between(&w->activity, &w->before, &w->after, err);
    if (status == CB_BAD_INPUT)
        return CB_FAIL(err, CB_FAILED,
                       "process %d ended while it was watched. Give fewer --seconds, or watch the "
                       "process that started it.",
                       w->before.pid);
    return status;
}

static cb_status diagnose(watch *w, const char *sysroot, cb_error *err) {
    const int worker = w->activity.worker.pid;
    CB_TRY(cb_machine_examine_process(&w->machine, sysroot, worker, w->activity.mask, err));
    w->program = cb_program_read(w->root, worker);
    if (w->program.unreadable)
        cb_log(CB_WARNING,
               "%s/proc/%d/environ: %s, so variables such as OMP_NUM_THREADS were not checked. Run "
               "doctor as that process's user, or with sudo.",
               w->root, worker, strerror(w->program.unreadable));
    w->findings = cb_diagnose(&w->machine, &w->program, &w->activity);
    return CB_OK;
}

static json_t *describe(const watch *w) {
    const cb_activity *a = &w->activity;
    json_t *cpus = json_array();
    // clang-format off
    for (const cb_cpu_load *c = a->cpus; c < a->cpus + a->cpu_count; c++)
        json_array_append_new(cpus, json_pack("{s:i, s:b, s:f, s:f, s:f, s:f}",
            "cpu", c->cpu, "allowed", c->allowed, "own", c->own, "others", c->others,
            "io_wait", c->on_disk, "steal", c->stolen));
    return json_pack("{s:i, s:o, s:i, s:f, s:i, s:i, s:o, s:i, s:i, s:i, s:b, s:n, s:b, s:f, s:f,"
                     " s:o, s:b, s:o, s:o, s:s}",
        "pid", a->watched.pid,
        "name", cb_json_string(a->watched.name),
        "worker_pid", a->worker.pid,
        "seconds", a->seconds,
        "cpus_allowed", w->machine.cpus_allowed,
        "cores_allowed", w->machine.cores_allowed,
        "cpu_quota", cb_doctor_positive_or_null(w->machine.cpu_quota),
        "processes", a->processes,
        "threads", a->threads,
        "working_threads", a->working_threads,
        "pinned", a->pinned,
        "kernels",
        "environment_read", !w->program.unreadable,
        "cpus_used", a->watched.load,
        "threads_queued", a->queued,
        "cpus", cpus,
        "healthy", cb_findings_healthy(&w->findings),
        "findings", cb_findings_json(&w->findings),
        "worker_name", cb_json_string(a->worker.name),
        "allowed_list", w->machine.allowed_list.text);
    // clang-format on
}

cb_status cb_doctor_watch(const cb_doctor *doctor) {
    const char *sysroot = doctor->session.sysroot;
    cb_error *err = doctor->err;
    CB_TRY(cb_sysroot_check(sysroot, err));
    watch w = {.root = sysroot ? sysroot : ""};
    cb_status status =
        observe(&w, (int)doctor->pid, doctor->seconds > 0 ? doctor->seconds : DEFAULT_SECONDS, err);
    if (status == CB_OK)
        status = diagnose(&w, sysroot, err);
    if (status == CB_OK)
        status = cb_set_result(describe(&w), err);
    cb_program_free(&w.program);
    cb_machine_free(&w.machine);
    cb_activity_free(&w.activity);
    cb_sample_free(&w.after);
    cb_sample_free(&w.before);
    return status;
}
