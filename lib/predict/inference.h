// Records to predictions: tokenize a batch, run the forward pass, and decode each row.
#ifndef CB_LIB_PREDICT_INFERENCE_H
#define CB_LIB_PREDICT_INFERENCE_H

#include "core/tasks/task_type.h"
#include "core/train/evaluate.h"
#include "lib/predict/predictor.h"

// Start from CB_NEW_INFERENCE, and parse CB_DECODING_OPTIONS into it. It must not move.
typedef struct {
    cb_prediction_style style;
    bool allows_no_answer;

    cb_predictor *predictor;
    cb_task task;
    cb_prediction prediction; // of the last row
    float *logits;
    size_t logit_capacity;
    size_t truncated; // rows so far
} cb_inference;

#define CB_NEW_INFERENCE                                                                           \
    { .style.threshold = -1 }

extern const cb_option CB_DECODING_OPTIONS[];

// Refuses options that do not apply to the model's task. Free it whatever the result.
cb_status cb_inference_start(cb_inference *inference, cb_predictor *predictor, cb_error *err);
void cb_inference_free(cb_inference *inference);

typedef cb_status cb_row_callback(void *context, const cb_record *record,
                                  const cb_prediction *prediction, cb_error *err);

// Predicts for a batch of at most CB_INFERENCE_ROWS records, and hands over each row in order.
// Gives CB_STOPPED if the call is cancelled.
cb_status cb_inference_run(cb_inference *inference, const cb_records *batch,
                           cb_row_callback *on_row, void *context, cb_error *err);

#endif
