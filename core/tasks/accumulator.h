// From logits and labels to metrics, a row at a time.
#ifndef CB_TASKS_ACCUMULATOR_H
#define CB_TASKS_ACCUMULATOR_H

#include "core/base/error.h"
#include "core/data/tags.h"
#include "core/tasks/answers.h"
#include "core/tasks/metrics.h"

int cb_largest_logit(const float *logits, int count);
// Each class's probability: the softmax, or where a row may have several, the sigmoid.
void cb_probabilities(cb_scoring scoring, const float *logits, double *probabilities);

typedef struct {
    double labelled, predicted, both; // rows, or entities
} cb_class_counts;

double cb_f1_of(cb_class_counts counts);

// What became of a row. Where it may have several classes, this is its worst error: a class that
// was missed or was predicted wrongly, and -1 for the other; both are -1 if there is none. Of a
// sentence it is the worst word.
typedef struct {
    float label, predicted; // classes' ids, or values
    float confidence;       // in the prediction; for values, the size of the error
    cb_range answer;        // to a question, whose label is 1 and whose prediction is its F1
} cb_row_result;

// An entity that the last word may not have ended.
typedef struct {
    cb_tag tag; // of that word
    int type;
    size_t first_word;
} cb_open_entity;

// Totals over rows.
typedef struct {
    cb_scoring scoring;
    size_t rows, right, near;
    size_t terms; // of the loss: rows, words or windows
    double loss;
    cb_class_counts *counts;     // [classes]; an entity counts for the first tag of its type
    int *types;                  // [classes] that tag
    cb_row_result *results;      // [rows]
    struct cb_value_pair *pairs; // [rows] for ranking values
    cb_answer_score answers;

    // Of the row whose windows are being added.
    cb_open_entity labelled, predicted;
    cb_answer_search search;
} cb_accumulator;

// For at most `rows` rows. Free the tally whatever the result.
cb_status cb_accumulator_start(cb_accumulator *accumulator, cb_scoring scoring, size_t rows,
                               cb_error *err);
// A row's windows come in their order.
void cb_accumulator_add(cb_accumulator *accumulator, const float *logits,
                        const cb_example *example);
// Adds another's totals, but not its verdicts.
void cb_accumulator_merge(cb_accumulator *accumulator, const cb_accumulator *more);
// Call it once, after the last row.
cb_metrics cb_accumulator_finish(cb_accumulator *accumulator);
void cb_accumulator_free(cb_accumulator *accumulator);

#endif
