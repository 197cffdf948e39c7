// A prediction as a line of output.
#ifndef CB_LIB_PREDICT_PREDICTION_H
#define CB_LIB_PREDICT_PREDICTION_H

#include "core/tasks/task_type.h"

// Appends the line, plain or as JSON.
cb_status cb_prediction_format(const cb_prediction *prediction, cb_buffer *out, cb_error *err);

#define cb_spans_cells(x) cb_prediction_cells(p) // TRANSITIONAL

#endif
