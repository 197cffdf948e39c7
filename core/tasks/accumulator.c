#include "core/tasks/accumulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/backend.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"

typedef struct cb_value_pair {
    double value[2]; // predicted and labelled
} value_pair;

int cb_largest_logit(const float *logits, int count) {
    int best = 0;
    for (int c = 1; c < count; c++)
        if (logits[c] > logits[best])
            best = c;
    return best;
}

static double log_sum_exp(const float *logits, int count) {
    const double largest = logits[cb_largest_logit(logits, count)];
    double sum = 0;
    for (int c = 0; c < count; c++)
        sum += exp(logits[c] - largest);
    return largest + log(sum);
}

static double sigmoid(double logit) {
    return 1 / (1 + exp(-logit));
}

void cb_probabilities(cb_scoring scoring, const float *logits, double *probabilities) {
    const double log_sum = log_sum_exp(logits, scoring.classes);
    for (int c = 0; c < scoring.classes; c++)
        probabilities[c] = scoring.is_multilabel ? sigmoid(logits[c]) : exp(logits[c] - log_sum);
}

static cb_tag tag_of(const cb_tally *tally, int id) {
    return cb_tag_of(cb_text_of(tally->scoring.tags[id]));
}

static cb_status find_types(cb_tally *tally, cb_error *err) {
    CB_TRY(CB_NEW(tally->types, tally->scoring.classes, err));
    for (int id = 0; id < tally->scoring.classes; id++)
        while (!cb_text_equal(tag_of(tally, tally->types[id]).type, tag_of(tally, id).type))
            tally->types[id]++;
    tally->labelled.tag = tally->predicted.tag = CB_OUTSIDE;
    return CB_OK;
}

cb_status cb_tally_start(cb_tally *tally, cb_scoring scoring, size_t rows, cb_error *err) {
    *tally = (cb_tally){.scoring = scoring};
    CB_TRY(CB_NEW(tally->verdicts, rows, err));
    if (scoring.tags)
        CB_TRY(find_types(tally, err));
    if (scoring.classes > 0)
        return CB_NEW(tally->counts, scoring.classes, err);
    return CB_NEW(tally->pairs, rows, err);
}

void cb_tally_free(cb_tally *tally) {
    free(tally->counts);
    free(tally->types);
    free(tally->verdicts);
    free(tally->pairs);
    *tally = (cb_tally){0};
}

static cb_verdict add_value(cb_tally *tally, float value, float target) {
    tally->loss += pow((double)value - target, 2);
    tally->pairs[tally->rows] = (value_pair){{value, target}};
    return (cb_verdict){target, value, .confidence = fabsf(value - target)};
}

static cb_verdict add_class(cb_tally *tally, const float *logits, int label) {
    const int classes = tally->scoring.classes, predicted = cb_largest_logit(logits, classes);
    const double log_sum = log_sum_exp(logits, classes);
    int rank = 0;
    for (int c = 0; c < classes; c++)
        rank += logits[c] > logits[label] || (logits[c] == logits[label] && c < label);
    tally->loss += log_sum - logits[label];
    tally->near += rank < CB_HITS_K;
    tally->counts[label].labelled++;
    tally->counts[predicted].predicted++;
    tally->counts[label].both += predicted == label;
    return (cb_verdict){(float)label, (float)predicted,
                        .confidence = (float)exp(logits[predicted] - log_sum)};
}

static cb_verdict add_set(cb_tally *tally, const float *logits, const cb_example *example) {
    cb_verdict worst = {.label = -1, .predicted = -1};
    for (int c = 0, marks = 0; c < tally->scoring.classes; c++) {
        const bool is_labelled = marks < example->mark_count && example->marks[marks].id == c;
        const bool is_predicted = logits[c] > 0;
        const double against = is_labelled ? -logits[c] : logits[c];
        marks += is_labelled;
        tally->loss += (fmax(against, 0) + log1p(exp(-fabs(against)))) / tally->scoring.classes;
        tally->counts[c].labelled += is_labelled;
        tally->counts[c].predicted += is_predicted;
        tally->counts[c].both += is_labelled && is_predicted;
        if (is_labelled != is_predicted && sigmoid(against) > worst.confidence)
            worst = (cb_verdict){is_labelled ? (float)c : -1, is_predicted ? (float)c : -1,
                                 .confidence = (float)sigmoid(against)};
    }
    tally->right += worst.label == worst.predicted;
    return worst;
}

// Goes on to a word with these tags; -1 stands for what is beyond the row. An entity is right if it
// ends where a labelled one does, and began with it.
static void follow_entities(cb_tally *tally, int label, int predicted) {
    cb_open_entity *sides[] = {&tally->labelled, &tally->predicted};
    const int ids[] = {label, predicted};
    const bool are_alike =
        sides[0]->type == sides[1]->type && sides[0]->first_word == sides[1]->first_word;
    cb_class_counts *counts[] = {&tally->counts[sides[0]->type], &tally->counts[sides[1]->type]};
    bool ends[2];
    for (int side = 0; side < 2; side++) {
        const cb_tag tag = ids[side] < 0 ? CB_OUTSIDE : tag_of(tally, ids[side]);
        const bool continues = cb_tag_continues(sides[side]->tag, tag);
        ends[side] = !continues && sides[side]->tag.prefix != 'O';
        if (!continues)
            *sides[side] = (cb_open_entity){.type = ids[side] < 0 ? 0 : tally->types[ids[side]],
                                            .first_word = tally->terms};
        sides[side]->tag = tag;
    }
    counts[0]->labelled += ends[0];
    counts[1]->predicted += ends[1];
    counts[0]->both += ends[0] && ends[1] && are_alike;
}

static void add_words(cb_tally *tally, const float *logits, const cb_example *example) {
    const int classes = tally->scoring.classes;
    cb_verdict *worst = &tally->verdicts[tally->rows];
    for (int i = 0; i < example->mark_count; i++, logits += classes, tally->terms++) {
        const int label = example->marks[i].id, predicted = cb_largest_logit(logits, classes);
        const double log_sum = log_sum_exp(logits, classes);
        const float confidence = (float)exp(logits[predicted] - log_sum);
        tally->loss += log_sum - logits[label];
        tally->right += predicted == label;
        if (predicted != label && confidence > worst->confidence)
            *worst = (cb_verdict){(float)label, (float)predicted, .confidence = confidence};
        follow_entities(tally, label, predicted);
    }
    if (example->window->is_last)
        follow_entities(tally, -1, -1);
}

static void add_window(cb_tally *tally, const float *logits, const cb_example *example) {
    for (int side = 0; side < 2; side++) {
        const double right = logits[2 * example->marks[side].position + side];
        double largest = right, sum = 0;
        for (int i = 0; i < example->length; i++)
            largest = fmax(largest, logits[2 * i + side]);
        for (int i = 0; i < example->length; i++)
            sum += exp(logits[2 * i + side] - largest);
        tally->loss += (largest + log(sum) - right) / 2;
    }
    tally->terms++;
    cb_answer_consider(&tally->search, logits, example);
    if (!example->window->is_last)
        return;
    const cb_answer answer = cb_answer_choose(&tally->search, tally->scoring.allows_no_answer);
    const cb_answer_score score = cb_answer_judge(example->window->record, answer.range);
    tally->answers.exact_match += score.exact_match, tally->answers.f1 += score.f1;
    tally->verdicts[tally->rows] =
        (cb_verdict){1, (float)score.f1, (float)answer.probability, answer.range};
    tally->search = (cb_answer_search){0};
}

static void add_row(cb_tally *tally, const float *logits, const cb_example *example) {
    tally->verdicts[tally->rows] = tally->scoring.is_multilabel ? add_set(tally, logits, example)
                                   : tally->scoring.classes > 0
                                       ? add_class(tally, logits, (int)example->target)
                                       : add_value(tally, logits[0], example->target);
    tally->terms++;
}

void cb_tally_add(cb_tally *tally, const float *logits, const cb_example *example) {
    (tally->scoring.tags          ? add_words
     : tally->scoring.has_answers ? add_window
                                  : add_row)(tally, logits, example);
    tally->rows += cb_ends_row(example);
}

static cb_class_counts add_counts(cb_class_counts a, cb_class_counts b) {
    return (cb_class_counts){a.labelled + b.labelled, a.predicted + b.predicted, a.both + b.both};
}

void cb_tally_merge(cb_tally *tally, const cb_tally *more) {
    for (int c = 0; c < tally->scoring.classes; c++)
        tally->counts[c] = add_counts(tally->counts[c], more->counts[c]);
    if (tally->pairs)
        memcpy(tally->pairs + tally->rows, more->pairs, more->rows * sizeof *more->pairs);
    tally->rows += more->rows, tally->terms += more->terms;
    tally->right += more->right, tally->near += more->near;
    tally->loss += more->loss;
    tally->answers.exact_match += more->answers.exact_match, tally->answers.f1 += more->answers.f1;
}

double cb_f1_of(cb_class_counts c) {
    return c.both > 0 ? 2 * c.both / (c.labelled + c.predicted) : 0;
}

static void score_classes(const cb_tally *tally, cb_metrics *metrics) {
    const double n = (double)tally->rows;
    double correct = 0, by_chance = 0, labelled_squares = 0, predicted_squares = 0;
    double f1_sum = 0, classes_seen = 0, *values = metrics->values;
    for (const cb_class_counts *c = tally->counts; c < tally->counts + tally->scoring.classes;
         c++) {
        correct += c->both;
        by_chance += c->labelled * c->predicted;
        labelled_squares += c->labelled * c->labelled;
        predicted_squares += c->predicted * c->predicted;
        f1_sum += cb_f1_of(*c);
        metrics->majority = fmax(metrics->majority, c->labelled / n);
        metrics->favourite = fmax(metrics->favourite, c->predicted / n);
        classes_seen += c->labelled + c->predicted > 0;
    }
    const double spread = (n * n - labelled_squares) * (n * n - predicted_squares);
    values[CB_METRIC_ACCURACY] = correct / n;
    values[CB_METRIC_F1] = cb_f1_of(tally->counts[tally->scoring.positive]);
    values[CB_METRIC_MACRO_F1] = f1_sum / classes_seen;
    values[CB_METRIC_MCC] = spread > 0 ? (correct * n - by_chance) / sqrt(spread) : 0;
    values[CB_METRIC_HITS_AT_K] = (double)tally->near / n;
}

// Sets the mean F1 of all classes, or of those that occur.
static cb_class_counts pool_classes(const cb_tally *tally, bool counts_absent, double *values) {
    cb_class_counts all = {0};
    double sum = 0, classes = 0;
    for (const cb_class_counts *c = tally->counts; c < tally->counts + tally->scoring.classes;
         c++) {
        all = add_counts(all, *c);
        sum += cb_f1_of(*c), classes += counts_absent || c->labelled + c->predicted > 0;
    }
    values[CB_METRIC_MACRO_F1] = sum / fmax(classes, 1);
    values[CB_METRIC_F1] = cb_f1_of(all);
    values[CB_METRIC_ACCURACY] = (double)tally->right / (double)tally->terms;
    return all;
}

static void score_entities(const cb_tally *tally, double *values) {
    const cb_class_counts all = pool_classes(tally, false, values);
    values[CB_METRIC_PRECISION] = all.both / fmax(all.predicted, 1);
    values[CB_METRIC_RECALL] = all.both / fmax(all.labelled, 1);
}

static void score_answers(const cb_tally *tally, double *values) {
    values[CB_METRIC_EXACT_MATCH] = tally->answers.exact_match / (double)tally->rows;
    values[CB_METRIC_F1] = tally->answers.f1 / (double)tally->rows;
}

static double correlation(const value_pair *pairs, size_t count) {
    double sums[2] = {0}, squares[2] = {0}, product = 0;
    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < 2; side++)
            sums[side] += pairs[i].value[side];
    for (size_t i = 0; i < count; i++) {
        const double x = pairs[i].value[0] - sums[0] / (double)count;
        const double y = pairs[i].value[1] - sums[1] / (double)count;
        squares[0] += x * x, squares[1] += y * y, product += x * y;
    }
    return product / sqrt(squares[0] * squares[1]);
}

static int compare_first(const void *a, const void *b) {
    const double x = ((const value_pair *)a)->value[0], y = ((const value_pair *)b)->value[0];
    return CB_ORDER(x, y);
}

// Turns each pair's first value into its rank, with ties sharing their mean, and swaps the two.
static void rank_and_swap(value_pair *pairs, size_t count) {
    qsort(pairs, count, sizeof *pairs, compare_first);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pairs[end].value[0] == pairs[first].value[0])
            end++;
        for (size_t i = first; i < end; i++)
            pairs[i] = (value_pair){{pairs[i].value[1], (double)(first + end - 1) / 2}};
    }
}

static void score_errors(const cb_tally *tally, double *values) {
    const double n = (double)tally->rows, first = tally->pairs->value[1];
    double errors = 0, sum = 0, squares = 0; // the last two of the labels, less the first
    for (const value_pair *p = tally->pairs; p < tally->pairs + tally->rows; p++) {
        errors += fabs(p->value[0] - p->value[1]);
        sum += p->value[1] - first, squares += pow(p->value[1] - first, 2);
    }
    values[CB_METRIC_RMSE] = sqrt(tally->loss / n);
    values[CB_METRIC_MAE] = errors / n;
    values[CB_METRIC_R2] = squares > 0 ? 1 - tally->loss / (squares - sum * sum / n) : NAN;
}

static void score_values(cb_tally *tally, double *values) {
    score_errors(tally, values);
    values[CB_METRIC_PEARSON] = values[CB_METRIC_SPEARMAN] = correlation(tally->pairs, tally->rows);
    if (isnan(values[CB_METRIC_PEARSON])) // one side is constant, or cannot be ranked
        return;
    rank_and_swap(tally->pairs, tally->rows);
    rank_and_swap(tally->pairs, tally->rows);
    values[CB_METRIC_SPEARMAN] = correlation(tally->pairs, tally->rows);
}

cb_metrics cb_tally_finish(cb_tally *tally) {
    cb_metrics metrics = {.scoring = tally->scoring, .rows = tally->rows, .standard_error = NAN};
    metrics.values[CB_METRIC_LOSS] = tally->loss / (double)tally->terms;
    if (!isfinite(metrics.values[CB_METRIC_LOSS])) // logits that are not numbers predict nothing
        for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
            metrics.values[m] = NAN;
    else if (tally->scoring.tags)
        score_entities(tally, metrics.values);
    else if (tally->scoring.has_answers)
        score_answers(tally, metrics.values);
    else if (tally->scoring.is_multilabel)
        pool_classes(tally, true, metrics.values);
    else if (tally->scoring.classes > 0)
        score_classes(tally, &metrics);
    else
        score_values(tally, metrics.values);
    return metrics;
}
