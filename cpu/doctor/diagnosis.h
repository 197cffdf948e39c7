// Findings from what was seen to happen. All but cb_check_self are pure functions.
#ifndef CB_CPU_DOCTOR_DIAGNOSIS_H
#define CB_CPU_DOCTOR_DIAGNOSIS_H

#include "cpu/doctor/activity.h"
#include "cpu/doctor/findings.h"
#include "cpu/doctor/program.h"

// Adds what took time from the threads: throttled, contention, steal, swapping and io-wait.
void cb_check_contention(cb_findings *findings, const cb_machine *machine,
                         const cb_activity *activity);

// The same for the caller, between a sample of it and now. Adds nothing if either sample fails.
void cb_check_self(cb_findings *findings, const cb_machine *machine, const char *root,
                   const cb_sample *before);

// All findings for another process, problems first. The machine and the program are its worker's.
cb_findings cb_diagnose(const cb_machine *machine, const cb_program *program,
                        const cb_activity *activity);

// Whether threads queue for a CPU because they are too many, and not because of a quota.
bool cb_is_oversubscribed(const cb_machine *machine, const cb_activity *activity);

#endif
