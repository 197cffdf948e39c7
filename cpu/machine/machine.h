// A plain description of the processors and memory that a process may use.
#ifndef CB_CPU_MACHINE_H
#define CB_CPU_MACHINE_H

#include <hwloc.h>
#include <stdint.h>

#include "core/base/error.h"

// CPU numbers as taskset takes them: "0-3,8". A list too long to fit loses whole ranges.
typedef struct {
    char text[256];
} cb_cpu_list;

// A rank's place on its machine.
typedef struct {
    int index, count; // among the ranks that are allowed the same CPUs, and divide them
    int neighbours;   // all ranks on the machine, which divide its memory and its quota
} cb_rank_binding;

typedef struct {
    char name[64];         // the processor's, for people to read
    int cpus_allowed;      // hardware threads in the affinity mask and the cpuset
    int cores_allowed;     // physical cores that have one of those
    double cpu_quota;      // in CPUs; 0 without one
    uint64_t memory_bytes; // available now, within the cgroup's limit; 0 if unknown

    // [cpus_allowed] CPU numbers, in the order to fill them: one on each fast core, one on each
    // efficiency core, then their siblings.
    int *cpus;
    int efficiency_cores;     // among cores_allowed
    cb_cpu_list fast_list;    // one allowed CPU on each of the other cores
    int packages, numa_nodes; // that have an allowed CPU; at least 1
    // One cache of each level, as the first of `cpus` sees it; 0 if unknown.
    uint64_t l1_bytes, l2_bytes, l3_bytes;

    int cpus_total, cores_total; // allowed or not
    int cpus_in_cpuset;          // what a wider affinity mask could reach
    cb_cpu_list allowed_list, cpuset_list, total_list;

    uint64_t memory_total; // the whole machine's; 0 if unknown
    uint64_t memory_limit; // the tightest cgroup's; 0 without one below memory_total
    char quota_file[256], memory_limit_file[256]; // where those limits are set

    int sharing_ranks; // the ranks that take turns on these cores; 0 if they are one process's

    int omp_num_threads, omp_thread_limit; // from the environment; 0 if unset or malformed
    const char *places_variable;           // the one that lists OpenMP's CPUs, or NULL

    // Only for binding threads; NULL when the machine described is not the one that we run on.
    struct hwloc_topology *topology;
} cb_machine;

// Refuses a sysroot that is not a folder.
cb_status cb_sysroot_check(const char *sysroot, cb_error *err);

// `sysroot` is NULL, or a folder with another machine's proc/ and sys/fs/cgroup/.
// HWLOC_SYNTHETIC or HWLOC_XMLFILE gives another machine's topology, to which only the sysroot's
// mask, cpuset and quota apply. Call this outside cb_plan_run, which narrows the affinity mask.
// Free the machine whatever the result; freeing a zeroed one does nothing.
cb_status cb_machine_examine(cb_machine *machine, const char *sysroot, cb_error *err);
// The same for another process, whose threads may run on `mask`. Its environment is not read.
cb_status cb_machine_examine_process(cb_machine *machine, const char *sysroot, int pid,
                                     hwloc_const_bitmap_t mask, cb_error *err);
// Like cb_machine_examine, for one of several ranks.
cb_status cb_machine_examine_for_rank(cb_machine *machine, cb_rank_binding binding, cb_error *err);
void cb_machine_free(cb_machine *machine);

#endif
