// Lines from standard input, taken as they come.
#ifndef CB_LIB_PREDICT_LINES_H
#define CB_LIB_PREDICT_LINES_H

#include "core/data/formats/text_reader.h"

// Start from {0}; close the reader at the end.
typedef struct {
    cb_text_reader reader;
    size_t start;      // of what has not been handed out
    size_t scanned;    // the text has no newline between `start` and here
    size_t number;     // of the last line handed out
    bool ends_with_cr; // the input has no newline at all, so carriage returns end its lines
} cb_lines;

// Waits for the first bytes. `encoding` may be NULL.
cb_status cb_lines_open(cb_lines *input, const char *encoding, cb_error *err);
// Gives up to `most` lines without their endings, and none only at the end of the input. It waits
// only when it has no whole line. The lines are valid until the next call.
cb_status cb_lines_next(cb_lines *input, cb_text *lines, size_t most, size_t *count, cb_error *err);

#endif
