// Checkpoints, under a run's checkpoint/ folder. Each is a folder step-N with the weights, the
// optimizer's state, the best model so far, and state.json, which is written last and has every
// checksum. At most two exist, a half-written one included.
#ifndef CB_RUN_CHECKPOINT_H
#define CB_RUN_CHECKPOINT_H

#include "core/base/log.h"
#include "core/io/staging.h"
#include "core/run/state.h"

#define CB_CHECKPOINT_FOLDER "checkpoint"

// Start from {0}.
typedef struct {
    const char *run;   // the run's folder
    char newest[32];   // the folder of the newest that is known to be good, or empty
    int64_t step;      // its step
    json_t *checksums; // of its files
} cb_checkpoints;

// Finds the newest whole checkpoint and gives its state, warning of each damaged one on the way.
// With none at all, `newest` stays empty; with only damaged ones it fails. Close the checkpoints
// whatever the result.
cb_status cb_checkpoints_open(cb_checkpoints *c, const char *run, cb_run_state *state,
                              cb_error *err);
void cb_checkpoints_close(cb_checkpoints *c);

// Fills an allocated model from the newest. If that holds an earlier, better model too, it becomes
// the run's model.safetensors again.
cb_status cb_checkpoints_load(const cb_checkpoints *c, cb_model *model, const cb_run_state *state,
                              cb_error *err);
// A best model that is in neither the newest nor the run's model.safetensors is dropped from the
// state. A failure leaves the newest.
cb_status cb_checkpoints_save(cb_checkpoints *c, const cb_model *model, cb_run_state *state,
                              cb_error *err);
// Removes them all, and nothing that is not ours.
cb_status cb_checkpoints_remove(const char *run, cb_error *err);
// Counts them as part of the result that is to be replaced.
cb_status cb_checkpoints_replace(cb_staging *output, cb_error *err);

// The most that a run's model and checkpoints take at once.
uint64_t cb_checkpoints_disk_bytes(const cb_model *model, bool has_dev_set);

#endif
