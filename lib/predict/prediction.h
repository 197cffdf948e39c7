// What one row's logits say, and that as a line of output.
#ifndef CB_LIB_PREDICT_PREDICTION_H
#define CB_LIB_PREDICT_PREDICTION_H

#include "lib/predict/span_decoding.h"

typedef struct {
    bool json;
    int64_t top_k;    // 0 if not given
    double threshold; // negative if not given
} cb_prediction_style;

// Start with the first two set; the rest is of the last row that was taken.
typedef struct {
    const cb_task *task;
    const cb_prediction_style *style;
    const float *logits;
    double *probabilities; // [classes]
    int *chosen;           // classes, in the order to show them
    int count;
    cb_spans passages; // instead, for tags and answers
} cb_prediction;

// Free the prediction whatever the result.
cb_status cb_prediction_start(cb_prediction *prediction, cb_error *err);
// A row may take several examples, and is complete with its last.
void cb_prediction_take(cb_prediction *prediction, const float *logits, const cb_example *example);
void cb_prediction_free(cb_prediction *prediction);

// Appends the line, plain or as JSON.
cb_status cb_prediction_format(const cb_prediction *prediction, cb_buffer *out, cb_error *err);
// The names of the chosen classes, and each class's probability by its name.
json_t *cb_prediction_names(const cb_prediction *prediction);
json_t *cb_prediction_probabilities(const cb_prediction *prediction);

#endif
