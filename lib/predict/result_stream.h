// Where a result for each row goes: to the caller as it comes, or into a file that appears once it
// is whole.
#ifndef CB_LIB_PREDICT_RESULT_STREAM_H
#define CB_LIB_PREDICT_RESULT_STREAM_H

#include "lib/predict/predictor.h"

// Start with the first two set from options, and the rest zero.
typedef struct {
    const char *path; // NULL for the caller
    bool overwrite;

    cb_buffer pending; // is yet to be written
    cb_writer file;
    bool replaces;
} cb_result_stream;

// Whether a file that starts with `old` is an earlier result of the same kind.
typedef bool cb_result_test(void *context, cb_text old);

// Takes a path that names standard output for none.
void cb_result_stream_start(cb_result_stream *stream);
// Opens the file, if there is one, unless it is `data` or one of the model's. What is pending is
// the header.
cb_status cb_result_stream_open(cb_result_stream *stream, const cb_predictor *predictor,
                                const char *data, cb_result_test *is_own, void *context,
                                cb_error *err);
cb_status cb_result_stream_flush(cb_result_stream *stream, cb_error *err);
// Publishes the file if `status` is CB_OK, and logs that it has so many of `noun`. Returns the
// final status.
cb_status cb_result_stream_close(cb_result_stream *stream, cb_status status, size_t rows,
                                 const char *noun, cb_error *err);

#endif
