// Results on standard output.
#ifndef CB_CLI_TERMINAL_RESULTS_H
#define CB_CLI_TERMINAL_RESULTS_H

#include <corebert.h>
#include <jansson.h>

#include "core/base/error.h"

// Prints the value on one line.
cb_status cb_print_json(const json_t *value, cb_error *err);

// Prints a line that may hold anybody's text.
void cb_print_line(const char *format, ...) CB_PRINTF(1);

// A line like those of a plan: "  rows       770 train".
void cb_print_fact(const char *topic, const char *format, ...) CB_PRINTF(2);
// A terminal gets control characters as escapes, but for tabs and newlines. `user` points to an
// int, which gets errno if the writing fails.
corebert_output_callback cb_print_output;

// Of a list of objects with id, message, fix and harmless: each with its fix, and then `all_clear`
// if all are harmless.
void cb_print_findings_json(const json_t *findings, const char *all_clear);

// Prints a table with a row for each of the `splits` (ending with NULL) under which `results` has
// a metrics object; then the last one's baseline and classes. Returns whether there were any.
bool cb_print_scores(const json_t *results, const char *const *splits);

#endif
