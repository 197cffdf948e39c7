#include "core/io/hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/io/folder.h"
#include "core/io/hub/settings.h"

enum { LARGEST_REF = 1 << 10 };

static cb_status entry_path(const cb_hub_cache *cache, const char *subfolder, const char *entry,
                            char *path, cb_error *err) {
    return cb_path_format(path, err, "%s/%s/%s/%s", cache->root, cache->folder, subfolder, entry);
}

static cb_status file_path(const cb_hub_cache *cache, const char *subfolder, const char *file,
                           char *path, cb_error *err) {
    char folder[CB_PATH_SIZE];
    CB_TRY(entry_path(cache, subfolder, cache->commit, folder, err));
    return cb_path_join(path, folder, file, err);
}

// A missing or damaged ref is a miss, which a download repairs.
static void read_ref(const char *path, char *commit) {
    cb_buffer content = {0};
    cb_error ignored;
    if (cb_file_read(path, LARGEST_REF, &content, &ignored) == CB_OK) {
        content.bytes[strcspn(content.bytes, "\r\n")] = '\0';
        if (cb_is_commit(content.bytes))
            memcpy(commit, content.bytes, CB_COMMIT_SIZE);
    }
    cb_buffer_free(&content);
}

cb_status cb_hub_cache_open(cb_hub_cache *cache, const cb_hub_name *name, cb_error *err) {
    *cache = (cb_hub_cache){.name = name, .folder = "models--"};
    CB_TRY(cb_hub_cache_folder(cache->root, err));
    for (const char *letter = name->repository; *letter; letter++)
        cb_string_append(cache->folder, sizeof cache->folder, *letter == '/' ? "--" : "%c",
                         *letter);
    char ref[CB_PATH_SIZE];
    CB_TRY(entry_path(cache, "refs", name->revision, ref, err));
    if (cb_is_commit(name->revision))
        memcpy(cache->commit, name->revision, CB_COMMIT_SIZE);
    else
        read_ref(ref, cache->commit);
    return CB_OK;
}

cb_status cb_hub_cache_snapshot(const cb_hub_cache *cache, char *path, cb_error *err) {
    return entry_path(cache, "snapshots", cache->commit, path, err);
}

cb_status cb_hub_cache_blob(const cb_hub_cache *cache, const char *etag, char *path,
                            cb_error *err) {
    return entry_path(cache, "blobs", etag, path, err);
}

static bool holds(const cb_hub_cache *cache, const char *subfolder, const char *file) {
    char path[CB_PATH_SIZE];
    cb_error ignored;
    return cache->commit[0] && file_path(cache, subfolder, file, path, &ignored) == CB_OK &&
           cb_is_file(path);
}

bool cb_hub_cache_has(const cb_hub_cache *cache, const char *file) {
    return holds(cache, "snapshots", file);
}

bool cb_hub_cache_is_marked_absent(const cb_hub_cache *cache, const char *file) {
    return holds(cache, ".no_exist", file);
}

static cb_status create_parent(const char *path, cb_error *err) {
    char parent[CB_PATH_SIZE];
    cb_path_parent(parent, path);
    const cb_status status = cb_folder_create(parent, err);
    return status == CB_OK ? CB_OK
                           : CB_FAIL(err, status, "%s HF_HOME moves the cache.", err->message);
}

cb_status cb_hub_cache_begin(const cb_hub_cache *cache, int *lock, cb_error *err) {
    char path[CB_PATH_SIZE];
    *lock = -1;
    CB_TRY(cb_hub_cache_blob(cache, "", path, err));
    CB_TRY(create_parent(path, err));
    CB_TRY(cb_path_format(path, err, "%s/.locks/%s/corebert.lock", cache->root, cache->folder));
    if (create_parent(path, err) == CB_OK)
        *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        cb_log(CB_NOTE, "Waiting for another process that is downloading %s.",
               cache->name->repository);
        flock(*lock, LOCK_EX);
    }
    return CB_OK;
}

cb_status cb_hub_cache_link(const cb_hub_cache *cache, const char *file, const char *etag,
                            cb_error *err) {
    char path[CB_PATH_SIZE], blob[CB_PATH_SIZE], target[CB_PATH_SIZE] = "";
    CB_TRY(file_path(cache, "snapshots", file, path, err));
    CB_TRY(cb_hub_cache_blob(cache, etag, blob, err));
    for (const char *slash = file; (slash = strchr(slash, '/')); slash++)
        cb_string_append(target, sizeof target, "../");
    cb_string_append(target, sizeof target, "../../blobs/%s", etag);
    CB_TRY(create_parent(path, err));
    if (cb_is_file(path))
        return CB_OK;
    unlink(path); // a link whose blob is gone
    // On a file system without links, the blob itself moves in.
    if (symlink(target, path) == 0 || cb_is_file(path) || rename(blob, path) == 0)
        return CB_OK;
    return CB_FAIL(err, CB_FAILED,
                   "%s: cannot create it: %s. Set HF_HOME to a folder that you can write to.", path,
                   strerror(errno));
}

static cb_status write_entry(const char *path, const char *content, cb_error *err) {
    CB_TRY(create_parent(path, err));
    return cb_file_write(path, content, strlen(content), err);
}

cb_status cb_hub_cache_mark_absent(const cb_hub_cache *cache, const char *file, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(file_path(cache, ".no_exist", file, path, err));
    return write_entry(path, "", err);
}

cb_status cb_hub_cache_publish(const cb_hub_cache *cache, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(entry_path(cache, "refs", cache->name->revision, path, err));
    return cb_is_commit(cache->name->revision) ? CB_OK : write_entry(path, cache->commit, err);
}
