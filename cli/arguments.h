// A command line as the library's options.
#ifndef CB_CLI_ARGUMENTS_H
#define CB_CLI_ARGUMENTS_H

#include "lib/options/options.h"

// Start from {0}.
typedef struct {
    char **items; // names and values in turn, then NULL; each its own allocation
    size_t count, capacity;
    const char *operand;
    bool json;
} cb_arguments;

// Whether the words after the command's name ask for help.
bool cb_arguments_want_help(int count, char *const *words);
// Takes those words. Free the arguments whatever the result.
cb_status cb_arguments_parse(cb_arguments *arguments, const cb_usage *usage, int count,
                             char *const *words, cb_error *err);
void cb_arguments_free(cb_arguments *arguments);

#endif
