#include "cpu/machine/machine.h"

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

// Whose limits are read.
typedef struct {
    const char *root;          // the sysroot, or ""
    int pid;                   // 0 for the caller
    hwloc_const_bitmap_t mask; // with a pid
    bool is_copy;              // it is known from files alone, which may contradict the topology
    cb_rank_binding binding;
} examined;

// Both sets start as all of the topology's CPUs.
static void find_allowed_cpus(hwloc_topology_t topology, examined who, hwloc_bitmap_t cpuset,
                              hwloc_bitmap_t allowed) {
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(topology);
    const bool is_here = hwloc_topology_is_thissystem(topology);
    if (who.is_copy || is_here)
        cb_cgroup_cpuset(who.root, who.pid, cpuset);
    if (who.pid ? !hwloc_bitmap_iszero(who.mask) && hwloc_bitmap_copy(allowed, who.mask) == 0
                : who.is_copy &&
                      cb_procfs_cpus(who.root, "proc/self/status", "Cpus_allowed_list:", allowed))
        narrow(allowed, all); // these lists have offline CPUs too
    else if (is_here && !who.pid && !cb_affinity_inherited(allowed))
        hwloc_bitmap_copy(allowed, all);

    // The kernel keeps a live mask inside the cpuset, whatever the topology says.
    if (who.is_copy) {
        narrow(cpuset, all);
        narrow(allowed, cpuset);
    } else {
        hwloc_bitmap_and(cpuset, cpuset, all);
    }
    hwloc_bitmap_or(cpuset, cpuset, allowed);
}

static cb_status examine_cpus(cb_machine *machine, examined who, cb_error *err) {
    hwloc_const_bitmap_t all = hwloc_topology_get_topology_cpuset(machine->topology);
    hwloc_bitmap_t cpuset = hwloc_bitmap_dup(all), allowed = hwloc_bitmap_dup(all);
    cb_status status;
    if (cpuset && allowed) {
        find_allowed_cpus(machine->topology, who, cpuset, allowed);
        const int undivided = hwloc_bitmap_weight(allowed);
        if (who.binding.count > 1)
            cb_topology_divide(machine->topology, allowed, who.binding.index, who.binding.count);
        if (who.binding.count > 1 && hwloc_bitmap_weight(allowed) == undivided)
            machine->sharing_ranks = who.binding.count;
        machine->cpus_in_cpuset = hwloc_bitmap_weight(cpuset);
        machine->allowed_list = list_of(allowed);
        machine->cpuset_list = list_of(cpuset);
        machine->total_list = list_of(all);
        status = cb_topology_describe(machine->topology, allowed, machine, err);
        for (int i = machine->cores_allowed - machine->efficiency_cores; i < machine->cpus_allowed;
             i++)
            hwloc_bitmap_clr(allowed, (unsigned)machine->cpus[i]);
        machine->fast_list = list_of(allowed);
    } else {
        status = CB_FAIL(err, CB_FAILED, "out of memory while listing the CPUs.");
    }
    hwloc_bitmap_free(cpuset);
    hwloc_bitmap_free(allowed);
    return status;
}

static void examine_memory(cb_machine *machine, examined who) {
    uint64_t kibibytes;
    if (cb_procfs_number(who.root, "proc/meminfo", "MemTotal:", &kibibytes))
        machine->memory_total = kibibytes * 1024;
    if (cb_procfs_number(who.root, "proc/meminfo", "MemAvailable:", &kibibytes))
        machine->memory_bytes = CB_MAX(kibibytes * 1024, 1);
    cb_cgroup_memory(who.root, who.pid, machine);
}

static void examine_environment(cb_machine *machine) {
    machine->omp_num_threads = cb_scan_thread_count(getenv("OMP_NUM_THREADS"));
    machine->omp_thread_limit = cb_scan_thread_count(getenv("OMP_THREAD_LIMIT"));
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

cb_status cb_sysroot_check(const char *sysroot, cb_error *err) {
    if (sysroot && !cb_is_folder(sysroot))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no such folder. Give --sysroot one that holds proc/ and "
                       "sys/fs/cgroup/.",
                       sysroot);
    return CB_OK;
}

static cb_status examine(cb_machine *machine, examined who, cb_error *err) {
    CB_TRY(cb_topology_load(&machine->topology, err));
    CB_TRY(examine_cpus(machine, who, err));
    const bool is_here = hwloc_topology_is_thissystem(machine->topology);
    if (who.is_copy || is_here)
        cb_cgroup_quota(who.root, who.pid, machine);
    examine_memory(machine, who);
    if (who.is_copy || !is_here)
        drop_topology(machine);
    return CB_OK;
}

cb_status cb_machine_examine(cb_machine *machine, const char *sysroot, cb_error *err) {
    *machine = (cb_machine){0};
    CB_TRY(cb_sysroot_check(sysroot, err));
    examine_environment(machine);
    return examine(machine, (examined){sysroot ? sysroot : "", .is_copy = sysroot != NULL}, err);
}

cb_status cb_machine_examine_process(cb_machine *machine, const char *sysroot, int pid,
                                     hwloc_const_bitmap_t mask, cb_error *err) {
    *machine = (cb_machine){0};
    return examine(machine, (examined){sysroot ? sysroot : "", pid, mask, .is_copy = true}, err);
}

cb_status cb_machine_examine_for_rank(cb_machine *machine, cb_rank_binding binding, cb_error *err) {
    *machine = (cb_machine){0};
    examine_environment(machine);
    CB_TRY(examine(machine, (examined){"", .binding = binding}, err));
    machine->cpu_quota /= binding.neighbours;
    machine->memory_bytes = CB_CEIL_DIV(machine->memory_bytes, binding.neighbours);
    return CB_OK;
}

void cb_machine_free(cb_machine *machine) {
    drop_topology(machine);
    free(machine->cpus);
    *machine = (cb_machine){0};
}
