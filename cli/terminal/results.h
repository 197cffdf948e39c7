// Results on standard output.
#ifndef CB_CLI_TERMINAL_RESULTS_H
#define CB_CLI_TERMINAL_RESULTS_H

#include <jansson.h>

#include "core/base/findings.h"

// Call it before waiting for more input.
cb_status cb_flush_results(cb_error *err);

// Prints the value on one line, and releases it.
cb_status cb_print_json(json_t *value, cb_error *err);

// Prints a line that may hold anybody's text.
void cb_print_line(const char *format, ...) CB_PRINTF(1);

// Each with its fix; then the verdict, if all are harmless.
void cb_print_findings(const cb_findings *findings, const char *verdict);
json_t *cb_findings_json(const cb_findings *findings);

// Prints a table with a row for each of the `parts` (ending with NULL) under which `results` has
// a metrics object; then the last one's baseline and classes. Returns whether there were any.
bool cb_print_scores(const json_t *results, const char *const *parts);

#endif
