// The folder that `prepare` writes. Its manifest says which files are ours.
#ifndef CB_DATA_PRETRAIN_SHARDS_OUTPUT_H
#define CB_DATA_PRETRAIN_SHARDS_OUTPUT_H

#include <jansson.h>

#include "core/io/staging.h"
#include "core/tokenizer.h"

// Start with the first two.
typedef struct {
    const char *path;
    const char *const *tokenizer_files; // that any tokenizer may have; ends with NULL
    cb_staging staging;
    json_t *manifest;   // of the shards that were there, or NULL
    json_t *incomplete; // in its place, where corebert 0.1 was interrupted; or NULL
} cb_shard_output;

// Whether `prepare` has written that folder.
bool cb_holds_shards(const char *folder);

// Takes the folder for this process. Close it whatever the result.
cb_status cb_shard_output_open(cb_shard_output *output, cb_error *err);
// Makes the stage, for the shards, and saves the tokenizer there. Refuses to replace an input, or
// anything that was not prepared.
cb_status cb_shard_output_begin(cb_shard_output *output, const cb_tokenizer *tokenizer,
                                const char *tokenizer_path, const cb_paths *corpus, cb_error *err);
cb_status cb_shard_output_finish(cb_shard_output *output, json_t *manifest,
                                 const cb_tokenizer *tokenizer, cb_error *err);
void cb_shard_output_close(cb_shard_output *output);

#endif
