// The kernel's files, as `doctor --sysroot` reads them.
#include "cpu/doctor/program.h"
#include "cpu/doctor/sample.h"
#include "cpu/machine/gpu.h"
#include "cpu/machine/procfs.h"
#include "tests/fuzz/fuzz.h"

#define GROUP "sys/fs/cgroup/a/"

void fuzz_machine(cb_text input) {
    const char *root = WRITE_PARTS(
        input, "proc/self/mountinfo", "proc/7/cgroup", GROUP "cpu.max", GROUP "cpu.cfs_quota_us",
        GROUP "cpu.cfs_period_us", GROUP "cpu.stat", GROUP "memory.max", GROUP "memory.current",
        GROUP "memory.stat", GROUP "cpuset.cpus", "proc/stat", "proc/7/stat", "proc/7/status",
        "proc/7/task/7/stat", "proc/7/task/7/schedstat", "proc/7/environ");
    cb_machine machine = {.memory_total = UINT64_C(1) << 40, .memory_bytes = UINT64_C(1) << 39};
    cb_cgroup_quota(root, 7, &machine);
    cb_cgroup_memory(root, 7, &machine);
    REQUIRE(machine.cpu_quota >= 0 && machine.memory_bytes <= UINT64_C(1) << 39);

    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    if (cb_cgroup_cpuset(root, 7, cpus))
        REQUIRE(!hwloc_bitmap_iszero(cpus) && hwloc_bitmap_last(cpus) < CB_MAX_CPUS);
    hwloc_bitmap_free(cpus);

    cb_sample sample;
    is_taken(cb_sample_take(&sample, root, 7, &err));
    cb_sample_free(&sample);
    cb_program program = cb_program_read(root, 7);
    REQUIRE(cb_scan_thread_count(cb_program_variable(&program, "OMP_NUM_THREADS")) >= 0);
    cb_program_free(&program);
}
