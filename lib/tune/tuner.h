// A search, from the flags of `corebert tune` to its result. It is a fine-tuning job that reads its
// inputs once, and then forks a process for each turn of each trial.
#ifndef CB_LIB_TUNE_TUNER_H
#define CB_LIB_TUNE_TUNER_H

#include "core/io/json.h"
#include "core/tune/search.h"
#include "lib/train/job.h"

typedef struct {
    cb_job job;                  // its folder is the search's, and holds the best model
    cb_machine_settings machine; // as the flags have them
    cb_space space;
    cb_search search;
    int gpus[CB_MOST_TRIALS], gpu_count; // those that work
    int *cpus, cpu_count;                // to share out
    int slots;                           // trials at once
} cb_tuner;

// space.c: reads --space, before the job's inputs.
cb_status cb_tuner_read_space(cb_tuner *tuner, cb_error *err);
// space.c: after them, makes the default space if there is no other.
cb_status cb_tuner_complete_space(cb_tuner *tuner, cb_error *err);
// space.c: a config's value as its flag takes it.
cb_json_excerpt cb_value_text(const json_t *value);

// trial.c
cb_status cb_trial_folder(char *path, const cb_tuner *tuner, int id, cb_error *err);
// trial.c: in a process of its own, takes the trial through its next evaluation.
cb_status cb_trial_take_turn(cb_tuner *tuner, int id, cb_error *err);
// trial.c: takes in what that left in its folder, and keeps its model if it is the best so far.
cb_status cb_trial_record(cb_tuner *tuner, int id, cb_error *err);
// trial.c: gives it its donor's files.
cb_status cb_trial_inherit(const cb_tuner *tuner, int id, cb_error *err);

typedef struct {
    int id;
    cb_status status; // CB_STOPPED if it was cut short
    int signal;       // that killed it, or 0
    cb_error error;
    volatile double epochs;
} cb_turn;

// processes.c: finds the GPUs without touching them, which would bar later processes from them.
cb_status cb_tuner_find_gpus(cb_tuner *tuner, cb_error *err);
// processes.c: runs these turns at once, on disjoint cores, until all have ended.
cb_status cb_tuner_run_turns(cb_tuner *tuner, cb_turn *turns, int count, cb_error *err);
// processes.c: a signal has come, or --max-minutes is used up.
bool cb_tuner_should_stop(const cb_tuner *tuner);

// result.c: the table of trials.
void cb_tuner_show(const cb_tuner *tuner, const json_t *trials, FILE *stream);
json_t *cb_tuner_trials_json(const cb_tuner *tuner);
// result.c: scores the best model, and writes the summary and the report.
cb_status cb_tuner_conclude(cb_tuner *tuner, bool is_finished, cb_error *err);
cb_status cb_tuner_print(const cb_tuner *tuner, cb_error *err);

// smoke.c: replaces the data and the model with made-up ones. `path` is room for the data's.
cb_status cb_tuner_fake_inputs(cb_tuner *tuner, char *path, cb_error *err);

// Adds to one of the search's counts.
static inline void cb_tuner_count(const cb_tuner *tuner, const char *key, double more) {
    json_t *facts = tuner->search.facts;
    json_object_set_new(facts, key, json_real(cb_number_at(facts, key) + more));
}

#endif
