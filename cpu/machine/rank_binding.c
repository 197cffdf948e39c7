#include "cpu/machine/rank_binding.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arithmetic.h"

cb_rank_cpus cb_rank_cpus_of(const cb_machine *machine, const char *host) {
    cb_rank_cpus a = {"",
                      machine->allowed_list,
                      machine->cpus_allowed,
                      machine->cores_allowed,
                      machine->cpus_in_cpuset,
                      machine->cores_total};
    snprintf(a.host, sizeof a.host, "%s", host);
    return a;
}

static bool are_neighbours(const cb_rank_cpus *a, const cb_rank_cpus *b) {
    return strcmp(a->host, b->host) == 0;
}

cb_rank_binding cb_rank_binding_of(const cb_rank_cpus *all, int ranks, int rank) {
    cb_rank_binding binding = {0};
    for (int other = 0; other < ranks; other++) {
        if (!are_neighbours(&all[other], &all[rank]))
            continue;
        const bool shares = strcmp(all[other].list.text, all[rank].list.text) == 0;
        binding.neighbours++;
        binding.count += shares;
        binding.index += shares && other < rank;
    }
    return binding;
}

void cb_check_rank_bindings(cb_findings *findings, const cb_rank_cpus *all, int ranks,
                            bool is_slurm) {
    for (const cb_rank_cpus *a = all; a < all + ranks; a++) {
        int cpus = 0, cores = 0, neighbours = 0;
        for (int rank = 0; rank < ranks; rank++) {
            if (!are_neighbours(a, &all[rank]))
                continue;
            if (&all[rank] < a) // this machine has been seen
                break;
            neighbours++;
            if (cb_rank_binding_of(all, ranks, rank).index == 0)
                cpus += all[rank].cpus, cores += all[rank].cores;
        }
        if (neighbours == 0 || cpus >= a->cpus_in_cpuset || cores >= a->cores_total)
            continue;
        cb_finding *finding = cb_findings_add(
            findings, "launcher-binding",
            "The launcher binds the %d rank%s on %s to %d of %d CPUs, so cores are idle.",
            neighbours, cb_plural(neighbours), a->host, cpus, a->cpus_in_cpuset);
        if (is_slurm)
            cb_finding_fix(finding, "Give srun --cpus-per-task %d.",
                           CB_MAX(a->cpus_in_cpuset / neighbours, 1));
        else
            cb_finding_fix(finding,
                           "Give mpirun --bind-to none; corebert divides the cores itself.");
        return;
    }
}
