// The limits of a process's control groups, v1 or v2. `root` is the sysroot, or ""; a `pid` of 0 is
// the caller.
#ifndef CB_CPU_CGROUP_H
#define CB_CPU_CGROUP_H

#include <hwloc.h>
#include <stdbool.h>

#include "cpu/machine/machine.h"

// Sets cpu_quota and quota_file from the tightest quota on the way to the root group.
void cb_cgroup_quota(const char *root, int pid, cb_machine *machine);

// Sets memory_limit and its file, and lowers memory_bytes to what every group has left.
void cb_cgroup_memory(const char *root, int pid, cb_machine *machine);

// False, with `cpus` left alone, if there is no cpuset.
bool cb_cgroup_cpuset(const char *root, int pid, hwloc_bitmap_t cpus);

// A group's periods so far, and those in which it used up its quota.
typedef struct {
    char file[256];
    uint64_t periods, throttled;
} cb_throttling;

// Start from {0}.
typedef struct {
    cb_throttling groups[16];
    int count;
} cb_throttlings;

// Adds the groups on the way to the root that have a quota and are not listed yet.
void cb_cgroup_throttling(const char *root, int pid, cb_throttlings *list);

#endif
