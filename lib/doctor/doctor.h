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

// checkup.c: the machine, the plan and their speed.
cb_status cb_doctor_check_machine(cb_doctor *doctor);
// watch.c: a running process.
cb_status cb_doctor_watch(const cb_doctor *doctor);

// forecast.c: what --model would cost, at full batches of rows of the default length.
typedef struct {
    int rows, length;
    size_t weights, bytes;       // the bytes are the whole process's, in training
    double training, predicting; // tokens a second; 0 on a machine that is only described
} cb_forecast;

// Adds a finding if the model does not fit.
cb_status cb_doctor_forecast(const cb_doctor *doctor, cb_forecast *forecast, cb_findings *findings);

static inline json_t *cb_doctor_positive_or_null(double value) {
    return value > 0 ? json_real(value) : json_null();
}

#endif
