// What a fatal signal prints, in whichever thread it comes.
#ifndef CB_CLI_TERMINAL_CRASH_H
#define CB_CLI_TERMINAL_CRASH_H

#include <corebert.h>

void cb_catch_crashes(void);
// The report says what this context is doing. NULL is none.
void cb_report_crashes_of(const corebert_context *context);

#endif
