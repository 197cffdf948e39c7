// What a search shares with the program that runs its trials, libexec/trial.c, which is started as
//
//     corebert-trial VERSION DESCRIPTOR [OPTION VALUE]...
//
// The descriptor is a memfd that holds a cb_channel, and the options are those of `train`.
#ifndef CB_LIB_TUNE_CHANNEL_H
#define CB_LIB_TUNE_CHANNEL_H

#include <sys/types.h>

#include "core/io/snapshot.h"
#include "core/tune/search.h"

#define CB_TRIAL_PROGRAM "corebert-trial"

typedef struct {
    // From the search.
    pid_t parent;
    bool lists_gpus;    // instead of training; the options are then only the machine's
    cb_snapshots files; // of the data
    int tables;         // a memfd with the caller's tables in memory, or 0

    // From the program.
    _Atomic bool has_started, has_ended;
    _Atomic long long step; // that is under way; 0 before the first
    cb_status status;       // CB_OK if it paused or finished, CB_STOPPED if it was cancelled
    cb_error error;
    int gpus[CB_MOST_TRIALS], gpu_count; // those that work
} cb_channel;

#endif
