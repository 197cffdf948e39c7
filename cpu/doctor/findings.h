// Why cores are idle or memory is short, with the evidence and a fix.
#ifndef CB_CPU_DOCTOR_FINDINGS_H
#define CB_CPU_DOCTOR_FINDINGS_H

#include "core/base/findings.h"
#include "cpu/kernels/isa.h"
#include "cpu/machine/machine.h"
#include "cpu/machine/plan.h"

// What follows from the machine and the plan alone, problems first. A pure function.
cb_findings cb_findings_of(const cb_machine *machine, const cb_thread_plan *plan);

// Those of its checks that hold for any program, or that explain a low utilisation.
void cb_check_quota(cb_findings *findings, const cb_machine *machine);
void cb_check_thread_count(cb_findings *findings, const cb_machine *machine,
                           const cb_thread_plan *plan);
// These three give their finding, if they add one.
cb_finding *cb_check_mask(cb_findings *findings, const cb_machine *machine);
cb_finding *cb_check_memory(cb_findings *findings, const cb_machine *machine);
// For a program that the fix calls `command`.
cb_finding *cb_check_nodes(cb_findings *findings, const cb_machine *machine, const char *command);

// `used` is the level of the kernels, and `best` the processor's.
// `emulated` names the precision, if the kernels only emulate it.
void cb_check_kernels(cb_findings *findings, cb_isa best, cb_isa used, const char *emulated);

// The thread count when nobody asks for one.
int cb_right_threads(const cb_machine *machine);

#endif
