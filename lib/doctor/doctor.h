// corebert doctor. Each of its reports has a file.
#ifndef CB_LIB_DOCTOR_DOCTOR_H
#define CB_LIB_DOCTOR_DOCTOR_H

#include "cpu/doctor/findings.h"
#include "lib/session.h"

typedef struct {
    int64_t pid;    // 0 for the machine
    double seconds; // 0 if not given
    const char *model;
    bool quick;
    cb_session session;
    cb_error *err;
} cb_doctor;

// machine.c: the machine, the plan and their speed.
cb_status cb_doctor_check_machine(cb_doctor *doctor);
// watch.c: a running process.
cb_status cb_doctor_watch(const cb_doctor *doctor);

static inline json_t *cb_doctor_positive_or_null(double value) {
    return value > 0 ? json_real(value) : json_null();
}

#endif
