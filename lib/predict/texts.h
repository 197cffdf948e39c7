// Predictions for texts in the caller's memory, as corebert_model_predict() gives them.
#ifndef CB_LIB_PREDICT_TEXTS_H
#define CB_LIB_PREDICT_TEXTS_H

#include <corebert.h>

#include "lib/predict/predictor.h"

typedef struct {
    size_t count;
    const char *const *first;
    const char *const *second; // NULL for single texts
} cb_texts;

// Enters the loaded predictor's session. Sets `*predictions` only if it succeeds.
cb_status cb_predict_texts(cb_predictor *predictor, cb_texts texts, cb_given given,
                           corebert_predictions **predictions, cb_error *err);

#endif
