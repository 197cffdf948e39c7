// Results on standard output.
#ifndef CB_CLI_RESULTS_H
#define CB_CLI_RESULTS_H

#include <jansson.h>

#include "core/base/error.h"

// Prints the value on one line, and releases it.
cb_status cb_print_json(json_t *value, cb_error *err);

// Prints a table with a row for each of the `parts` (ending with NULL) under which `results` has
// a metrics object.
void cb_print_scores(const json_t *results, const char *const *parts);

#endif
