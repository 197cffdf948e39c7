// What a run is about to do, and what that will cost.
#ifndef CB_LIB_TRAIN_REPORTING_PREFLIGHT_H
#define CB_LIB_TRAIN_REPORTING_PREFLIGHT_H

#include "core/run/folder.h"
#include "lib/train/inputs.h"

typedef struct {
    const cb_inputs *inputs;
    const cb_session *session;
    const cb_comm *comm;
    const cb_model *model; // planned
    size_t memory_bytes;
    const cb_run_folder *folder;
    int64_t steps_done;
    const cb_findings *findings;
} cb_run_plan;

// Checks that the disk has the space, and logs the plan. For a dry run it also sets the result.
cb_status cb_preflight(const cb_run_plan *plan, cb_error *err);

#endif
