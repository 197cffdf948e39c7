// When a run writes a checkpoint, and when it stops of its own accord.
#ifndef CB_LIB_TRAIN_SAVING_H
#define CB_LIB_TRAIN_SAVING_H

#include "lib/train/job.h"

typedef struct {
    cb_job *job;
    int64_t first_step;               // of this start: 0, or the checkpoint's
    bool has_advanced;                // since then
    bool has_no_more_steps;           // so that a limit on them is no reason to stop
    cb_progress saved;                // as in the newest checkpoint
    double saved_at;                  // by the clock
    double last_seconds, all_seconds; // that saving took
} cb_saving;

// Fills the job's allocated model, from its checkpoint if it has one.
cb_status cb_saving_start(cb_saving *saving, cb_job *job, cb_error *err);
// For the loop's at_rest().
cb_status cb_saving_consider(cb_saving *saving, bool was_evaluated, cb_error *err);
// Saves, unless nothing has happened since the last time.
cb_status cb_saving_save(cb_saving *saving, cb_error *err);

// A signal has come, or --stop-after or --max-minutes is used up. These two let each start get at
// least one step or evaluation further.
bool cb_saving_should_stop(const cb_saving *saving);

#endif
