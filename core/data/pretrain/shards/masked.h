// A set of shards as the training loop's source, with its rows masked.
#ifndef CB_DATA_PRETRAIN_SHARDS_MASKED_H
#define CB_DATA_PRETRAIN_SHARDS_MASKED_H

#include "core/data/pretrain/masking.h"
#include "core/data/pretrain/shards/set.h"

typedef struct {
    cb_shard_set *set; // examined
    const cb_tokenizer *tokenizer;
    cb_masking masking; // unless the shards bring their own masks
    uint64_t seed;
    size_t most_rows; // to take from the set, at even distances; 0 for all
    int longest;
    double mean_length;
} cb_masked_rows;

// The rows must outlive the source.
cb_source cb_masked_source(cb_masked_rows *rows);
// In one row.
int cb_masked_most_marks(const cb_masked_rows *rows);

#endif
