// One row's logits as a line of output.
#ifndef CB_CLI_PREDICTION_H
#define CB_CLI_PREDICTION_H

#include "core/train/task.h"

typedef struct {
    bool json;
    int64_t top_k;
    double threshold; // negative for none
} cb_prediction_style;

// Appends the line. `probabilities` is scratch for one number a class.
cb_status cb_prediction_spell(const cb_task *task, const cb_prediction_style *style,
                              const float *logits, double *probabilities, cb_buffer *out,
                              cb_error *err);

#endif
