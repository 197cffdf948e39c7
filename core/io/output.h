// The file that a user names for a command's result, and what it may replace.
#ifndef CB_IO_OUTPUT_H
#define CB_IO_OUTPUT_H

#include "core/io/file.h"

typedef struct {
    const char *path;
    // The files and folders that the command reads. NULL is skipped, and "-" is standard input.
    const char *const *inputs;
    size_t input_count;
    bool is_ours;   // what is there now is this command's earlier output, by cb_file_peek()
    bool overwrite; // anything else, but for an input
} cb_output;

// Refuses to replace an input, or a file in a folder of inputs that is not ours; and without
// `overwrite`, any file that is neither empty nor ours. Otherwise opens the writer, at the end of
// any symbolic links.
cb_status cb_output_open(const cb_output *output, cb_writer *writer, cb_error *err);

#endif
