// Standard input as lines, taken as they come.
#ifndef CB_CLI_LINES_H
#define CB_CLI_LINES_H

#include "core/base/text.h"

// Start from {0}; free the buffer at the end.
typedef struct {
    cb_buffer buffer;
    size_t start;   // of what has not been handed out
    size_t scanned; // the buffer has no newline between `start` and here
    size_t number;  // of the last line handed out
    bool has_ended, has_warned;
    bool ends_with_cr; // the input has no newline at all, so carriage returns end its lines
} cb_lines;

// Gives up to `most` lines without their endings, and none only at the end of the input. It waits
// only when it has no whole line, and flushes all output first. The lines are valid until the
// next call.
cb_status cb_lines_next(cb_lines *input, cb_text *lines, size_t most, size_t *count, cb_error *err);

#endif
