// corebert tune
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/terminal/console.h"
#include "cli/terminal/results.h"
#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/figure.h"
#include "core/base/memory.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "lib/command.h"
#include "lib/context.h"
#include "lib/tune/tuner.h"

enum { USUAL_TRIALS = 8, MOST_CRASHES = 2 };

static cb_status start_search(cb_tuner *t, cb_error *err) {
    const cb_tune_settings *s = &t->job.settings.tuning;
    const int64_t grid = cb_space_grid_size(&t->space);
    const int64_t trials = s->method == CB_GRID_SEARCH
                               ? (s->trials ? CB_MIN(s->trials, grid) : grid)
                           : s->trials ? s->trials
                                       : USUAL_TRIALS;
    bool can_mutate = false;
    for (int i = 0; i < t->space.count; i++)
        can_mutate |= t->space.dimensions[i].is_mutable;
    if (s->method == CB_PBT && !can_mutate)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "none of the space's flags can change during a run, as pbt needs. Add lr, "
                       "or choose another --search.");
    if (trials > CB_MOST_TRIALS)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "the grid has %s points, and a search at most %d trials. Give --trials how "
                       "many of them to try.",
                       cb_format_count(grid).text, CB_MOST_TRIALS);
    t->search = (cb_search){s->method, &t->space, (uint64_t)t->job.settings.recipe.seed,
                            .lower_is_better = cb_metric_is_error(t->job.scoring.metric),
                            .reduction = (int)s->reduction};
    return cb_search_start(&t->search, (int)trials, err);
}

// One thread for each trial wastes the least, so as many run as there are cores and memory for.
static cb_status share_machine(cb_tuner *t, cb_error *err) {
    const cb_session *session = &t->job.session;
    CB_TRY(cb_job_plan_model(&t->job, 0, err));
    const uint64_t limit = cb_memory_limit(session->machine.memory_bytes, &t->machine);
    const int64_t fitting = limit > 0 ? CB_MAX(limit / t->job.memory_bytes, 1) : CB_MOST_TRIALS,
                  wanted = t->job.settings.tuning.parallel;
    t->cpu_count = session->plan.threads;
    t->slots = t->gpu_count > 0 ? t->gpu_count : (int)CB_MIN(fitting, t->cpu_count);
    t->slots =
        (int)CB_MIN(t->slots, wanted > 0 ? CB_MIN(wanted, t->search.count) : t->search.count);
    if (!session->plan.pinned)
        return CB_OK;
    CB_TRY(CB_NEW(t->cpus, t->cpu_count, err));
    memcpy(t->cpus, session->machine.cpus, t->cpu_count * sizeof *t->cpus);
    return CB_OK;
}

// Every trial keeps its model, and each that is under way its checkpoints too.
static uint64_t disk_bytes(const cb_tuner *t) {
    const uint64_t model = sizeof(float) * cb_model_weight_count(&t->job.model);
    const int under_way = cb_search_has_rounds(&t->search) ? t->search.count : t->slots;
    return under_way * cb_checkpoints_disk_bytes(&t->job.model, true) +
           (t->search.count - under_way + 2) * model;
}

static cb_status brief(const cb_tuner *t, cb_error *err) {
    const cb_job *job = &t->job;
    const uint64_t space = cb_disk_space(job->output), needed = disk_bytes(t);
    if (space < needed && space + cb_bytes_under(job->folder.path) < needed)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the trials need up to %s of disk, but only %s is free. Give fewer "
                       "--trials, or another --output.",
                       job->folder.output.path, cb_format_bytes(needed).text,
                       cb_format_bytes(space).text);
    if (job->settings.dry_run && job->settings.json)
        return cb_print_json(json_pack("{s:s, s:o, s:o, s:i, s:f}", "status", "dry-run", "output",
                                       cb_json_string(job->output), "trials",
                                       cb_tuner_trials_json(t), "parallel", t->slots, "disk_mb",
                                       (double)needed / 1e6),
                             err);
    cb_console_facts_are_results(job->settings.dry_run);
    if (t->gpu_count > 0)
        cb_log_fact("device", "a trial on each of %s",
                    cb_format_amount(t->gpu_count, "CUDA device").text);
    else
        cb_session_log(&job->session);
    job->kind->tell(job);
    cb_log_fact("search", "%s of %s by dev %s, %d at once", CB_SEARCH_METHODS[t->search.method],
                cb_format_amount(t->search.count, "trial").text,
                CB_METRIC_NAMES[job->scoring.metric], t->slots);
    cb_log_fact("output", "%s, up to %s of disk", job->folder.output.path,
                cb_format_bytes(needed).text);
    for (int i = 0; i < job->findings.count; i++)
        cb_log_finding(&job->findings.items[i]);
    return CB_OK;
}

// A search that was just killed may still have processes on their way out.
static void await_folder(const char *path) {
    cb_error ignored;
    for (int tries = 0, lock; tries < 40 && cb_is_folder(path); tries++, usleep(50000))
        if (cb_folder_lock(path, &lock, &ignored) == CB_OK && close(lock) == 0)
            break;
}

static cb_status restore(cb_tuner *t, cb_error *err) {
    json_t *stored = NULL;
    cb_status status =
        cb_json_read_versioned(t->job.output, CB_SEARCH_FILE, CB_SEARCH_VERSION, &stored, err);
    if (status == CB_OK && stored) {
        cb_log(CB_NOTE, "Resuming the search.");
        status = cb_search_restore(&t->search, stored, t->job.output, err);
    }
    json_decref(stored);
    return status;
}

static cb_status identify(cb_tuner *t, cb_error *err) {
    json_t *space = cb_space_json(&t->space);
    uint64_t hash = 0;
    const cb_status status = cb_json_hash(space, &hash, err);
    json_decref(space);
    CB_TRY(status);
    json_t *search =
        json_pack("{s:s, s:i, s:o, s:o?}", "search", CB_SEARCH_METHODS[t->search.method], "trials",
                  t->search.count, "space", cb_contents_json(hash), "reduction-factor",
                  t->search.method == CB_ASHA ? json_integer(t->search.reduction) : NULL);
    return cb_job_identify(&t->job, search, err);
}

static cb_status read_inputs(void *context) {
    cb_tuner *t = context;
    cb_job *job = &t->job;
    cb_error *err = job->err;
    cb_search_free(&t->search);
    cb_space_free(&t->space);
    CB_TRY(cb_tuner_read_space(t, err));
    CB_TRY(cb_job_read_inputs(job, err));
    if (job->sources[CB_DEV_SPLIT].rows == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "a search needs scores to go by. Give --dev the rows to score, or --data a "
                       "file to split.");
    CB_TRY(cb_tuner_complete_space(t, err));
    CB_TRY(start_search(t, err));
    return identify(t, err);
}

// All that needs threads, before any process is forked.
static cb_status set_up(void *context) {
    static const char *const own_files[] = {CB_SEARCH_FILE, CB_TRIALS_FOLDER, NULL};
    cb_tuner *t = context;
    cb_job *job = &t->job;
    cb_error *err = job->err;
    CB_TRY(cb_job_read_with_defaults(job, read_inputs, t, err));
    CB_TRY(share_machine(t, err));
    if (!job->settings.dry_run)
        await_folder(job->output);
    CB_TRY(cb_job_open_folder(job, own_files, err));
    if (!job->settings.dry_run)
        CB_TRY(job->folder.summary && job->settings.examples ? cb_job_write_report(job, NULL, err)
                                                             : cb_job_remove_examples(job, err));
    if (job->folder.summary)
        return CB_OK;
    CB_TRY(brief(t, err));
    return job->settings.dry_run ? CB_OK : restore(t, err);
}

static cb_status save(const cb_tuner *t, cb_error *err) {
    return cb_json_write_in(t->job.output, CB_SEARCH_FILE, cb_search_json(&t->search), err);
}

// Carries out what has been decided and saved. Each step may be repeated after a kill.
static cb_status tidy_trials(cb_tuner *t, cb_error *err) {
    for (int id = 0; id < t->search.count; id++) {
        cb_trial *trial = &t->search.trials[id];
        char folder[CB_PATH_SIZE];
        CB_TRY(cb_trial_folder(folder, t, id, err));
        if (!cb_trial_is_active(trial))
            CB_TRY(cb_checkpoints_remove(folder, err));
        if (trial->donor == CB_NO_TRIAL)
            continue;
        CB_TRY(cb_trial_inherit(t, id, err));
        json_object_set(trial->facts, "dev",
                        json_object_get(t->search.trials[trial->donor].facts, "dev"));
        trial->donor = CB_NO_TRIAL;
    }
    return save(t, err);
}

// A trial's own fault is marked, and the machine's ends the search. A killed trial gets a second
// chance, as the kill may not have been about it.
static cb_status judge_turn(cb_tuner *t, cb_turn *turn, cb_error *err) {
    cb_trial *trial = &t->search.trials[turn->id];
    if (turn->status == CB_OK)
        return cb_trial_record(t, turn->id, err);
    if (turn->status == CB_STOPPED || (turn->signal && cb_tuner_should_stop(t)))
        return CB_OK;
    if (turn->signal) {
        const json_int_t crashes = cb_integer_at(trial->facts, "crashes") + 1;
        json_object_set_new(trial->facts, "crashes", json_integer(crashes));
        cb_error_set(&turn->error, "its process was ended by a signal: %s.",
                     strsignal(turn->signal));
        if (crashes < MOST_CRASHES) {
            cb_log(CB_WARNING, "trial %d goes on from its checkpoint, as %s", turn->id,
                   turn->error.message);
            return CB_OK;
        }
    } else if (turn->status == CB_FAILED) {
        return CB_FAIL(err, CB_FAILED, "trial %d: %s", turn->id, turn->error.message);
    }
    trial->status = CB_TRIAL_FAILED;
    json_object_set_new(trial->facts, "reason", cb_json_string(turn->error.message));
    cb_log(CB_WARNING, "trial %d failed: %s", turn->id, turn->error.message);
    return CB_OK;
}

static void show_status(const cb_tuner *t) {
    json_t *trials = cb_tuner_trials_json(t);
    cb_log(
        CB_NOTE, "%s, %s",
        cb_format_amount((uint64_t)cb_number_at(t->search.facts, "checkpoints"), "checkpoint").text,
        cb_format_amount(json_array_size(t->search.lineage), "perturbation").text);
    cb_log_progress_end();
    cb_tuner_show(t, trials, stderr);
    json_decref(trials);
}

// Turns are about equally long, so they go in waves, and a small wave gets more cores each.
static cb_status run_wave(cb_tuner *t, const int *ids, int count, cb_turn *turns, cb_error *err) {
    const double start = cb_wall_seconds();
    for (int i = 0; i < count; i++)
        turns[i].id = ids[i];
    CB_TRY(cb_tuner_run_turns(t, turns, count, err));
    for (int i = 0; i < count; i++)
        CB_TRY(judge_turn(t, &turns[i], err));
    cb_tuner_count(t, "seconds", cb_wall_seconds() - start);
    return save(t, err);
}

static cb_status run_rounds(cb_tuner *t, cb_turn *turns, cb_error *err) {
    const double SHOWING_SECONDS = 5;
    bool has_more = true;
    for (double shown = cb_wall_seconds();;) {
        int ids[CB_MOST_TRIALS];
        CB_TRY(tidy_trials(t, err));
        const int due = cb_search_due(&t->search, t->slots, ids);
        if (!has_more || (due > 0 && cb_tuner_should_stop(t)))
            break;
        if (cb_wall_seconds() - shown > SHOWING_SECONDS && due > 0) {
            show_status(t);
            shown = cb_wall_seconds();
        }
        has_more = due > 0 || cb_search_decide(&t->search);
        CB_TRY(due > 0 ? run_wave(t, ids, due, turns, err) : save(t, err));
    }
    cb_log_progress_end();
    if (has_more)
        cb_log(CB_WARNING, "the search was cut short. Run the same command again to go on.");
    return cb_tuner_conclude(t, !has_more, err);
}

static cb_status tune(cb_tuner *t, char *data_path, cb_error *err) {
    cb_job *job = &t->job;
    cb_train_settings *s = &job->settings;
    if (s->stop_after || s->phases)
        return CB_FAIL(err, CB_BAD_INPUT, "--%s is for a single run. Leave it out%s.",
                       s->phases ? "phases" : "stop-after",
                       s->phases ? "" : ", or give --max-minutes");
    if (s->tuning.is_smoke_test)
        CB_TRY(cb_tuner_fake_inputs(t, data_path, err));
    s->data.halves_dev = true;
    t->machine = job->session.settings;
    CB_TRY(cb_tuner_find_gpus(t, err));
    if (t->gpu_count > 0)
        job->session.settings.device = "cpu";
    CB_TRY(cb_session_run(&job->session, set_up, t, err));
    if (s->dry_run)
        return CB_OK;
    if (job->folder.summary) {
        cb_log(CB_NOTE, "This search has already finished.");
    } else {
        cb_turn *turns;
        CB_TRY(CB_NEW(turns, t->slots, err));
        cb_save_when_cancelled();
        const cb_status status = run_rounds(t, turns, err);
        free(turns);
        CB_TRY(status);
    }
    CB_TRY(cb_tuner_print(t, err));
    return cb_summary_is_finished(job->folder.summary) ? CB_OK : CB_STOPPED;
}

static cb_status run(cb_given given, cb_error *err) {
    char data_path[CB_PATH_SIZE];
    cb_tuner t = {.job = {.kind = &CB_FINE_TUNING, .err = err, .started_at = cb_wall_seconds()}};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); // if it was ignored, the trials could not be waited for
    cb_status status = cb_job_take_settings(&t.job, &CB_TUNE.usage, given, err);
    if (status == CB_OK)
        status = tune(&t, data_path, err);
    cb_search_free(&t.search);
    cb_space_free(&t.space);
    cb_job_free(&t.job);
    free(t.cpus);
    return status;
}

const cb_command CB_TUNE = {
    {"tune", "(--data FILE | --train FILE --dev FILE | --task-name NAME) [flags]",
     "Search for a good recipe, and keep the best model.",
     "corebert tune --data reviews.csv --search pbt --trials 8 --max-minutes 60\n"
     "corebert tune --smoke-test",
     .groups = CB_TUNE_GROUPS},
    run,
};
