// Looks for faults in shards that spoil pre-training, a row at a time.
#ifndef CB_DATA_PRETRAIN_SHARDS_AUDIT_H
#define CB_DATA_PRETRAIN_SHARDS_AUDIT_H

#include "core/base/findings.h"
#include "core/data/pretrain/shards/folder.h"

typedef struct {
    cb_shard_set *train, *dev;
    int32_t vocabulary; // for shards that do not state theirs
    // For sets that have been examined. Of large ones in HDF5, reads only some whole shards.
    bool is_quick;
    cb_status (*on_progress)(double share); // may be NULL; a status other than CB_OK ends the audit
} cb_shard_audit;

// Of what was read.
typedef struct {
    size_t shards, rows, tokens;
    int longest;
    uint64_t row_sum; // of their hashes
} cb_shard_totals;

typedef struct {
    cb_shard_totals splits[CB_SHARD_SPLITS];
    // Among the training rows. A text is a row without its masks.
    size_t distinct_rows, distinct_texts, distinct_tokens;
    bool is_estimate; // those three, from a sample
    size_t dev_rows_in_train;
    const cb_finding *unusable; // the first that would make training fail, or NULL
    const cb_finding *gross;    // of repeats that make up half of the tokens or more, or NULL
} cb_shard_diagnostics;

cb_status cb_audit_shards(const cb_shard_audit *audit, cb_shard_diagnostics *diagnostics,
                          cb_findings *findings, cb_error *err);

#endif
