// Whether a finished run has learnt anything, and if not, why.
#include <math.h>

#include "cli/train/job.h"
#include "core/base/arithmetic.h"

enum { FEW_STEPS = 200, SMALL_BATCH = 8 };

cb_figure cb_job_longer_recipe(const cb_job *job) {
    cb_recipe longer = job->settings.recipe;
    cb_figure flags = {""};
    longer.batch_size = CB_MIN(longer.batch_size, SMALL_BATCH);
    const int64_t epoch = cb_recipe_epoch_steps(&longer, job->sources[CB_TRAIN_PART].rows),
                  epochs = CB_CEIL_DIV(FEW_STEPS, epoch);
    if (longer.max_steps != CB_UNSET)
        cb_string_append(flags.text, sizeof flags.text, "--max-steps %d", FEW_STEPS);
    else
        cb_string_append(flags.text, sizeof flags.text, "--epochs %g --batch-size %lld",
                         fmax((double)epochs, longer.epochs), (long long)longer.batch_size);
    return flags;
}

bool cb_job_blame_recipe(const cb_job *job, cb_finding *finding) {
    const double rate = job->settings.recipe.rate,
                 usual = cb_usual_rate(&job->settings.recipe, job->rate_basis);
    const bool is_odd_rate = rate > 2 * usual || rate < usual / 10,
               is_short = job->state.progress.steps < FEW_STEPS;
    if (is_odd_rate)
        cb_finding_fix(finding, "--lr %g is probably too %s: the usual rate for this model is %g.",
                       rate, rate > usual ? "high" : "low", usual);
    else if (is_short)
        cb_finding_fix(finding, "%s may be too few: try %s.",
                       cb_format_amount(job->state.progress.steps, "step").text,
                       cb_job_longer_recipe(job).text);
    return is_odd_rate || is_short;
}

// Among many rows, a lead within the standard error is no lead.
static bool beats_majority(double accuracy, double majority, size_t rows) {
    enum { MANY_ROWS = 100 };
    const double luck = rows >= MANY_ROWS ? sqrt(majority * (1 - majority) / (double)rows) : 0;
    return majority == 1 || accuracy > majority + luck;
}

static cb_finding *judge_scores(cb_findings *findings, const cb_metrics *scores, const char *part) {
    static const char id[] = "no-learning";
    const double accuracy = scores->values[CB_METRIC_ACCURACY],
                 pearson = scores->values[CB_METRIC_PEARSON];
    if (scores->scoring.has_answers)
        return scores->values[CB_METRIC_EXACT_MATCH] > 0
                   ? NULL
                   : cb_findings_add(findings, id, "The model answers no %s question rightly.",
                                     part);
    if (scores->scoring.is_multilabel || scores->scoring.tags)
        return scores->values[CB_METRIC_F1] > 0
                   ? NULL
                   : cb_findings_add(findings, id, "The model gives no %s row a right %s.", part,
                                     scores->scoring.tags ? "entity" : "label");
    if (scores->scoring.classes == 0)
        return pearson > 0.1 || scores->rows < 10
                   ? NULL
                   : cb_findings_add(
                         findings, id,
                         "The model's values have next to nothing to do with the %s rows' labels.",
                         part);
    if (scores->majority == 0 || beats_majority(accuracy, scores->majority, scores->rows))
        return NULL;
    if (scores->favourite == 1)
        return cb_findings_add(findings, id, "The model gives every %s row the same class.", part);
    return cb_findings_add(findings, id,
                           "The model gets %.1f%% of the %s rows right, %s the %.1f%% of always "
                           "giving the commonest label.",
                           100 * accuracy, part,
                           accuracy > scores->majority ? "hardly more than" : "no more than",
                           100 * scores->majority);
}

// With nothing held out, the last epoch's running figures are all there is.
static cb_metrics running_scores(const cb_job *job) {
    const cb_dataset *train = &job->parts.data[CB_TRAIN_PART];
    const cb_hits hits = job->state.progress.best_running.hits;
    size_t rows[CB_MAX_CLASSES] = {0};
    if (job->task.labels.task != CB_TASK_CLASSIFY || (size_t)hits.rows < train->count)
        return (cb_metrics){0};
    cb_metrics scores = {cb_task_scoring(&job->task), (size_t)hits.rows,
                         .values[CB_METRIC_ACCURACY] = (double)hits.right / (double)hits.rows};
    cb_dataset_count_classes(train, rows);
    for (int id = 0; id < job->task.labels.count; id++)
        scores.majority = fmax(scores.majority, (double)rows[id] / (double)train->count);
    return scores;
}

cb_finding *cb_job_judge_task(cb_job *job, const cb_outcome *outcome) {
    const cb_metrics *dev = &job->state.progress.best, *test = &outcome->scores[CB_TEST_PART];
    const cb_data_part part = dev->rows > 0    ? CB_DEV_PART
                              : test->rows > 0 ? CB_TEST_PART
                                               : CB_TRAIN_PART;
    const cb_metrics scores = part == CB_DEV_PART    ? *dev
                              : part == CB_TEST_PART ? *test
                                                     : running_scores(job);
    cb_finding *finding =
        scores.rows > 0 ? judge_scores(&job->findings, &scores, CB_PART_NAMES[part]) : NULL;
    if (finding && !cb_job_blame_recipe(job, finding))
        cb_finding_fix(finding,
                       "Check that the columns %.60s and %.60s are the right ones, and that the "
                       "model knows this language; or try half the --lr.",
                       job->task.text, job->task.label);
    return finding;
}
