// A corpus's way into shards, on all threads and in bounded memory.
#ifndef CB_DATA_PRETRAIN_SHARDS_PREPARE_H
#define CB_DATA_PRETRAIN_SHARDS_PREPARE_H

#include "core/data/pretrain/corpus.h"
#include "core/data/pretrain/shards/cutting.h"
#include "core/data/pretrain/shards/folder.h"

// A longer line is taken in parts, and so is a longer document.
enum { CB_LONGEST_DOCUMENT = 64 << 10 };

typedef struct {
    cb_cutting cutting;
    double held_out;      // share of the documents
    int64_t shard_tokens; // a shard is full when it has this many
    int64_t seed;
    const cb_tokenizer *tokenizer;
    const char *folder;
    void (*progress)(double share);
} cb_preparation;

// Writes the shards, and reads them back to prove that they hold each row that was made exactly
// once. Adds what it wrote to the manifest: "corpus", "train" and "dev".
cb_status cb_prepare_shards(const cb_preparation *how, cb_corpus *corpus, json_t *manifest,
                            cb_error *err);

#endif
