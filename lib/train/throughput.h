// How a run has gone lately, so that a pause or a busy spell stops colouring its figures.
#ifndef CB_LIB_TRAIN_THROUGHPUT_H
#define CB_LIB_TRAIN_THROUGHPUT_H

#include "core/train/loop.h"

// Sums that fade, of which only the ratios mean anything. Start with `horizon` set.
typedef struct {
    double horizon; // seconds, over which a step's weight falls to about a third
    double steps, tokens, seconds, busy_seconds;
} cb_pace;

static inline void cb_pace_add(cb_pace *pace, const cb_step *step) {
    const double kept = pace->horizon / (pace->horizon + step->seconds);
    pace->steps = kept * pace->steps + 1;
    pace->tokens = kept * pace->tokens + (double)step->tokens;
    pace->seconds = kept * pace->seconds + step->seconds;
    pace->busy_seconds = kept * pace->busy_seconds + step->busy_seconds;
}

#endif
