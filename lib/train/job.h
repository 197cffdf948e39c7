// A job of `corebert train` or `pretrain`, from its flags to its result. Each stage has a file, and
// so has each kind of job.
#ifndef CB_LIB_TRAIN_JOB_H
#define CB_LIB_TRAIN_JOB_H

#include "core/base/figure.h"
#include "core/io/folder.h"
#include "core/model/weights.h"
#include "core/run/checkpoint.h"
#include "core/run/folder.h"
#include "core/train/data_parallel.h"
#include "lib/model_files.h"
#include "lib/options/config_file.h"
#include "lib/session.h"
#include "lib/shards.h"
#include "lib/splits.h"

typedef enum { CB_UNWEIGHTED, CB_BALANCED } cb_class_weighting;

// What only Ludwig's command line has.
typedef struct {
    const char *definition; // YAML itself
    const char *directory, *experiment, *model_name, *data_format;
    int logging_level;
    bool comet, skips_saving;
} cb_ludwig_settings;

// What only pre-training has.
typedef struct {
    const char *shape; // a config file, instead of the model
    int objective;     // among CB_OBJECTIVE_NAMES, or CB_UNSET
    cb_mask_settings masks;
    int64_t eval_rows;
    bool allows_duplicates;
    // UER-py's.
    cb_list targets;
    int64_t world_size;
    bool ties_weights;
    const char *unused;
} cb_pretrain_settings;

// What only a search has.
typedef struct {
    int method; // a cb_search_method
    const char *space;
    int64_t trials, parallel, reduction; // 0 if not given
    bool is_smoke_test;
    const char *unused;
} cb_tune_settings;

typedef struct {
    const char *model, *tokenizer;
    cb_data_settings data;
    cb_column_settings columns;
    int metric; // a cb_metric, or CB_UNSET
    const char *positive_label;
    cb_class_weighting class_weights;
    int64_t freeze; // layers, or CB_UNSET
    bool freeze_encoder, raw_targets;
    cb_recipe recipe;
    const char *phases;
    const char *output, *config;
    int64_t log_interval, save_interval, stop_after, keep_every; // steps; 0 if not given
    double max_minutes, rank_timeout;
    bool no_mpi;
    bool dry_run, overwrite, profile, examples, json;
    cb_ludwig_settings ludwig;
    cb_pretrain_settings pretraining;
    cb_tune_settings tuning;
} cb_train_settings;

typedef struct cb_job cb_job;

// Raise it with any change to what a command without flags does: see defaults.c.
enum { CB_DEFAULTS_VERSION = 2 };

// The same command's run, from a release with other defaults.
typedef struct {
    json_t *defaults; // as its run.json has them; NULL if there is no such run
    char output[CB_PATH_SIZE], folder[CB_PATH_SIZE]; // its --output, and where its files are
} cb_earlier_run;

// Over this start's steps.
typedef struct {
    double steps, seconds, waiting_seconds, summed_bytes;
} cb_traffic;

typedef struct {
    cb_traffic traffic; // the mean of the ranks'
    int slowest_rank;
    cb_ending ending;
    int64_t resumed_from;
    bool has_model;
    cb_metrics scores[CB_SPLITS]; // of the parts that were scored at the end
} cb_outcome;

typedef struct {
    const cb_usage *usage;
    int saved_groups; // its first groups say what is trained, and are saved to repeat it
    // Reads and checks the data and the model's files, and completes the recipe.
    cb_status (*read_inputs)(cb_job *job, cb_error *err);
    // What a run's identity has beside its data, model and recipe.
    json_t *(*identify)(const cb_job *job);
    // Tells of the data, and says the same for a dry run's JSON.
    void (*tell)(const cb_job *job);
    json_t *(*describe)(const cb_job *job);
    // Puts what was detected or chosen into a copy of the settings. `path` is room for one.
    void (*resolve)(const cb_job *job, cb_train_settings *settings, char *path);
    cb_status (*write_config)(const cb_job *job, const char *path, cb_error *err);
    // Adds a finding if the finished model has learnt nothing, and returns it; or NULL.
    cb_finding *(*judge)(cb_job *job, const cb_outcome *outcome);
} cb_job_kind;

extern const cb_job_kind CB_FINE_TUNING, CB_PRETRAINING;

struct cb_job {
    cb_train_settings settings;
    const cb_job_kind *kind;
    cb_session session;
    cb_config_file config;
    double started_at; // by the clock
    cb_comm *comm;     // NULL for a process alone
    cb_error *err;

    // The kind's read_inputs()
    cb_splits parts; // in fine-tuning, as is:
    cb_task task;
    cb_shards shards;             // in pre-training
    cb_source sources[CB_SPLITS]; // one that was not given has no rows
    cb_model_files files;
    cb_weight_source weights;
    cb_model_spec spec; // only its config and heads
    cb_scoring scoring;
    cb_learning_rate_basis learning_rate_basis;
    cb_findings findings;

    cb_recipe given_recipe; // before it was completed
    cb_earlier_run earlier;

    // inputs.c
    cb_recipe *phases; // after the first
    cb_model model;
    size_t memory_bytes;

    // identity.c
    json_t *identity, *defaults;
    char output[CB_PATH_SIZE]; // once the folder is open, where the run's files are

    cb_run_folder folder;
    cb_checkpoints checkpoints;
    cb_run_state state;
    json_t *details; // details.c

    // For a search's trial, else NULL.
    const int64_t *pause_after; // it stops after its first evaluation beyond this step
    volatile double *epochs;    // is kept up to date
};

// flags.c
extern const cb_option_group CB_TRAIN_GROUPS[], CB_PRETRAIN_GROUPS[], CB_TUNE_GROUPS[];
extern const cb_option CB_RECIPE_OPTIONS[];

// phases.c: one of those, by any of its names.
cb_status cb_recipe_flag_find(cb_text name, const cb_option **option, cb_error *err);
cb_status cb_recipe_flag_set(cb_recipe *recipe, const cb_option *option, const char *text,
                             cb_error *err);
bool cb_recipe_flag_can_change(const char *name, bool counts_steps); // during a run
// phases.c: appends those of --phases to the completed recipe.
cb_status cb_job_read_phases(cb_job *job, cb_error *err);

// command.c: takes an identified job through its folder, and leaves its summary there.
cb_status cb_job_carry_out(cb_job *job, cb_error *err);
void cb_job_free(cb_job *job);

// Reads a job's inputs, and identifies it.
typedef cb_status cb_job_reader(void *context);
// defaults.c: calls that under the defaults of the command's earlier run, if it has one, and else
// under today's. It may be called more than once.
cb_status cb_job_read_with_defaults(cb_job *job, cb_job_reader *read, void *context, cb_error *err);
// defaults.c: what run.json keeps for that.
json_t *cb_job_defaults_json(const cb_job *job);

// settings.c: takes the defaults, then a config file, then the words of the command line.
cb_status cb_job_take_settings(cb_job *job, const cb_usage *usage, cb_given given, cb_error *err);
// settings.c: puts what was detected or chosen into a copy of them. `path` is room for one.
void cb_job_resolve_settings(const cb_job *job, cb_train_settings *settings, char *path);
// settings.c: writes that as a config file in the run's folder.
cb_status cb_job_save_settings(const cb_job *job, cb_error *err);

// inputs.c: reads and checks everything, and plans the model.
cb_status cb_job_read_inputs(cb_job *job, cb_error *err);
// inputs.c: undoes that, and the job's identity.
void cb_job_free_inputs(cb_job *job);
// inputs.c: the second half of that, for a recipe that has changed.
cb_status cb_job_plan(cb_job *job, cb_error *err);
// inputs.c: puts --metric in the place of the scoring's own.
cb_status cb_job_choose_metric(cb_job *job, cb_error *err);
// inputs.c: plans the model again, with at most this token budget.
cb_status cb_job_plan_model(cb_job *job, int token_budget, cb_error *err);
// identity.c: says what makes this run this run, and where it goes.
// It takes over `more`, which may be NULL, for that.
cb_status cb_job_identify(cb_job *job, json_t *more, cb_error *err);
// folder.c: opens it, or for a dry run checks it. `other_files` is as in cb_run_identity.
cb_status cb_job_open_folder(cb_job *job, const char *const *other_files, cb_error *err);
// folder.c: writes summary.json. A finished run then takes the place of the one that it replaces.
cb_status cb_job_summarize(cb_job *job, json_t *summary, cb_error *err);
// identity.c: the folders that this command could have written before: the one that it names, or
// those under runs/ that are named for its data and model.
cb_status cb_job_list_outputs(const cb_job *job, cb_paths *folders, bool *is_named, cb_error *err);
// briefing.c: tells what is about to happen; for a dry run that is the result.
cb_status cb_job_brief(const cb_job *job, cb_error *err);
// details.c: starts the folder's details.json, keeping the scores of a checkpoint's best model.
cb_status cb_job_start_details(cb_job *job, cb_error *err);
// details.c: whether it has that part's scores, for the model that is kept.
bool cb_job_has_details(const cb_job *job, cb_split part);
cb_status cb_job_note_scores(cb_job *job, cb_split part, const cb_accumulator *accumulator,
                             cb_error *err);
// details.c: takes the rows' texts out of a finished run's details and report.
cb_status cb_job_remove_examples(cb_job *job, cb_error *err);
// details.c: writes report.html.
cb_status cb_job_write_report(const cb_job *job, json_t *summary, cb_error *err);
// details.c: writes the file. This start's steps took `seconds`.
cb_status cb_job_write_details(cb_job *job, double seconds, cb_error *err);
// course.c: the loop's settings, but for its ledger and its functions.
cb_training cb_job_training(cb_job *job);
// course.c: writes the tokenizer's files and the config.
cb_status cb_job_describe_model(const cb_job *job, const char *folder, cb_error *err);
// course.c: trains, scores the other parts, and writes the folder. Gives the summary.
cb_status cb_job_train(cb_job *job, json_t **summary, cb_error *err);

// ranks.c: joins the launcher's other ranks, if there are any, and takes a part of the machine.
// `status` is how the job has fared so far.
cb_status cb_job_join(cb_job *job, cb_status status, cb_error *err);
// ranks.c: gives the whole group's status. An error that has been told is left empty.
cb_status cb_job_leave(cb_job *job, cb_status status, cb_error *err);
// ranks.c: checks that this rank is about to do what rank 0 is.
cb_status cb_job_compare_ranks(const cb_job *job, cb_error *err);
// ranks.c: tells of the ranks, or of how to start them.
void cb_job_tell_ranks(const cb_job *job);

// follower.c: only rank 0 has the folder, and tells the others what to do. They do it here,
cb_status cb_job_follow(cb_job *job, cb_error *err);
// and it tells them with these: whether there is training to do;
cb_status cb_job_announce(const cb_job *job, bool *will_train, cb_error *err);
// where the allocated model and the state start from;
cb_status cb_job_align(cb_job *job, cb_error *err);
// after training, each part to score and with which weights;
cb_status cb_job_order_scoring(cb_job *job, cb_split part, bool has_new_weights, cb_error *err);
// and that there is no more. This gathers their traffic.
cb_status cb_job_dismiss(cb_job *job, cb_outcome *outcome, cb_error *err);
void cb_traffic_add(cb_traffic *traffic, const cb_step *step);

// verdict.c: fine-tuning's judge().
cb_finding *cb_job_judge_task(cb_job *job, const cb_outcome *outcome);
// verdict.c: makes the finding's fix a wrong rate or too few steps, if either is likely.
bool cb_job_blame_recipe(const cb_job *job, cb_finding *finding);
// summary.c: says how the run ended, and what looks wrong with the model.
void cb_job_tell_outcome(cb_job *job, const cb_outcome *outcome);
// summary.c: what summary.json holds.
json_t *cb_job_summary(const cb_job *job, const cb_outcome *outcome);
// summary.c: prints that as the command's result.
cb_status cb_job_print_summary(const cb_job *job, json_t *summary, cb_error *err);

#endif
