// Messages and progress on standard error: a live bar on a terminal, plain lines in a pipe.
#ifndef CB_CLI_CONSOLE_H
#define CB_CLI_CONSOLE_H

#include <corebert.h>

#include "core/base/error.h"

// Shows the context's messages and progress, and what this thread gives to cb_log().
void cb_console_attach(corebert_context *context, char **argv);
// The callbacks that it sets.
corebert_log_callback cb_console_log;
// A terminal is redrawn ten times a second at most, and a pipe gets a line only when none has been
// printed for half a minute.
corebert_progress_callback cb_console_progress;

// One aligned line of what a run is about to do: "  kernels    AVX2, ...".
void cb_console_fact(const char *topic, const char *format, ...) CB_PRINTF(2);
// Sends the facts to standard output from now on, as for a dry run.
void cb_console_facts_are_results(bool are_results);
// From now on only warnings and errors are printed.
void cb_console_be_quiet(void);
// A line that stays, above the bar if there is one.
void cb_console_line(const char *format, ...) CB_PRINTF(1);
void cb_console_error(const cb_error *err);

// Removes the bar.
void cb_console_progress_end(void);

#endif
