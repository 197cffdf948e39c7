// A run's recent throughput, as exponential moving averages that soon forget a pause.
#ifndef CB_LIB_TRAIN_REPORTING_THROUGHPUT_H
#define CB_LIB_TRAIN_REPORTING_THROUGHPUT_H

#include "core/train/loop.h"

// Decaying sums, of which only the ratios mean anything. Start with `horizon` set.
typedef struct {
    double horizon; // seconds, over which a step's weight falls to about a third
    double steps, tokens, seconds, busy_seconds;
} cb_throughput;

static inline void cb_throughput_add(cb_throughput *throughput, const cb_step *step) {
    const double kept = throughput->horizon / (throughput->horizon + step->seconds);
    throughput->steps = kept * throughput->steps + 1;
    throughput->tokens = kept * throughput->tokens + (double)step->tokens;
    throughput->seconds = kept * throughput->seconds + step->seconds;
    throughput->busy_seconds = kept * throughput->busy_seconds + step->busy_seconds;
}

#endif
