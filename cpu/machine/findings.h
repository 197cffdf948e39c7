// Why cores are idle or memory is short, with the evidence and a fix.
#ifndef CB_CPU_FINDINGS_H
#define CB_CPU_FINDINGS_H

#include <stdbool.h>

#include "core/base/error.h"
#include "cpu/kernels/isa.h"
#include "cpu/machine/machine.h"
#include "cpu/machine/plan.h"

enum { CB_MAX_FINDINGS = 24 };

typedef struct {
    const char *id;    // "cpu-quota"; a string literal
    char message[768]; // whole sentences, with the evidence
    char fix[512];     // a shell command or a flag to paste, perhaps with a # comment
    bool harmless;     // it explains what one sees; a machine with only these is healthy
} cb_finding;

// Start from {0}.
typedef struct {
    cb_finding items[CB_MAX_FINDINGS];
    int count;
} cb_findings;

// What follows from the machine and the plan alone, problems first. A pure function.
cb_findings cb_findings_of(const cb_machine *machine, const cb_thread_plan *plan);

// Its parts that hold for any program, or that explain a low utilisation.
void cb_check_quota(cb_findings *findings, const cb_machine *machine);
void cb_check_thread_count(cb_findings *findings, const cb_machine *machine,
                           const cb_thread_plan *plan);
// These two give their finding, if they add one.
cb_finding *cb_check_mask(cb_findings *findings, const cb_machine *machine);
cb_finding *cb_check_memory(cb_findings *findings, const cb_machine *machine);
// For a program that the fix calls `command`.
void cb_check_nodes(cb_findings *findings, const cb_machine *machine, const char *command);

// `used` is the level of the kernels, and `best` the processor's.
void cb_check_kernels(cb_findings *findings, cb_isa best, cb_isa used, bool in_bf16);

// The thread count when nobody asks for one.
int cb_right_threads(const cb_machine *machine);

// Appends a finding with this message and returns it. A full list loses its last one.
cb_finding *cb_findings_add(cb_findings *findings, const char *id, const char *format, ...)
    CB_PRINTF(3);
void cb_finding_fix(cb_finding *finding, const char *format, ...) CB_PRINTF(2);

// Moves the harmless ones to the end, keeping the order otherwise.
void cb_findings_sort(cb_findings *findings);
bool cb_findings_healthy(const cb_findings *findings);

static inline const char *cb_plural(double count) {
    return count == 1 ? "" : "s";
}

#endif
