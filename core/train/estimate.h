// How long training will take, from a moment's measurement of the backend.
#ifndef CB_TRAIN_ESTIMATE_H
#define CB_TRAIN_ESTIMATE_H

#include "core/model/config.h"

typedef struct {
    double flops;   // a second, in a linear layer's three GEMMs
    double weights; // a second, in the update
} cb_speed;

// Trains one feed-forward matrix of a model this wide for some hundredths of a second. The backend
// must be unused, and is of no further use.
cb_status cb_measure_speed(cb_backend *backend, int hidden, cb_speed *speed, cb_error *err);

// For passes with this many operations in their GEMMs, and updates of this many weights in all.
double cb_estimate_seconds(cb_speed speed, double flops, double weights);

// The GEMMs' operations for a forward pass over sequences with this many tokens in all, under a
// head that reads one token of each. Training takes three times as many.
double cb_forward_flops(const cb_config *config, double sequences, double tokens);
// What predicting this many masked tokens adds to that.
double cb_masked_flops(const cb_config *config, double tokens);

#endif
