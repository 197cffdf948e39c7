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

static cb_tag tag_of(const cb_accumulator *accumulator, int id) {
    return cb_tag_of(cb_text_of(accumulator->scoring.tags[id]));
}

static cb_status find_types(cb_accumulator *accumulator, cb_error *err) {
    CB_TRY(CB_NEW(accumulator->types, accumulator->scoring.classes, err));
    for (int id = 0; id < accumulator->scoring.classes; id++)
        while (!cb_text_equal(tag_of(accumulator, accumulator->types[id]).type,
                              tag_of(accumulator, id).type))
            accumulator->types[id]++;
    accumulator->labelled.tag = accumulator->predicted.tag = CB_OUTSIDE;
    return CB_OK;
}

cb_status cb_accumulator_start(cb_accumulator *accumulator, cb_scoring scoring, size_t rows,
                               cb_error *err) {
    *accumulator = (cb_accumulator){.scoring = scoring};
    CB_TRY(CB_NEW(accumulator->results, rows, err));
    if (scoring.tags)
        CB_TRY(find_types(accumulator, err));
    if (scoring.classes > 0)
        return CB_NEW(accumulator->counts, scoring.classes, err);
    return CB_NEW(accumulator->pairs, rows, err);
}

void cb_accumulator_free(cb_accumulator *accumulator) {
    free(accumulator->counts);
    free(accumulator->types);
    free(accumulator->results);
    free(accumulator->pairs);
    *accumulator = (cb_accumulator){0};
}

static cb_row_result add_value(cb_accumulator *accumulator, float value, float target) {
    accumulator->loss += pow((double)value - target, 2);
    accumulator->pairs[accumulator->rows] = (value_pair){{value, target}};
    return (cb_row_result){target, value, .confidence = fabsf(value - target)};
}

static cb_row_result add_class(cb_accumulator *accumulator, const float *logits, int label) {
    const int classes = accumulator->scoring.classes, predicted = cb_largest_logit(logits, classes);
    const double log_sum = log_sum_exp(logits, classes);
    int rank = 0;
    for (int c = 0; c < classes; c++)
        rank += logits[c] > logits[label] || (logits[c] == logits[label] && c < label);
    accumulator->loss += log_sum - logits[label];
    accumulator->near += rank < CB_HITS_K;
    accumulator->counts[label].labelled++;
    accumulator->counts[predicted].predicted++;
    accumulator->counts[label].both += predicted == label;
    return (cb_row_result){(float)label, (float)predicted,
                           .confidence = (float)exp(logits[predicted] - log_sum)};
}

static cb_row_result add_set(cb_accumulator *accumulator, const float *logits,
                             const cb_example *example) {
    cb_row_result worst = {.label = -1, .predicted = -1};
    for (int c = 0, marks = 0; c < accumulator->scoring.classes; c++) {
        const bool is_labelled = marks < example->mark_count && example->marks[marks].id == c;
        const bool is_predicted = logits[c] > 0;
        const double against = is_labelled ? -logits[c] : logits[c];
        marks += is_labelled;
        accumulator->loss +=
            (fmax(against, 0) + log1p(exp(-fabs(against)))) / accumulator->scoring.classes;
        accumulator->counts[c].labelled += is_labelled;
        accumulator->counts[c].predicted += is_predicted;
        accumulator->counts[c].both += is_labelled && is_predicted;
        if (is_labelled != is_predicted && sigmoid(against) > worst.confidence)
            worst = (cb_row_result){is_labelled ? (float)c : -1, is_predicted ? (float)c : -1,
                                    .confidence = (float)sigmoid(against)};
    }
    accumulator->right += worst.label == worst.predicted;
    return worst;
}

// Goes on to a word with these tags; -1 stands for what is beyond the row. An entity is right if it
// ends where a labelled one does, and began with it.
static void follow_entities(cb_accumulator *accumulator, int label, int predicted) {
    cb_open_entity *sides[] = {&accumulator->labelled, &accumulator->predicted};
    const int ids[] = {label, predicted};
    const bool are_alike =
        sides[0]->type == sides[1]->type && sides[0]->first_word == sides[1]->first_word;
    cb_class_counts *counts[] = {&accumulator->counts[sides[0]->type],
                                 &accumulator->counts[sides[1]->type]};
    bool ends[2];
    for (int side = 0; side < 2; side++) {
        const cb_tag tag = ids[side] < 0 ? CB_OUTSIDE : tag_of(accumulator, ids[side]);
        const bool continues = cb_tag_continues(sides[side]->tag, tag);
        ends[side] = !continues && sides[side]->tag.prefix != 'O';
        if (!continues)
            *sides[side] =
                (cb_open_entity){.type = ids[side] < 0 ? 0 : accumulator->types[ids[side]],
                                 .first_word = accumulator->terms};
        sides[side]->tag = tag;
    }
    counts[0]->labelled += ends[0];
    counts[1]->predicted += ends[1];
    counts[0]->both += ends[0] && ends[1] && are_alike;
}

static void add_words(cb_accumulator *accumulator, const float *logits, const cb_example *example) {
    const int classes = accumulator->scoring.classes;
    cb_row_result *worst = &accumulator->results[accumulator->rows];
    for (int i = 0; i < example->mark_count; i++, logits += classes, accumulator->terms++) {
        const int label = example->marks[i].id, predicted = cb_largest_logit(logits, classes);
        const double log_sum = log_sum_exp(logits, classes);
        const float confidence = (float)exp(logits[predicted] - log_sum);
        accumulator->loss += log_sum - logits[label];
        accumulator->right += predicted == label;
        if (predicted != label && confidence > worst->confidence)
            *worst = (cb_row_result){(float)label, (float)predicted, .confidence = confidence};
        follow_entities(accumulator, label, predicted);
    }
    if (example->window->is_last)
        follow_entities(accumulator, -1, -1);
}

static void add_window(cb_accumulator *accumulator, const float *logits,
                       const cb_example *example) {
    for (int side = 0; side < 2; side++) {
        const double right = logits[2 * example->marks[side].position + side];
        double largest = right, sum = 0;
        for (int i = 0; i < example->length; i++)
            largest = fmax(largest, logits[2 * i + side]);
        for (int i = 0; i < example->length; i++)
            sum += exp(logits[2 * i + side] - largest);
        accumulator->loss += (largest + log(sum) - right) / 2;
    }
    accumulator->terms++;
    cb_answer_consider(&accumulator->search, logits, example);
    if (!example->window->is_last)
        return;
    const cb_answer answer =
        cb_answer_choose(&accumulator->search, accumulator->scoring.allows_no_answer);
    const cb_answer_score score = cb_answer_judge(example->window->record, answer.range);
    accumulator->answers.exact_match += score.exact_match, accumulator->answers.f1 += score.f1;
    accumulator->results[accumulator->rows] =
        (cb_row_result){1, (float)score.f1, (float)answer.probability, answer.range};
    accumulator->search = (cb_answer_search){0};
}

static void add_row(cb_accumulator *accumulator, const float *logits, const cb_example *example) {
    accumulator->results[accumulator->rows] =
        accumulator->scoring.is_multilabel ? add_set(accumulator, logits, example)
        : accumulator->scoring.classes > 0 ? add_class(accumulator, logits, (int)example->target)
                                           : add_value(accumulator, logits[0], example->target);
    accumulator->terms++;
}

void cb_accumulator_add(cb_accumulator *accumulator, const float *logits,
                        const cb_example *example) {
    (accumulator->scoring.tags          ? add_words
     : accumulator->scoring.has_answers ? add_window
                                        : add_row)(accumulator, logits, example);
    accumulator->rows += cb_ends_row(example);
}

static cb_class_counts add_counts(cb_class_counts a, cb_class_counts b) {
    return (cb_class_counts){a.labelled + b.labelled, a.predicted + b.predicted, a.both + b.both};
}

void cb_accumulator_merge(cb_accumulator *accumulator, const cb_accumulator *more) {
    for (int c = 0; c < accumulator->scoring.classes; c++)
        accumulator->counts[c] = add_counts(accumulator->counts[c], more->counts[c]);
    if (accumulator->pairs)
        memcpy(accumulator->pairs + accumulator->rows, more->pairs,
               more->rows * sizeof *more->pairs);
    accumulator->rows += more->rows, accumulator->terms += more->terms;
    accumulator->right += more->right, accumulator->near += more->near;
    accumulator->loss += more->loss;
    accumulator->answers.exact_match += more->answers.exact_match,
        accumulator->answers.f1 += more->answers.f1;
}

double cb_f1_of(cb_class_counts c) {
    return c.both > 0 ? 2 * c.both / (c.labelled + c.predicted) : 0;
}

static void score_classes(const cb_accumulator *accumulator, cb_metrics *metrics) {
    const double n = (double)accumulator->rows;
    double correct = 0, by_chance = 0, labelled_squares = 0, predicted_squares = 0;
    double f1_sum = 0, classes_seen = 0, *values = metrics->values;
    for (const cb_class_counts *c = accumulator->counts;
         c < accumulator->counts + accumulator->scoring.classes; c++) {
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
    values[CB_METRIC_F1] = cb_f1_of(accumulator->counts[accumulator->scoring.positive]);
    values[CB_METRIC_MACRO_F1] = f1_sum / classes_seen;
    values[CB_METRIC_MCC] = spread > 0 ? (correct * n - by_chance) / sqrt(spread) : 0;
    values[CB_METRIC_HITS_AT_K] = (double)accumulator->near / n;
}

// Sets the mean F1 of all classes, or of those that occur.
static cb_class_counts pool_classes(const cb_accumulator *accumulator, bool counts_absent,
                                    double *values) {
    cb_class_counts all = {0};
    double sum = 0, classes = 0;
    for (const cb_class_counts *c = accumulator->counts;
         c < accumulator->counts + accumulator->scoring.classes; c++) {
        all = add_counts(all, *c);
        sum += cb_f1_of(*c), classes += counts_absent || c->labelled + c->predicted > 0;
    }
    values[CB_METRIC_MACRO_F1] = sum / fmax(classes, 1);
    values[CB_METRIC_F1] = cb_f1_of(all);
    values[CB_METRIC_ACCURACY] = (double)accumulator->right / (double)accumulator->terms;
    return all;
}

static void score_entities(const cb_accumulator *accumulator, double *values) {
    const cb_class_counts all = pool_classes(accumulator, false, values);
    values[CB_METRIC_PRECISION] = all.both / fmax(all.predicted, 1);
    values[CB_METRIC_RECALL] = all.both / fmax(all.labelled, 1);
}

static void score_answers(const cb_accumulator *accumulator, double *values) {
    values[CB_METRIC_EXACT_MATCH] = accumulator->answers.exact_match / (double)accumulator->rows;
    values[CB_METRIC_F1] = accumulator->answers.f1 / (double)accumulator->rows;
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

static void score_errors(const cb_accumulator *accumulator, double *values) {
    const double n = (double)accumulator->rows, first = accumulator->pairs->value[1];
    double errors = 0, sum = 0, squares = 0; // the last two of the labels, less the first
    for (const value_pair *p = accumulator->pairs; p < accumulator->pairs + accumulator->rows;
         p++) {
        errors += fabs(p->value[0] - p->value[1]);
        sum += p->value[1] - first, squares += pow(p->value[1] - first, 2);
    }
    values[CB_METRIC_RMSE] = sqrt(accumulator->loss / n);
    values[CB_METRIC_MAE] = errors / n;
    values[CB_METRIC_R2] = squares > 0 ? 1 - accumulator->loss / (squares - sum * sum / n) : NAN;
}

static void score_values(cb_accumulator *accumulator, double *values) {
    score_errors(accumulator, values);
    values[CB_METRIC_PEARSON] = values[CB_METRIC_SPEARMAN] =
        correlation(accumulator->pairs, accumulator->rows);
    if (isnan(values[CB_METRIC_PEARSON])) // one side is constant, or cannot be ranked
        return;
    rank_and_swap(accumulator->pairs, accumulator->rows);
    rank_and_swap(accumulator->pairs, accumulator->rows);
    values[CB_METRIC_SPEARMAN] = correlation(accumulator->pairs, accumulator->rows);
}

cb_metrics cb_accumulator_finish(cb_accumulator *accumulator) {
    cb_metrics metrics = {
        .scoring = accumulator->scoring, .rows = accumulator->rows, .standard_error = NAN};
    metrics.values[CB_METRIC_LOSS] = accumulator->loss / (double)accumulator->terms;
    if (!isfinite(metrics.values[CB_METRIC_LOSS])) // logits that are not numbers predict nothing
        for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
            metrics.values[m] = NAN;
    else if (accumulator->scoring.tags)
        score_entities(accumulator, metrics.values);
    else if (accumulator->scoring.has_answers)
        score_answers(accumulator, metrics.values);
    else if (accumulator->scoring.is_multilabel)
        pool_classes(accumulator, true, metrics.values);
    else if (accumulator->scoring.classes > 0)
        score_classes(accumulator, &metrics);
    else
        score_values(accumulator, metrics.values);
    return metrics;
}
