// corebert doctor
#include <limits.h>

#include "lib/command.h"
#include "lib/doctor/doctor.h"

static const cb_option OPTIONS[] = {
    {"model", "M", "estimate this model's speed and memory", CB_STRING, CB_FIELD(cb_doctor, model)},
    {"quick", NULL, "leave out the two-second test of speed", CB_SWITCH,
     CB_FIELD(cb_doctor, quick)},
    {"pid", "N", "watch this process and its children instead, and say why cores are idle",
     CB_INTEGER, CB_FIELD(cb_doctor, pid), .least = 1, .most = INT_MAX},
    {"seconds", "S", "how long to watch it (default: 3)", CB_NUMBER, CB_FIELD(cb_doctor, seconds),
     .least = 0.2, .most = 3600},
    {"sysroot", "DIR", "read proc/ and sys/fs/cgroup/ from here, to examine another machine",
     CB_STRING, CB_FIELD(cb_doctor, session.sysroot)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Report", OPTIONS, 0},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(cb_doctor, session.settings)},
    {0},
};

static cb_status run(cb_given given, cb_error *err) {
    cb_doctor doctor = {.session.only_describes = true, .err = err};
    CB_TRY(cb_options_parse(&CB_DOCTOR.usage, given, &doctor, err));
    if (doctor.pid && doctor.model)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--pid watches a process, and --model plans a run. Give one of them.");
    if (!doctor.pid && doctor.seconds > 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--seconds is how long to watch a process. Give --pid too.");
    return doctor.pid ? cb_doctor_watch(&doctor) : cb_doctor_check_machine(&doctor);
}

const cb_command CB_DOCTOR = {{"doctor", .groups = GROUPS}, run};
