// Runs the turns of a search's trials, each in a process with cores or a GPU of its own.
#ifndef CB_LIB_TUNE_RUNNER_H
#define CB_LIB_TUNE_RUNNER_H

#include "lib/tune/channel.h"
#include "lib/tune/tuner.h"

// Start from {0}.
typedef struct {
    char program[CB_PATH_SIZE];
    cb_channel request; // for every turn; the search records its data in `files`
    int gpus[CB_MOST_TRIALS], gpu_count;
    int *cpus, cpu_count; // that the search may use; NULL if they are not known
    int threads;          // to share out
    bool is_pinned;       // each to one of the first CPUs
    int slots;            // trials at once
    uint64_t model_stamp; // changes with the model's files
} cb_runner;

// Finds the program and the GPUs. Close the runner whatever the result.
cb_status cb_runner_open(cb_runner *runner, const cb_machine_settings *machine, cb_error *err);
void cb_runner_close(cb_runner *runner);

// Once the search has read its inputs, decides how many trials of `trial_bytes` run at once.
cb_status cb_runner_plan(cb_runner *runner, const cb_tuner *tuner, const cb_session *session,
                         size_t trial_bytes, cb_error *err);

// Gives each of these trials a turn, all at once, and records how each has ended.
cb_status cb_runner_run(const cb_runner *runner, cb_tuner *tuner, const int *ids, int count,
                        cb_error *err);

// The call has been cancelled, or --max-minutes is used up.
bool cb_tuner_should_stop(const cb_tuner *tuner);

#endif
