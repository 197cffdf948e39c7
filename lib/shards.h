// Pre-training shards, from the options that name them: what their commands share.
#ifndef CB_LIB_SHARDS_H
#define CB_LIB_SHARDS_H

#include "core/data/pretrain/shards/audit.h"
#include "core/data/pretrain/shards/masked.h"
#include "core/model/model.h"
#include "core/tasks/metrics.h"
#include "lib/model_files.h"
#include "lib/options/mask_flags.h"

// By cb_pretraining_objective, and then UER-py's names for the last two; ends with NULL.
extern const char *const CB_OBJECTIVE_NAMES[];
int cb_objective_of(int choice);

// Start from {0}.
typedef struct {
    cb_shard_folder folder, dev_folder;
    cb_masked_rows rows[CB_SHARD_SPLITS];
    cb_shard_diagnostics diagnostics;
} cb_shards;

// Lists them, and sets each split's `set`. `dev` names other held-out shards, or is NULL. Free the
// shards whatever the result.
cb_status cb_shards_list(cb_shards *shards, const char *path, const char *dev, cb_error *err);
void cb_shards_free(cb_shards *shards);

// Refuses a tokenizer whose ids are not the shards'. `name` is where it came from. With NULL,
// only checks the shards' own.
cb_status cb_shards_check_tokenizer(const cb_shards *shards, const cb_tokenizer *tokenizer,
                                    const char *name, cb_error *err);
// Fills in a split's rows for this model. Held-out rows always have the same masks.
cb_status cb_shards_fit(cb_shards *shards, cb_shard_split split, const cb_model_files *files,
                        cb_masking masking, cb_error *err);
// Sets the spec's heads for the rows of both splits, and says how to score them.
cb_scoring cb_shards_choose_heads(const cb_shards *shards, bool has_pairs, cb_model_spec *spec);

#endif
