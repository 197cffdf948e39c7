// How ranks divide their machines. These are pure functions of what each rank is allowed.
#ifndef CB_CPU_MACHINE_RANK_BINDING_H
#define CB_CPU_MACHINE_RANK_BINDING_H

#include "core/base/findings.h"
#include "cpu/machine/machine.h"

// What a launcher has left a rank.
typedef struct {
    char host[64];
    cb_cpu_list list;
    int cpus, cores;
    int cpus_in_cpuset, cores_total;
} cb_rank_cpus;

cb_rank_cpus cb_rank_cpus_of(const cb_machine *machine, const char *host);
cb_rank_binding cb_rank_binding_of(const cb_rank_cpus *all, int ranks, int rank);

// Adds a finding for the first machine whose ranks are bound so that cores stay idle.
void cb_check_rank_bindings(cb_findings *findings, const cb_rank_cpus *all, int ranks,
                            bool is_slurm);

#endif
