// doctor --pid
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/io/json.h"
#include "cpu/doctor/diagnosis.h"
#include "cpu/machine/procfs.h"
#include "lib/doctor/doctor.h"

static const double DEFAULT_SECONDS = 3;
enum { BAR_COLUMNS = 20, MOST_SINGLE_BARS = 16 };

typedef struct {
    const char *root;
    cb_sample before, after;
    cb_activity activity;
    cb_machine machine;
    cb_program program;
    cb_findings findings;
} watch;

static void wait_while_alive(const watch *w, double seconds) {
    const struct timespec nap = {.tv_nsec = 100000000};
    for (double passed; (passed = cb_wall_seconds() - w->before.seconds) < seconds &&
                        cb_is_folder(cb_procfs_process(w->root, w->before.pid).path);) {
        cb_log_progress("watching", passed / seconds, "process %d", w->before.pid);
        nanosleep(&nap, NULL);
    }
    cb_log_progress_end();
}

static cb_status observe(watch *w, int pid, double seconds, cb_error *err) {
    CB_TRY(cb_sample_take(&w->before, w->root, pid, err));
    wait_while_alive(w, seconds);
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
                     " s:o, s:b, s:o}",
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
        "findings", cb_findings_json(&w->findings));
    // clang-format on
}

static void print_bar(const cb_cpu_load *cpu) {
    const double ends[] = {cpu->own, cpu->own + cpu->others, cpu->own + cpu->others + cpu->stolen,
                           1};
    char bar[BAR_COLUMNS + 1] = "";
    for (int part = 0, column = 0; part < 4; part++)
        for (; column < lround(fmin(ends[part], 1) * BAR_COLUMNS); column++)
            bar[column] = "#+!."[part];
    printf(" %4d%c [%s] %3.0f%%", cpu->cpu, cpu->allowed ? ' ' : 'x', bar, 100 * ends[1]);
}

static void print_cpus(const cb_activity *a) {
    const size_t rows = a->cpu_count > MOST_SINGLE_BARS ? (a->cpu_count + 1) / 2 : a->cpu_count;
    if (rows > 0)
        printf("\nCPUs  (# this process, + others, ! stolen, . idle; x not allowed)\n");
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = row; i < a->cpu_count; i += rows)
            print_bar(&a->cpus[i]);
        putchar('\n');
    }
}

static void print_report(const watch *w) {
    const cb_activity *a = &w->activity;
    const cb_machine *m = &w->machine;
    cb_print_line("Process %d, \"%s\", over %.1f s", a->watched.pid, a->watched.name, a->seconds);
    if (a->processes > 1)
        cb_print_line("  children   %d; the busiest of all is %d, \"%s\"", a->processes - 1,
                      a->worker.pid, a->worker.name);
    printf("  threads    %d working%s, of %d\n", a->working_threads, a->pinned ? " and pinned" : "",
           a->threads);
    printf("  allowed    CPU%s %s: %s\n", cb_plural(m->cpus_allowed), m->allowed_list.text,
           cb_format_amount(m->cores_allowed, "core").text);
    if (m->cpu_quota > 0)
        printf("  quota      %.3g CPUs\n", m->cpu_quota);
    printf("  used       %.2f CPUs; %.2f threads queued for one\n", a->watched.load, a->queued);
    print_cpus(a);
    cb_print_findings(&w->findings, "This process is healthy: nothing keeps it from the cores.");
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
    if (status == CB_OK && doctor->json)
        status = cb_print_json(describe(&w), err);
    else if (status == CB_OK)
        print_report(&w);
    cb_program_free(&w.program);
    cb_machine_free(&w.machine);
    cb_activity_free(&w.activity);
    cb_sample_free(&w.after);
    cb_sample_free(&w.before);
    return status;
}
