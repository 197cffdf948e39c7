// From logits and labels to metrics, an example at a time.
#ifndef CB_TASKS_ACCUMULATOR_H
#define CB_TASKS_ACCUMULATOR_H

#include "core/data/window.h"
#include "core/tasks/metrics.h"

typedef struct {
    double labelled, predicted, both; // rows, or entities
} cb_class_counts;

cb_class_counts cb_add_counts(cb_class_counts a, cb_class_counts b);
double cb_f1_of(cb_class_counts counts);

// How a row was predicted. It is a mistake if the first two differ.
typedef struct {
    float label, predicted; // classes' ids, or values
    float confidence;       // in the prediction; for values, the size of the error
    cb_range span;          // that was predicted, if any
} cb_row_result;

typedef struct {
    cb_scoring scoring;
    size_t rows;
    size_t terms;                 // of the loss: rows, words or windows
    double sums[CB_METRIC_COUNT]; // of the metrics that are means
    cb_class_counts *counts;      // [classes]
    cb_row_result *results;       // [rows]
    void *state;                  // the task's own
} cb_accumulator;

// For at most `rows` rows. Free the accumulator whatever the result.
cb_status cb_accumulator_start(cb_accumulator *accumulator, cb_scoring scoring, size_t rows,
                               cb_error *err);
// A row's windows come in their order.
void cb_accumulator_add(cb_accumulator *accumulator, const float *logits,
                        const cb_example *example);
// Adds what another's metrics are computed from.
void cb_accumulator_merge(cb_accumulator *accumulator, const cb_accumulator *more);
cb_metrics cb_accumulator_finish(cb_accumulator *accumulator);
void cb_accumulator_free(cb_accumulator *accumulator);

#endif
