// A plain description of the processors and memory that this process may use.
#ifndef CB_CPU_MACHINE_H
#define CB_CPU_MACHINE_H

#include <stdint.h>

#include "core/base/error.h"

typedef struct {
    char name[64];         // the processor's, for people to read
    int cpus_allowed;      // hardware threads in the affinity mask and the cpuset
    int cores_allowed;     // physical cores that have one of those
    double cpu_quota;      // in CPUs; 0 without one
    uint64_t memory_bytes; // available now, within the cgroup's limit; 0 if unknown
} cb_machine;

// `sysroot` is NULL, or a folder with another machine's proc/ and sys/fs/cgroup/.
// Free the machine whatever the result; freeing a zeroed one does nothing.
cb_status cb_machine_examine(cb_machine *machine, const char *sysroot, cb_error *err);
void cb_machine_free(cb_machine *machine);

#endif
