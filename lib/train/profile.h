// Where the steps' time went, for --profile.
#ifndef CB_LIB_TRAIN_PROFILE_H
#define CB_LIB_TRAIN_PROFILE_H

#include <jansson.h>

#include "core/train/loop.h"

// The summary's `profile`: an object for each operation, the longest first. All are per step.
json_t *cb_profile_json(const cb_profiler *profiler, const cb_progress *progress, int threads);
void cb_profile_print(const json_t *profile);

#endif
