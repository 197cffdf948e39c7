#include "cpu/doctor/findings.h"

#include <math.h>
#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/base/thread_pool.h"

int cb_right_threads(const cb_machine *machine) {
    return cb_within_quota(machine, CB_MIN(machine->cores_allowed, CB_MAX_THREADS));
}

cb_finding *cb_check_mask(cb_findings *findings, const cb_machine *machine) {
    if (machine->cpus_allowed >= machine->cpus_total)
        return NULL;
    const bool by_mask = machine->cpus_allowed < machine->cpus_in_cpuset;
    const char *variable = by_mask ? machine->places_variable : NULL;
    cb_finding *finding = cb_findings_add(
        findings, "affinity-mask", "The %s%s%s allows %d of the %d CPUs (%s), on %d of %d cores.",
        by_mask ? "affinity mask" : "cgroup's cpuset", variable ? " under " : "",
        variable ? variable : "", machine->cpus_allowed, machine->cpus_total,
        machine->allowed_list.text, machine->cores_allowed, machine->cores_total);
    if (by_mask)
        cb_finding_fix(finding, "%staskset -cp %s $$  # then run without taskset or numactl",
                       variable ? "unset OMP_PLACES GOMP_CPU_AFFINITY; " : "",
                       machine->cpuset_list.text);
    else
        cb_finding_fix(finding,
                       "docker update --cpuset-cpus %s CONTAINER  # Slurm: --cpus-per-task %d",
                       machine->total_list.text, machine->cpus_total);
    return finding;
}

void cb_check_quota(cb_findings *findings, const cb_machine *machine) {
    const double quota = machine->cpu_quota;
    if (quota <= 0 || quota >= machine->cpus_allowed)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "cpu-quota",
        "A cgroup quota (%s) grants the time of %g CPU%s, of the %d that can be seen. Threads "
        "beyond %d would only be throttled.",
        machine->quota_file, quota, cb_plural(quota), machine->cpus_allowed, (int)ceil(quota));
    cb_finding_fix(finding,
                   "docker update --cpus %d CONTAINER  # Kubernetes: resources.limits.cpu; "
                   "systemd: CPUQuota=%d%%",
                   machine->cpus_allowed, 100 * machine->cpus_allowed);
    finding->harmless = quota >= machine->cores_allowed;
}

static void check_too_few(cb_findings *findings, const cb_machine *machine,
                          const cb_thread_plan *plan) {
    const int right = cb_right_threads(machine);
    if (plan->threads >= right || machine->sharing_ranks > 0)
        return;
    const bool by_flag = plan->source == CB_BY_FLAG;
    cb_finding *finding =
        cb_findings_add(findings, by_flag ? "too-few-threads" : "thread-env",
                        "The run has %d thread%s (%s), where %d cores could be working.",
                        plan->threads, cb_plural(plan->threads), plan->reason, right);
    if (by_flag)
        cb_finding_fix(finding, "--threads %d", right);
    else if (plan->source == CB_BY_OMP_NUM_THREADS)
        cb_finding_fix(finding, "unset OMP_NUM_THREADS");
    else if (plan->source == CB_BY_OMP_THREAD_LIMIT)
        cb_finding_fix(finding, "unset OMP_THREAD_LIMIT");
    else
        cb_finding_fix(finding, "unset OMP_THREAD_LIMIT OMP_MAX_ACTIVE_LEVELS");
}

static void check_too_many(cb_findings *findings, const cb_machine *machine,
                           const cb_thread_plan *plan) {
    const int room = cb_within_quota(machine, machine->cpus_allowed);
    if (plan->threads <= room)
        return;
    cb_finding *finding =
        cb_findings_add(findings, "oversubscribed",
                        "The run has %d threads (%s) but only %d CPU%s%s, so they take turns.",
                        plan->threads, plan->reason, room, cb_plural(room),
                        room < machine->cpus_allowed ? " within the quota" : "");
    if (plan->source == CB_BY_OMP_NUM_THREADS)
        cb_finding_fix(finding, "unset OMP_NUM_THREADS");
    else
        cb_finding_fix(finding, "--threads %d", cb_right_threads(machine));
}

void cb_check_thread_count(cb_findings *findings, const cb_machine *machine,
                           const cb_thread_plan *plan) {
    check_too_few(findings, machine, plan);
    check_too_many(findings, machine, plan);
}

cb_finding *cb_check_memory(cb_findings *findings, const cb_machine *machine) {
    if (machine->memory_limit == 0)
        return NULL;
    const double limit = (double)machine->memory_limit, total = (double)machine->memory_total;
    cb_finding *finding = cb_findings_add(
        findings, "memory-limit",
        "A cgroup (%s) limits memory to %.1f GB, whatever `free` shows; %.1f GB is available.",
        machine->memory_limit_file, limit / 1e9, (double)machine->memory_bytes / 1e9);
    const double mebibytes = floor((total > 0 ? fmin(2 * limit, total) : 2 * limit) / 0x1p20);
    cb_finding_fix(finding,
                   "docker update --memory %.0fm --memory-swap %.0fm CONTAINER  # Kubernetes: "
                   "resources.limits.memory; systemd: MemoryMax",
                   mebibytes, mebibytes);
    return finding;
}

static void check_siblings(cb_findings *findings, const cb_machine *machine,
                           const cb_thread_plan *plan) {
    const int cpus = machine->cpus_allowed;
    if (plan->threads < machine->cores_allowed || plan->threads >= cpus)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "smt",
        "The %d CPUs are hardware threads of %d core%s. With %d thread%s every core is working, "
        "though htop shows %d CPU%s idle. That is normal: siblings share a core's arithmetic.",
        cpus, machine->cores_allowed, cb_plural(machine->cores_allowed), plan->threads,
        cb_plural(plan->threads), cpus - plan->threads, cb_plural(cpus - plan->threads));
    cb_finding_fix(finding, "--threads %d  # none is needed; this compares the speed", cpus);
    finding->harmless = true;
}

static void check_kinds(cb_findings *findings, const cb_machine *machine) {
    const int slow = machine->efficiency_cores, fast = machine->cores_allowed - slow;
    if (slow == 0 || fast == 0)
        return;
    cb_finding *finding = cb_findings_add(
        findings, "hybrid-cores",
        "There are %d performance and %d efficiency cores. Threads take work as they become free, "
        "so the slower cores help, but add less speed each.",
        fast, slow);
    cb_finding_fix(finding, "--threads %d  # none is needed; this compares the speed", fast);
    finding->harmless = true;
}

cb_finding *cb_check_nodes(cb_findings *findings, const cb_machine *machine, const char *command) {
    if (machine->numa_nodes < 2)
        return NULL;
    cb_finding *finding = cb_findings_add(
        findings, "numa",
        "The %d cores span %d NUMA nodes. Memory on another node is slower to reach, so speed may "
        "grow by less than the number of cores.",
        machine->cores_allowed, machine->numa_nodes);
    cb_finding_fix(finding, "numactl --interleave=all %s  # spreads memory evenly", command);
    finding->harmless = true;
    return finding;
}

void cb_check_kernels(cb_findings *findings, cb_isa best, cb_isa used, const char *emulated) {
    if (used < best)
        cb_finding_fix(cb_findings_add(findings, "slow-kernels",
                                       "--isa holds the kernels to %s, but this processor has %s.",
                                       CB_ISA_NAMES[used], CB_ISA_NAMES[best]),
                       "--isa auto");
    else if (used == CB_ISA_GENERIC)
        cb_finding_fix(cb_findings_add(findings, "slow-kernels",
                                       "This processor shows no AVX2, so training is several times "
                                       "slower than it could be. A virtual machine may hide it."),
                       "qemu-system-x86_64 -cpu host ...  # or your hypervisor's like setting");
    if (emulated)
        cb_finding_fix(cb_findings_add(findings, "slow-kernels",
                                       "The %s kernels only emulate %s, which is slower than fp32.",
                                       CB_ISA_NAMES[used], emulated),
                       "--precision auto");
}

cb_findings cb_findings_of(const cb_machine *machine, const cb_thread_plan *plan) {
    cb_findings findings = {0};
    cb_check_mask(&findings, machine);
    cb_check_thread_count(&findings, machine, plan);
    cb_check_memory(&findings, machine);
    cb_check_quota(&findings, machine);
    check_siblings(&findings, machine, plan);
    check_kinds(&findings, machine);
    cb_finding *nodes = cb_check_nodes(&findings, machine, "corebert train ...");
    if (nodes)
        cb_finding_fix(nodes,
                       "mpirun -n %d --bind-to none corebert train ...  # a rank on each node; or "
                       "numactl --interleave=all",
                       machine->numa_nodes);
    return findings;
}
