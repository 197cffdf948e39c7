// A search, from the options of `corebert tune` to its result. A trial is an ordinary run in a
// folder of its own, and a turn is one process that trains it up to its next evaluation.
#ifndef CB_LIB_TUNE_TUNER_H
#define CB_LIB_TUNE_TUNER_H

#include "core/io/json.h"
#include "core/tune/search.h"
#include "lib/train/outputs.h"

typedef struct {
    cb_train_settings settings; // as given
    cb_recipe recipe;           // the trials', but for what is searched
    cb_inputs inputs;
    cb_identity identity;
    cb_run_folder folder; // which holds the best model
    cb_space space;
    cb_search search;
    double started_at;
    char smoke_data[CB_PATH_SIZE];
    char vocabulary[CB_PATH_SIZE]; // the folder of one that an earlier release learnt; or empty
} cb_tuner;

// space.c: reads --space, before the inputs.
cb_status cb_tuner_read_space(cb_tuner *tuner, cb_error *err);
// space.c: after them, sets the trials' recipe and makes the default space if there is no other. A
// search that an earlier release started in `earlier_folder`, which may be NULL, keeps its own.
cb_status cb_tuner_complete_space(cb_tuner *tuner, const char *earlier_folder, cb_error *err);
// space.c: a config's value as its option takes it.
cb_json_excerpt cb_value_text(const json_t *value);
// space.c: sets the recipe's options to the config's values.
cb_status cb_tuner_configure(const cb_tuner *tuner, const json_t *config, cb_recipe *recipe,
                             cb_error *err);

// trial.c
cb_status cb_trial_folder(char *path, const cb_tuner *tuner, int id, cb_error *err);
// trial.c: appends its --phases, or nothing if it has only one.
cb_status cb_trial_format_phases(const cb_tuner *tuner, int id, cb_buffer *text, cb_error *err);
// trial.c: reads the summary of its last turn, and keeps its model if it is the best so far.
cb_status cb_trial_record(cb_tuner *tuner, int id, cb_error *err);
// trial.c: gives it its donor's files.
cb_status cb_trial_inherit(const cb_tuner *tuner, int id, cb_error *err);

// result.c
json_t *cb_tuner_trials_json(const cb_tuner *tuner);
// result.c: scores the best model, and writes the summary and the report. `parallel` is how many
// trials ran at once.
cb_status cb_tuner_conclude(cb_tuner *tuner, bool is_finished, int parallel, cb_error *err);

// smoke.c: replaces the data and the model with made-up ones.
cb_status cb_tuner_make_smoke_inputs(cb_tuner *tuner, cb_error *err);

static inline double cb_trial_epochs(const cb_tuner *tuner, const cb_trial *trial) {
    return (double)trial->rows / (double)tuner->inputs.sources[CB_TRAIN_SPLIT].rows;
}

// Adds to one of the search's counts.
static inline void cb_tuner_count(const cb_tuner *tuner, const char *key, double more) {
    json_t *facts = tuner->search.facts;
    json_object_set_new(facts, key, json_real(cb_number_at(facts, key) + more));
}

#endif
