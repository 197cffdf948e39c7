// Turns a corpus into shards, on all threads and in bounded memory.
#ifndef CB_DATA_PRETRAIN_SHARDS_PREPARE_H
#define CB_DATA_PRETRAIN_SHARDS_PREPARE_H

#include "core/data/pretrain/corpus.h"
#include "core/data/pretrain/shards/cutting.h"
#include "core/data/pretrain/shards/folder.h"

// A longer line is taken in chunks, and so is a longer document.
enum { CB_LONGEST_DOCUMENT = 64 << 10 };

typedef struct {
    cb_cutting cutting;
    double held_out;      // share of the documents
    int64_t shard_tokens; // a shard is full when it has this many
    int64_t seed;
    const cb_tokenizer *tokenizer;
    const char *folder;
} cb_prepare_settings;

// Writes the shards, and reads them back to verify that they hold each row that was made exactly
// once. Adds what it wrote to the manifest: "corpus", "train" and "dev".
cb_status cb_prepare_shards(const cb_prepare_settings *settings, cb_corpus *corpus,
                            json_t *manifest, cb_error *err);

#endif
