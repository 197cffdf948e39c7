// Rows written back with their predictions beside them.
#ifndef CB_LIB_PREDICT_PREDICTION_WRITER_H
#define CB_LIB_PREDICT_PREDICTION_WRITER_H

#include "core/tasks/task_type.h"

typedef enum {
    CB_FORMAT_AUTO,
    CB_FORMAT_PLAIN,
    CB_FORMAT_CSV,
    CB_FORMAT_TSV,
    CB_FORMAT_JSONL
} cb_output_format;

// By that enum; ends with NULL.
extern const char *const CB_FORMAT_NAMES[];

// What a file's ending asks for.
cb_output_format cb_output_format_of(const char *path);

// Start with the first three set.
typedef struct {
    cb_output_format format;
    size_t columns;
    const cb_text *names; // [columns], or NULL
    char prefix[64];      // of the new columns' names, where the rows have such columns already
    bool lists_labels;    // as JSON, because a class has the separator in its name
} cb_prediction_writer;

// Appends the header, if the format has one. `has_bom` starts it with a byte-order mark, without
// which spreadsheets misread UTF-8.
cb_status cb_prediction_writer_start(cb_prediction_writer *writer, const cb_prediction *prediction,
                                     bool has_bom, cb_buffer *out, cb_error *err);
// Appends a row. `object` is the JSON that the cells came from, or NULL.
cb_status cb_prediction_writer_add(const cb_prediction_writer *writer, const cb_text *cells,
                                   const cb_text *object, const cb_prediction *prediction,
                                   cb_buffer *out, cb_error *err);

// Whether a file that starts with `old` was written in this way too. `header` is what
// cb_prediction_writer_start() gave. Plain numbers and spans could be anybody's.
bool cb_prediction_writer_is_own(const cb_prediction_writer *writer,
                                 const cb_prediction *prediction, cb_text header, cb_text old);

#endif
