// Rows written back with their predictions beside them.
#ifndef CB_LIB_PREDICT_PREDICTION_WRITER_H
#define CB_LIB_PREDICT_PREDICTION_WRITER_H

#include "core/tasks/task_type.h"
#include "lib/predict/row_writer.h"

typedef struct {
    cb_row_writer rows;
    bool lists_labels; // as JSON, because a class has the separator in its name
} cb_prediction_writer;

// Appends the header, if the format has one.
cb_status cb_prediction_writer_start(cb_prediction_writer *writer, const cb_prediction *prediction,
                                     bool has_bom, cb_buffer *out, cb_error *err);
cb_status cb_prediction_writer_add(const cb_prediction_writer *writer, cb_input_row row,
                                   const cb_prediction *prediction, cb_buffer *out, cb_error *err);

// Whether a file that starts with `old` was written in this way too. `header` is what
// cb_prediction_writer_start() gave. Plain numbers and spans could be anybody's.
bool cb_prediction_writer_is_own(const cb_prediction_writer *writer,
                                 const cb_prediction *prediction, cb_text header, cb_text old);

#endif
