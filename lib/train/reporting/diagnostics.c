#include "lib/train/reporting/diagnostics.h"

#include <math.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"

// Twice the steps that the run took, and at least as many as the default recipe's.
static cb_figure longer_recipe(const cb_inputs *in, const cb_progress *p) {
    const size_t rows = in->sources[CB_TRAIN_SPLIT].rows;
    cb_recipe usual = in->settings.recipe;
    usual.epochs = usual.max_steps = CB_UNSET;
    cb_recipe_choose_epochs(&usual, rows);
    const int64_t steps = CB_MAX(2 * p->steps, cb_recipe_steps(&usual, rows));
    const bool counts_steps = in->settings.recipe.max_steps != CB_UNSET;
    cb_figure flag = {""};
    cb_string_append(
        flag.text, sizeof flag.text, "--%s %lld", counts_steps ? "max-steps" : "epochs",
        (long long)(counts_steps ? steps
                                 : CB_CEIL_DIV(steps, cb_recipe_epoch_steps(&usual, rows))));
    return flag;
}

// Makes the finding's fix another learning rate or more steps, if either is likely to help.
static bool blame_recipe(const cb_inputs *in, const cb_progress *p, cb_finding *finding) {
    const double rate = in->settings.recipe.rate,
                 usual = cb_default_learning_rate(&in->settings.recipe, in->learning_rate_basis);
    const bool is_odd_rate = rate > 2 * usual || rate < usual / 10,
               is_short = p->steps < CB_FEW_STEPS;
    if (is_odd_rate)
        cb_finding_fix(finding, "--lr %g is probably too %s: the usual rate for this model is %g.",
                       rate, rate > usual ? "high" : "low", usual);
    else if (is_short)
        cb_finding_fix(finding, "%s may be too few: try %s.",
                       cb_format_amount(p->steps, "step").text, longer_recipe(in, p).text);
    return is_odd_rate || is_short;
}

// Among many rows, a lead within the standard error is no lead.
static bool beats_majority(double accuracy, double majority, size_t rows) {
    enum { MANY_ROWS = 100 };
    const double luck = rows >= MANY_ROWS ? sqrt(majority * (1 - majority) / (double)rows) : 0;
    return majority == 1 || accuracy > majority + luck;
}

static cb_finding *check_scores(cb_findings *findings, const cb_metrics *scores,
                                const char *split) {
    static const char id[] = "no-learning";
    const double accuracy = scores->values[CB_METRIC_ACCURACY],
                 pearson = scores->values[CB_METRIC_PEARSON];
    if (scores->scoring.has_answers)
        return scores->values[CB_METRIC_EXACT_MATCH] > 0
                   ? NULL
                   : cb_findings_add(findings, id, "The model answers no %s question rightly.",
                                     split);
    if (scores->scoring.is_multilabel || scores->scoring.tags)
        return scores->values[CB_METRIC_F1] > 0
                   ? NULL
                   : cb_findings_add(findings, id, "The model gives no %s row a right %s.", split,
                                     scores->scoring.tags ? "entity" : "label");
    if (scores->scoring.classes == 0 && scores->values[CB_METRIC_R2] < 0)
        return cb_findings_add(findings, id,
                               "The model is further from the %s rows' labels than always giving "
                               "their mean would be: its r2 is %.2g.",
                               split, scores->values[CB_METRIC_R2]);
    if (scores->scoring.classes == 0)
        return pearson > 0.1 || scores->rows < 10
                   ? NULL
                   : cb_findings_add(
                         findings, id,
                         "The model's values have next to nothing to do with the %s rows' labels.",
                         split);
    if (scores->majority == 0 || beats_majority(accuracy, scores->majority, scores->rows))
        return NULL;
    if (scores->favourite == 1)
        return cb_findings_add(findings, id, "The model gives every %s row the same class.", split);
    return cb_findings_add(findings, id,
                           "The model gets %.1f%% of the %s rows right, %s the %.1f%% of always "
                           "giving the commonest label.",
                           100 * accuracy, split,
                           accuracy > scores->majority ? "hardly more than" : "no more than",
                           100 * scores->majority);
}

// The loss of a model that knows how common the labels are and nothing else, on the training rows;
// and the share of the commonest.
static double prior_loss(const cb_inputs *in, double *majority) {
    const cb_labels *labels = &in->task.labels;
    const cb_dataset *train = &in->splits.data[CB_TRAIN_SPLIT];
    const bool is_set = labels->task == CB_TASK_MULTILABEL;
    if (labels->count == 0)
        return in->task.targets.variance; // 0 for answers
    size_t counts[CB_MAX_CLASSES] = {0};
    double all = is_set ? (double)train->count : 0, entropy = 0;
    cb_dataset_count_classes(train, counts);
    for (int id = 0; id < labels->count && !is_set; id++)
        all += (double)counts[id];
    for (int id = 0; id < labels->count; id++) {
        const double share = (double)counts[id] / all;
        *majority = fmax(*majority, share);
        if (share > 0 && share < 1)
            entropy -= share * log(share) + (is_set ? (1 - share) * log1p(-share) : 0);
    }
    return is_set ? entropy / labels->count : entropy;
}

// With nothing held out, the last epoch's running figures are all there is.
static cb_metrics running_scores(const cb_inputs *in, const cb_progress *p) {
    const cb_running *running = &p->best_running;
    const cb_task_kind task = in->task.labels.task;
    if ((task != CB_TASK_CLASSIFY && task != CB_TASK_REGRESS) ||
        (size_t)running->rows < in->sources[CB_TRAIN_SPLIT].rows)
        return (cb_metrics){0};
    cb_metrics scores = {.scoring = in->scoring, .rows = (size_t)running->rows};
    const double prior = prior_loss(in, &scores.majority);
    scores.values[CB_METRIC_ACCURACY] = (double)running->hits.right / (double)running->hits.rows;
    scores.values[CB_METRIC_R2] =
        prior > 0 ? 1 - running->loss / (double)running->rows / prior : NAN;
    scores.values[CB_METRIC_PEARSON] = 1; // unknown
    return scores;
}

// A pretrained model can fit a few thousand rows almost perfectly. One that was still improving at
// the end, and has not got half way, was stopped too soon.
static cb_finding *check_fit(const cb_inputs *in, const cb_progress *p, cb_findings *findings) {
    const size_t rows = in->sources[CB_TRAIN_SPLIT].rows;
    const bool is_small =
        CB_USUAL_EPOCHS * cb_recipe_epoch_steps(&in->settings.recipe, rows) < CB_ENOUGH_STEPS;
    if (!is_small || in->task.glue || in->task.class_weights || p->best_running.rows == 0 ||
        3 * p->best_step < 2 * p->steps)
        return NULL;
    double majority = 0;
    const double prior = prior_loss(in, &majority),
                 loss = p->best_running.loss / (double)p->best_running.rows;
    if (prior == 0 || loss < prior / 2)
        return NULL;
    cb_finding *finding = cb_findings_add(findings, "underfitting",
                                          "The model does not yet fit its own training rows: their "
                                          "loss is still %.3g, against %.3g for guessing.",
                                          loss, prior);
    if (!blame_recipe(in, p, finding))
        cb_finding_fix(finding, "Train for longer: try %s%s.", longer_recipe(in, p).text,
                       in->settings.freeze != CB_UNSET ? ", or freeze fewer layers" : "");
    return finding;
}

// A few rows say little, so the larger of the held-out splits decides. But no split may do worse
// than its mean in silence.
static cb_finding *check_fine_tuning(const cb_inputs *in, const cb_progress *p,
                                     const cb_metrics *test, cb_findings *findings) {
    const cb_metrics scores[CB_SPLITS] = {[CB_TRAIN_SPLIT] = running_scores(in, p),
                                          [CB_DEV_SPLIT] = p->best,
                                          [CB_TEST_SPLIT] = *test};
    const size_t dev_rows = scores[CB_DEV_SPLIT].rows;
    cb_split split = dev_rows < CB_ENOUGH_DEV_ROWS && scores[CB_TEST_SPLIT].rows > dev_rows
                         ? CB_TEST_SPLIT
                     : dev_rows > 0 ? CB_DEV_SPLIT
                                    : CB_TRAIN_SPLIT;
    for (cb_split other = CB_DEV_SPLIT; other < CB_SPLITS; other++)
        if (!(scores[split].values[CB_METRIC_R2] < 0) && scores[other].values[CB_METRIC_R2] < 0)
            split = other;
    cb_finding *finding = scores[split].rows > 0
                              ? check_scores(findings, &scores[split], CB_SPLIT_NAMES[split])
                              : NULL;
    if (!finding)
        return check_fit(in, p, findings);
    if (!blame_recipe(in, p, finding))
        cb_finding_fix(finding,
                       "Check that the columns %.60s and %.60s are the right ones, and that the "
                       "model knows this language; or try %s.",
                       in->task.text, in->task.label,
                       scores[split].rows < CB_ENOUGH_DEV_ROWS ? "more rows, as so few say little"
                                                               : "half the --lr");
    return finding;
}

static cb_finding *check_pretraining(const cb_inputs *in, const cb_progress *p,
                                     cb_findings *findings) {
    if (p->best.rows == 0 || p->best_step > 0 || p->steps == 0 ||
        cb_reaches_target(&in->settings.recipe, &p->best))
        return NULL;
    cb_finding *finding =
        cb_findings_add(findings, "no-learning",
                        "No evaluation was better than the one before the first step, so the model "
                        "that is kept is the one that the run began with.");
    if (!blame_recipe(in, p, finding))
        cb_finding_fix(finding,
                       "Check that the held-out text is like the rest, or try half the --lr.");
    return finding;
}

void cb_diagnose(const cb_inputs *in, const cb_progress *progress, const cb_metrics *test,
                 cb_findings *findings) {
    const cb_finding *finding = in->mode == &CB_PRETRAINING
                                    ? check_pretraining(in, progress, findings)
                                    : check_fine_tuning(in, progress, test, findings);
    if (finding)
        cb_log_finding(finding);
}
