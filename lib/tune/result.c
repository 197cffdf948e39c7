// What a search has found.
#include "config.h"

#include <math.h>
#include <stdlib.h>

#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "core/run/split_file.h"
#include "lib/context.h"
#include "lib/tune/tuner.h"

json_t *cb_tuner_trials_json(const cb_tuner *t) {
    json_t *trials = json_array();
    for (int id = 0; id < t->search.count; id++) {
        const cb_trial *trial = &t->search.trials[id];
        // clang-format off
        json_array_append_new(trials, json_pack("{s:i, s:s, s:O, s:O?, s:f, s:o, s:O?}",
            "id", id,
            "status", CB_TRIAL_STATUSES[trial->status],
            "config", trial->config,
            "dev", json_object_get(trial->facts, "dev"),
            "epoch", (double)trial->rows / (double)t->job.sources[CB_TRAIN_SPLIT].rows,
            "score", cb_json_number(trial->score),
            "reason", json_object_get(trial->facts, "reason")));
        // clang-format on
    }
    return trials;
}

// The heading if `trial` is NULL. Returns the next cell.
static cb_json_excerpt *fill_row(const cb_tuner *t, const json_t *trial, cb_json_excerpt *cell) {
    const char *metric = CB_METRIC_NAMES[t->job.scoring.metric];
    const size_t size = sizeof cell->text;
    *cell++ = trial ? cb_value_text(json_object_get(trial, "id")) : (cb_json_excerpt){"trial"};
    *cell++ = trial ? cb_value_text(json_object_get(trial, "status")) : (cb_json_excerpt){"status"};
    for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count; d++)
        cb_string_append(
            cell++->text, size, "%s",
            trial ? cb_value_text(json_object_get(json_object_get(trial, "config"), d->name)).text
                  : d->name);
    if (trial)
        cb_string_append(cell++->text, size, "%.3g", cb_score_at(trial, "epoch"));
    else
        *cell++ = (cb_json_excerpt){"epoch"};
    cb_string_append(cell++->text, size, "%s",
                     trial ? cb_format_metric(metric, cb_score_at(trial, "score")).text : metric);
    cb_string_append(
        cell++->text, size, "%s",
        trial ? cb_format_metric(metric, cb_score_at(json_object_get(trial, "dev"), metric)).text
              : "best");
    return cell;
}

// Without memory there is no table.
void cb_tuner_show(const cb_tuner *t, const json_t *trials, FILE *stream) {
    const int rows = 1 + (int)json_array_size(trials), columns = 5 + t->space.count;
    cb_error ignored;
    cb_json_excerpt *texts, *next;
    const char **cells = NULL;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers is meant
    if (CB_NEW(texts, (size_t)rows * columns, &ignored) == CB_OK &&
        CB_NEW(cells, (size_t)rows * columns, &ignored) == CB_OK) {
        next = fill_row(t, NULL, texts);
        for (int i = 1; i < rows; i++)
            next = fill_row(t, json_array_get(trials, i - 1), next);
        for (int i = 0; i < rows * columns; i++)
            cells[i] = texts[i].text;
        cb_format_table(stream, cells, rows, columns);
    }
    free(texts);
    free(cells);
}

static cb_status score_winner(void *context) {
    cb_tuner *t = context;
    cb_job *job = &t->job;
    cb_error *err = job->err;
    cb_model_spec spec = job->spec;
    char path[CB_PATH_SIZE];
    size_t bytes;
    cb_metrics test;
    cb_accumulator accumulator;
    spec.max_length = job->sources[CB_TEST_SPLIT].longest;
    cb_model_free(&job->model);
    CB_TRY(cb_session_plan_model(&job->session, &job->model, spec, &bytes, err));
    CB_TRY(cb_model_allocate(&job->model, err));
    CB_TRY(cb_path_join(path, job->output, CB_WEIGHTS_FILE, err));
    CB_TRY(cb_weights_restore(&job->model, CB_VALUE, path, err));
    const cb_status status = cb_evaluate(&job->model, job->sources[CB_TEST_SPLIT], job->scoring,
                                         &(cb_callbacks){0}, &accumulator, &test, err);
    cb_accumulator_free(&accumulator);
    CB_TRY(status);
    cb_json_merge(json_object_get(job->folder.summary, "best"),
                  json_pack("{s:o, s:o}", "test", cb_metrics_json(&test), "standard_error",
                            cb_json_number(test.standard_error)));
    return CB_OK;
}

static json_t *summarize(const cb_tuner *t, bool is_finished) {
    const json_t *facts = t->search.facts;
    const double tokens = cb_number_at(facts, "tokens"), seconds = cb_number_at(facts, "seconds");
    // clang-format off
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o?, s:i, s:I, s:I, s:I, s:f, s:f}",
        "version", PACKAGE_VERSION,
        "status", is_finished ? CB_STATUS_FINISHED : "interrupted",
        "search", CB_SEARCH_METHODS[t->search.method],
        "metric", CB_METRIC_NAMES[t->job.scoring.metric],
        "trials", cb_tuner_trials_json(t),
        "best", json_copy(json_object_get(facts, "best")),
        "parallel", t->slots,
        "checkpoints", (json_int_t)cb_number_at(facts, "checkpoints"),
        "perturbations", (json_int_t)json_array_size(t->search.lineage),
        "tokens", (json_int_t)tokens,
        "seconds", seconds,
        "tokens_per_second", seconds > 0 ? tokens / seconds : 0);
    // clang-format on
}

// Whoever sent a signal may not wait for the scoring.
cb_status cb_tuner_conclude(cb_tuner *t, bool is_finished, cb_error *err) {
    cb_job *job = &t->job;
    const bool has_winner = json_object_get(t->search.facts, "best");
    if (is_finished && !has_winner)
        return CB_FAIL(err, CB_FAILED,
                       "every trial failed. The reasons stand above, and in %s/" CB_SEARCH_FILE
                       ". Give --space other values.",
                       job->output);
    job->folder.summary = summarize(t, is_finished);
    json_object_set_new(json_object_get(job->folder.summary, "best"), "model",
                        cb_json_string(is_finished ? job->folder.output.path : job->output));
    CB_TRY(cb_split_file_write(job->output, job->parts.records, &job->parts.layout, err));
    job->session = (cb_session){.settings = t->machine};
    if (has_winner && job->sources[CB_TEST_SPLIT].rows > 0 && (is_finished || !cb_cancel_reason()))
        CB_TRY(cb_session_run(&job->session, score_winner, t, err));
    CB_TRY(cb_job_write_report(job, job->folder.summary, err));
    return cb_job_summarize(job, job->folder.summary, err);
}

static void print_winner(const cb_tuner *t, const json_t *best) {
    const char *metric = CB_METRIC_NAMES[t->job.scoring.metric], *output = t->job.output;
    const json_t *dev = json_object_get(best, "dev"), *test = json_object_get(best, "test");
    printf(
        "Trial %s is the best, with %s %s on the %s that steered the search, which flatters it.\n",
        cb_value_text(json_object_get(best, "id")).text, metric,
        cb_format_metric(metric, cb_score_at(dev, metric)).text,
        cb_format_amount(cb_integer_at(dev, "n"), "row").text);
    if (test)
        printf("On %s it has %s, with a standard error of %s.\n",
               cb_format_amount(cb_integer_at(test, "n"), "other row").text,
               cb_format_metric(metric, cb_score_at(test, metric)).text,
               cb_format_metric(metric, cb_score_at(best, "standard_error")).text);
    cb_print_line("Its model is in %s, with " CB_REPORT_FILE ".", output);
    cb_print_line("To train it again: corebert train --config %s/" CB_SETTINGS_YAML, output);
}

cb_status cb_tuner_print(const cb_tuner *t, cb_error *err) {
    json_t *summary = t->job.folder.summary, *best = json_object_get(summary, "best");
    json_object_set_new(summary, "output", cb_json_string(t->job.output));
    json_object_set_new(best, "model", cb_json_string(t->job.output));
    if (t->job.settings.json)
        return cb_print_json(json_incref(summary), err);
    cb_tuner_show(t, json_object_get(summary, "trials"), stdout);
    printf("\n%s and %s, in %s at %s tokens a second.\n",
           cb_format_amount(cb_integer_at(summary, "checkpoints"), "checkpoint").text,
           cb_format_amount(cb_integer_at(summary, "perturbations"), "perturbation").text,
           cb_format_duration(cb_score_at(summary, "seconds")).text,
           cb_format_count((uint64_t)cb_number_at(summary, "tokens_per_second")).text);
    if (json_is_object(best))
        print_winner(t, best);
    return CB_OK;
}
