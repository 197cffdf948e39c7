// Another process's names and values appear only in messages. A fix is made of numbers and of the
// words in this file, so it is safe to paste.
#include "cpu/doctor/diagnosis.h"

#include <limits.h>
#include <math.h>
#include <strings.h>

#include "core/base/arithmetic.h"
#include "cpu/machine/procfs.h"

static const double WELL_USED = 0.75; // of the cores that there are to use
static const double ASLEEP = 0.05;    // demand

static const char *const THREAD_VARIABLES[] = {
    "OMP_NUM_THREADS",  "OMP_THREAD_LIMIT",       "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "RAYON_NUM_THREADS", NULL};
static const char *const BINDING_VARIABLES[] = {"OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY",
                                                "KMP_AFFINITY", NULL};

#define RESTART "  # then start it again"

// The variables that a finding names as the cause.
typedef struct {
    char names[256], settings[400]; // "A B" and "A=1, B=1"
} variable_list;

static void add_variable(variable_list *list, const char *name, const char *value) {
    cb_string_append(list->settings, sizeof list->settings, "%s%s=%.40s", *list->names ? ", " : "",
                     name, value);
    cb_string_append(list->names, sizeof list->names, "%s%s", *list->names ? " " : "", name);
}

static variable_list thread_counts_between(const cb_program *program, int least, int most) {
    variable_list list = {0};
    for (const char *const *name = THREAD_VARIABLES; *name; name++) {
        const char *value = cb_program_variable(program, *name);
        const int count = cb_scan_thread_count(value);
        if (count > 0 && count >= least && count <= most)
            add_variable(&list, *name, value);
    }
    return list;
}

static void append_variables(cb_finding *finding, const variable_list *list) {
    if (*list->names)
        cb_string_append(finding->message, sizeof finding->message, " It was started with %s.",
                         list->settings);
}

// A mask that leaves out only siblings is how a program pins one thread to each core.
static void check_mask(cb_findings *findings, const cb_machine *machine, const cb_program *program,
                       const cb_activity *a) {
    cb_finding *finding;
    if (machine->cores_allowed < machine->cores_total) {
        finding = cb_check_mask(findings, machine);
        if (machine->cpus_allowed == machine->cpus_in_cpuset)
            return;
    } else if (a->crowded_threads > 0 && a->working_threads <= machine->cpus_allowed) {
        finding = cb_findings_add(findings, "affinity-mask",
                                  "%d working threads are all bound to CPU %d, and take turns. A "
                                  "child inherits the mask of the thread that starts it.",
                                  a->crowded_threads, a->crowded_cpu);
    } else {
        return;
    }
    variable_list binders = {0};
    for (const char *const *name = BINDING_VARIABLES; *name; name++)
        if (cb_program_variable(program, *name))
            add_variable(&binders, *name, cb_program_variable(program, *name));
    append_variables(finding, &binders);
    if (*binders.names)
        cb_finding_fix(finding, "unset %s" RESTART, binders.names);
    else
        cb_finding_fix(finding, "taskset -acp %s %d  # or start it again without taskset",
                       machine->cpuset_list.text, a->worker.pid);
}

static void check_too_many(cb_findings *findings, const cb_machine *machine,
                           const cb_program *program, const cb_activity *a) {
    if (!cb_is_oversubscribed(machine, a))
        return;
    const int usable = cb_within_quota(machine, machine->cpus_allowed);
    const int processes = CB_MAX(a->working_processes, 1);
    const int each = CB_MAX(cb_right_threads(machine) / processes, 1);
    cb_finding *finding = cb_findings_add(
        findings, "oversubscribed",
        "%d threads in %d process%s are working on %d CPU%s%s, so they take turns: on average %.1f "
        "were queueing.",
        a->working_threads, processes, processes == 1 ? "" : "es", usable, cb_plural(usable),
        usable < machine->cpus_allowed ? " within the quota" : "", a->queued);
    const variable_list too_high = thread_counts_between(program, each + 1, CB_MAX_CPUS);
    append_variables(finding, &too_high);
    cb_finding_fix(finding, "export OMP_NUM_THREADS=%d MKL_NUM_THREADS=%d  # %s", each, each,
                   processes > 1 ? "for each process; or start fewer workers"
                                 : "or lower the program's own setting; then start it again");
}

// A variable is the cause only if the threads that work are as many as it says.
static cb_finding *check_variables(cb_findings *findings, int right, const cb_program *program,
                                   const cb_activity *a) {
    const variable_list caps = thread_counts_between(
        program, a->worker_main_threads, CB_MIN(CB_MAX(a->worker_threads, 1), right - 1));
    if (!*caps.names)
        return NULL;
    cb_finding *finding = cb_findings_add(
        findings, "thread-env",
        "Process %d was started with %s, so %d thread%s working where %d cores could be.",
        a->worker.pid, caps.settings, a->worker_threads, a->worker_threads == 1 ? " is" : "s are",
        right);
    cb_finding_fix(finding, "unset %s" RESTART, caps.names);
    return finding;
}

static cb_finding *report_too_few(cb_findings *findings, int right, const cb_activity *a) {
    cb_finding *finding = cb_findings_add(
        findings, "too-few-threads",
        "Only %d thread%s working, where %d cores could be. It has %d in all.", a->working_threads,
        a->working_threads == 1 ? " is" : "s are", right, a->threads);
    cb_finding_fix(finding,
                   "--threads %d  # or the program's like setting: torch.set_num_threads(%d), "
                   "DataLoader(num_workers=...)",
                   right, right);
    return finding;
}

static cb_finding *report_waiting(cb_findings *findings, int right, const cb_activity *a) {
    cb_finding *finding = cb_findings_add(
        findings, "too-few-threads",
        "On average only %.1f threads were ready to run, of %d that work, on %d core%s. The rest "
        "of the time they wait: for a serial phase, a lock such as Python's, or their input.",
        a->demand, a->working_threads, right, cb_plural(right));
    cb_finding_fix(finding, "top -H -p %d  # shows which thread the others wait for",
                   a->worker.pid);
    return finding;
}

static void report_asleep(cb_findings *findings, const cb_activity *a) {
    if (a->worker_is_stopped)
        cb_finding_fix(cb_findings_add(findings, "idle", "The process is stopped, as by Ctrl-Z."),
                       "kill -CONT %d", a->worker.pid);
    else
        cb_finding_fix(cb_findings_add(findings, "idle",
                                       "The process did next to nothing for %.1f s. It waits for "
                                       "input, a lock or another program.",
                                       a->seconds),
                       "ps -L -o tid,stat,wchan:32,comm -p %d  # what each thread waits in",
                       a->worker.pid);
}

// Under contention threads sleep at barriers, so then a low demand proves nothing.
static void check_too_few(cb_findings *findings, const cb_machine *machine,
                          const cb_program *program, const cb_activity *a, bool is_contended) {
    const int asked = program->threads > 0 ? program->threads : INT_MAX;
    const int right = CB_MIN(cb_right_threads(machine), asked);
    const bool are_few = a->working_threads < right && a->demand < right - 0.5;
    const bool wait = a->demand < WELL_USED * right && !is_contended;
    if (!are_few && !wait)
        return;
    if (wait && a->demand < ASLEEP)
        report_asleep(findings, a);
    cb_finding *finding = check_variables(findings, right, program, a);
    if (!finding && are_few && a->top_demand >= 0.5)
        finding = report_too_few(findings, right, a);
    if (!finding && wait && a->demand >= ASLEEP)
        finding = report_waiting(findings, right, a);
    if (finding && program->uses_gpu) {
        cb_string_append(finding->message, sizeof finding->message,
                         " That is normal if the GPU, which it has open, is busy.");
        cb_finding_fix(finding, "nvidia-smi dmon -s u -c 5  # shows how busy the GPU is");
        finding->harmless = true;
    }
}

static void check_kernels(cb_findings *findings, const cb_program *program) {
    static const struct {
        const char *name, *value;
    } slow[] = {{"ATEN_CPU_CAPABILITY", "default"},
                {"MKL_ENABLE_INSTRUCTIONS", "SSE4_2"},
                {"MKL_CBWR", "COMPATIBLE"},
                {"ONEDNN_MAX_CPU_ISA", "SSE41"},
                {"DNNL_MAX_CPU_ISA", "SSE41"}};
    variable_list list = {0};
    for (size_t i = 0; i < CB_COUNT(slow); i++) {
        const char *value = cb_program_variable(program, slow[i].name);
        if (value && strcasecmp(value, slow[i].value) == 0)
            add_variable(&list, slow[i].name, value);
    }
    if (*list.names)
        cb_finding_fix(
            cb_findings_add(findings, "slow-kernels",
                            "%s keeps the libraries from using AVX2 and what came later.",
                            list.settings),
            "unset %s" RESTART, list.names);
}

static void check_siblings(cb_findings *findings, const cb_machine *machine, const cb_activity *a) {
    const int cores = machine->cores_allowed;
    const int cpus = cores == machine->cores_total ? machine->cpus_total : machine->cpus_allowed;
    if (a->working_threads < cores || a->working_threads >= cpus)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "smt",
        "The %d CPUs are hardware threads of %d core%s, and %d thread%s enough for those. Idle "
        "siblings are normal: they share a core's arithmetic.",
        cpus, cores, cb_plural(cores), a->working_threads,
        a->working_threads == 1 ? " is" : "s are");
    cb_finding_fix(finding, "export OMP_NUM_THREADS=%d  # none is needed; this compares the speed",
                   cpus);
    finding->harmless = true;
}

static void check_hybrid_cores(cb_findings *findings, const cb_machine *machine) {
    const int slow = machine->efficiency_cores, fast = machine->cores_allowed - slow;
    if (slow == 0 || fast == 0)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "hybrid-cores",
        "There are %d performance and %d efficiency cores. A program that gives its threads equal "
        "shares, as PyTorch does, keeps the fast ones waiting.",
        fast, slow);
    cb_finding_fix(finding, "OMP_NUM_THREADS=%d taskset -c %s COMMAND  # compares the speed", fast,
                   machine->fast_list.text);
    finding->harmless = true;
}

cb_findings cb_diagnose(const cb_machine *machine, const cb_program *program,
                        const cb_activity *a) {
    cb_findings findings = {0}, contention = {0};
    cb_check_contention(&contention, machine, a);
    check_mask(&findings, machine, program, a);
    cb_check_quota(&findings, machine);
    check_too_many(&findings, machine, program, a);
    if (!cb_is_oversubscribed(machine, a))
        check_too_few(&findings, machine, program, a, contention.count > 0);
    for (int i = 0; i < contention.count; i++)
        findings.items[findings.count++] = contention.items[i];
    cb_finding *memory = cb_check_memory(&findings, machine);
    if (memory)
        memory->harmless = machine->memory_bytes > machine->memory_limit / 10;
    check_kernels(&findings, program);
    check_siblings(&findings, machine, a);
    check_hybrid_cores(&findings, machine);
    cb_check_nodes(&findings, machine, "COMMAND");
    cb_findings_sort(&findings);
    return findings;
}
