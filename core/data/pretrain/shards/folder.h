// Which of a folder's files are shards, and to which split each belongs.
#ifndef CB_DATA_PRETRAIN_SHARDS_FOLDER_H
#define CB_DATA_PRETRAIN_SHARDS_FOLDER_H

#include <jansson.h>

#include "core/data/pretrain/shards/set.h"
#include "core/io/folder.h"

enum { CB_MANIFEST_VERSION = 1 };

typedef enum { CB_TRAIN_SHARDS, CB_DEV_SHARDS, CB_SHARD_SPLITS } cb_shard_split;
extern const char *const CB_SHARD_SPLIT_NAMES[CB_SHARD_SPLITS];

// Start from {0}.
typedef struct {
    const char *path;
    json_t *manifest; // NULL unless `prepare` wrote the folder
    cb_shard_set splits[CB_SHARD_SPLITS];
    cb_paths paths;      // the shards'
    char subfolder[256]; // the name of one that was passed over, if any
} cb_shard_folder;

// Whether the path is a folder or a shard, and so no table.
bool cb_names_shards(const char *path);
// Lists the shards of a folder, or takes a single one. Free the folder whatever the result.
cb_status cb_shard_folder_list(cb_shard_folder *folder, const char *path, cb_error *err);
void cb_shard_folder_free(cb_shard_folder *folder);
// The rows to score where the whole folder is named for that: its held-out ones, if it has any.
cb_shard_set *cb_shard_folder_scored(cb_shard_folder *folder);

#endif
