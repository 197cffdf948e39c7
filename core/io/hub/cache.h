// One model's folder in the Hugging Face cache, laid out as huggingface_hub has it:
//
//     models--OWNER--MODEL/refs/REVISION          holds a commit
//                          snapshots/COMMIT/FILE  a link to ../../blobs/ETAG
//                          .no_exist/COMMIT/FILE  empty: the commit has no such file
#ifndef CB_IO_HUB_CACHE_H
#define CB_IO_HUB_CACHE_H

#include "core/base/log.h"
#include "core/io/file.h"
#include "core/io/hub/name.h"

typedef struct {
    const cb_hub_name *name;
    char root[CB_PATH_SIZE];
    char folder[2 * CB_HUB_NAME_SIZE]; // models--OWNER--MODEL
    char commit[CB_COMMIT_SIZE];       // of the snapshot in use; empty while unknown
} cb_hub_cache;

// Finds the commit that the cache knows for the name's revision. Writes nothing.
cb_status cb_hub_cache_open(cb_hub_cache *cache, const cb_hub_name *name, cb_error *err);

// Paths have CB_PATH_SIZE bytes.
cb_status cb_hub_cache_snapshot(const cb_hub_cache *cache, char *path, cb_error *err);
cb_status cb_hub_cache_blob(const cb_hub_cache *cache, const char *etag, char *path, cb_error *err);

bool cb_hub_cache_has(const cb_hub_cache *cache, const char *file);
bool cb_hub_cache_is_marked_absent(const cb_hub_cache *cache, const char *file);

// Creates the folders for cache->commit, and waits until no other process is filling them. The
// caller close()s `lock` unless it is negative, as it is on a file system without locks.
cb_status cb_hub_cache_begin(const cb_hub_cache *cache, int *lock, cb_error *err);
cb_status cb_hub_cache_link(const cb_hub_cache *cache, const char *file, const char *etag,
                            cb_error *err);
cb_status cb_hub_cache_mark_absent(const cb_hub_cache *cache, const char *file, cb_error *err);
// Points the name's revision at cache->commit.
cb_status cb_hub_cache_publish(const cb_hub_cache *cache, cb_error *err);

#endif
