#include "cpu/machine/machine.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"
#include "cpu/machine/affinity.h"
#include "cpu/machine/cgroup.h"
#include "cpu/machine/procfs.h"
#include "cpu/machine/topology.h"

static cb_cpu_list list_of(hwloc_const_bitmap_t cpus) {
    cb_cpu_list list = {""};
    if (hwloc_bitmap_list_snprintf(list.text, sizeof list.text, cpus) >= (int)sizeof list.text)
        *strrchr(list.text, ',') = '\0';
    return list;
}

// Narrows `cpus` to those in `limit`, unless the two contradict each other.
static void narrow(hwloc_bitmap_t cpus, hwloc_const_bitmap_t limit) {
    if (hwloc_bitmap_intersects(cpus, limit))
        hwloc_bitmap_and(cpus, cpus, limit);
}

// Both sets start as all of the topology's CPUs.
static void find_allowed_cpus(hwloc_topology_t topology, const char *sysroot, hwloc_bitmap_t cpuset,
                              hwloc_bitmap_t allowed) {
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(topology);
    const bool is_here = hwloc_topology_is_thissystem(topology);
    if (sysroot || is_here)
        cb_cgroup_cpuset(sysroot ? sysroot : "", cpuset);
    if (sysroot && cb_procfs_cpus(sysroot, "proc/self/status", "Cpus_allowed_list:", allowed))
        narrow(allowed, all); // this list has offline CPUs too
    else if (is_here && !cb_affinity_inherited(allowed))
        hwloc_bitmap_copy(allowed, all);

    // The kernel keeps a live mask inside the cpuset, whatever the topology says.
    if (sysroot) {
        narrow(cpuset, all);
        narrow(allowed, cpuset);
    } else {
        hwloc_bitmap_and(cpuset, cpuset, all);
    }
    hwloc_bitmap_or(cpuset, cpuset, allowed);
}

static cb_status examine_cpus(cb_machine *machine, const char *sysroot, cb_error *err) {
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(machine->topology);
    hwloc_bitmap_t cpuset = hwloc_bitmap_dup(all), allowed = hwloc_bitmap_dup(all);
    cb_status status;
    if (cpuset && allowed) {
        find_allowed_cpus(machine->topology, sysroot, cpuset, allowed);
        machine->cpus_in_cpuset = hwloc_bitmap_weight(cpuset);
        machine->allowed_list = list_of(allowed);
        machine->cpuset_list = list_of(cpuset);
        machine->total_list = list_of(all);
        status = cb_topology_describe(machine->topology, allowed, machine, err);
    } else {
        status = CB_FAIL(err, CB_FAILED, "out of memory while listing the CPUs.");
    }
    hwloc_bitmap_free(cpuset);
    hwloc_bitmap_free(allowed);
    return status;
}

static void examine_memory(cb_machine *machine, const char *root) {
    uint64_t kibibytes;
    if (cb_procfs_number(root, "proc/meminfo", "MemTotal:", &kibibytes))
        machine->memory_total = kibibytes * 1024;
    if (cb_procfs_number(root, "proc/meminfo", "MemAvailable:", &kibibytes))
        machine->memory_bytes = CB_MAX(kibibytes * 1024, 1);
    cb_cgroup_memory(root, machine);
}

// A count, or a list of them for nested teams, of which the first is ours.
static int count_in_variable(const char *name) {
    const char *text = getenv(name);
    uint64_t count;
    if (!text || !cb_scan_number(&text, &count))
        return 0;
    text += strspn(text, " \t\n");
    return *text == '\0' || *text == ',' ? (int)CB_MIN(count, INT_MAX) : 0;
}

static void examine_environment(cb_machine *machine) {
    machine->omp_num_threads = count_in_variable("OMP_NUM_THREADS");
    machine->omp_thread_limit = count_in_variable("OMP_THREAD_LIMIT");
    if (getenv("OMP_PLACES"))
        machine->places_variable = "OMP_PLACES";
    else if (getenv("GOMP_CPU_AFFINITY"))
        machine->places_variable = "GOMP_CPU_AFFINITY";
}

static void drop_topology(cb_machine *machine) {
    if (machine->topology)
        hwloc_topology_destroy(machine->topology);
    machine->topology = NULL;
}

cb_status cb_machine_examine(cb_machine *machine, const char *sysroot, cb_error *err) {
    *machine = (cb_machine){0};
    if (sysroot && !cb_is_folder(sysroot))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no such folder. Give --sysroot one that holds proc/ and "
                       "sys/fs/cgroup/.",
                       sysroot);
    CB_TRY(cb_topology_load(&machine->topology, err));
    CB_TRY(examine_cpus(machine, sysroot, err));

    const bool is_here = hwloc_topology_is_thissystem(machine->topology);
    const char *root = sysroot ? sysroot : "";
    if (sysroot || is_here)
        cb_cgroup_quota(root, machine);
    examine_memory(machine, root);
    examine_environment(machine);
    if (sysroot || !is_here)
        drop_topology(machine);
    return CB_OK;
}

void cb_machine_free(cb_machine *machine) {
    drop_topology(machine);
    free(machine->cpus);
    *machine = (cb_machine){0};
}
