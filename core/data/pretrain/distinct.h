// Counts distinct hashes in bounded memory: exactly while they fit, and from a sample after that.
#ifndef CB_DATA_PRETRAIN_DISTINCT_H
#define CB_DATA_PRETRAIN_DISTINCT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

// Start from {0}, or with a limit; free(slots) releases it.
typedef struct {
    size_t most_slots; // a power of two; 0 for 64 MB of them
    uint64_t *slots;
    size_t slot_count, count;
    int halvings; // only hashes that start with this many zero bits are kept
} cb_distinct;

// Gives how many new hashes this one stands for: 0 if it is not new or not sampled.
cb_status cb_distinct_add(cb_distinct *set, uint64_t hash, size_t *weight, cb_error *err);
// False also for a hash that is not sampled.
bool cb_distinct_has(const cb_distinct *set, uint64_t hash);

#endif
