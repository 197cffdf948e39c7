// What a fatal signal prints, in whichever thread it comes.
#ifndef CB_CLI_TERMINAL_CRASH_H
#define CB_CLI_TERMINAL_CRASH_H

#include <stdint.h>

void cb_catch_crashes(void);

// What the report is to say. A step of 0 is none; so is a checkpoint of -1.
void cb_crash_note_kernels(const char *kernels);
void cb_crash_note_training(int64_t step, int64_t checkpoint_step);

#endif
