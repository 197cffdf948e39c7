// The limits of this process's control groups, v1 or v2. `root` is the sysroot, or "".
#ifndef CB_CPU_CGROUP_H
#define CB_CPU_CGROUP_H

#include <hwloc.h>
#include <stdbool.h>

#include "cpu/machine/machine.h"

// Sets cpu_quota and quota_file from the tightest quota on the way to the root group.
void cb_cgroup_quota(const char *root, cb_machine *machine);

// Sets memory_limit and its file, and lowers memory_bytes to what every group has left.
void cb_cgroup_memory(const char *root, cb_machine *machine);

// False, with `cpus` left alone, if there is no cpuset.
bool cb_cgroup_cpuset(const char *root, hwloc_bitmap_t cpus);

#endif
