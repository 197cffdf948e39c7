// Our own shards, which are read a row at a time. All numbers are little-endian.
//
//     header   "CBSHARD\0", u32 version, u32 size of the vocabulary
//     ids      of all rows: u16, or u32 for a vocabulary of over 65,536; then zeros up to 8 bytes
//     index    a cb_row_end for each row
//     trailer  u64 rows
#ifndef CB_DATA_PRETRAIN_SHARDS_NATIVE_H
#define CB_DATA_PRETRAIN_SHARDS_NATIVE_H

#include "core/data/pretrain/shards/shard.h"
#include "core/io/file.h"

#define CB_SHARD_MAGIC "CBSHARD"
#define CB_SHARD_EXTENSION ".shard"
enum { CB_SHARD_VERSION = 1, CB_NO_PAIR = 2 };

typedef struct {
    uint32_t end; // of its ids
    uint16_t first_length;
    uint16_t label; // 0, 1 or CB_NO_PAIR
} cb_row_end;

// Start from {0}.
typedef struct {
    cb_writer file; // has no stream between shards
    int32_t vocabulary;
    cb_row_end *index;
    size_t rows, capacity;
    uint32_t tokens;
} cb_shard_writer;

cb_status cb_shard_writer_open(cb_shard_writer *writer, const char *path, int32_t vocabulary,
                               cb_error *err);
cb_status cb_shard_writer_put(cb_shard_writer *writer, const cb_example *row, cb_error *err);
// Publishes the shard if `status` is CB_OK, else discards it. Returns the final status.
cb_status cb_shard_writer_close(cb_shard_writer *writer, cb_status status, cb_error *err);

#endif
