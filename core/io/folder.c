#include "core/io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/memory.h"

cb_status cb_folder_create(const char *path, cb_error *err) {
    char prefix[CB_PATH_SIZE];
    CB_TRY(cb_path_format(prefix, err, "%s/", path));
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const int cause = mkdir(prefix, 0777) == 0 ? 0 : errno;
        if (cause != 0 && !cb_is_folder(prefix))
            return CB_FAIL(err, CB_FAILED,
                           "%s: cannot create this folder: %s. Choose a place that you can write "
                           "to.",
                           prefix, cause == EEXIST ? "a file has that name" : strerror(cause));
        if (cause == 0)
            cb_sync_parent(prefix);
        *slash = '/';
    }
    return CB_OK;
}

cb_status cb_check_absent(const char *folder, const char *const *names, const char *advice,
                          cb_error *err) {
    for (; *names; names++) {
        char path[CB_PATH_SIZE];
        CB_TRY(cb_path_join(path, folder, *names, err));
        if (access(path, F_OK) == 0)
            return CB_FAIL(err, CB_BAD_INPUT, "%s already exists. %s", path, advice);
    }
    return CB_OK;
}

cb_status cb_folder_lock(const char *path, int *lock, cb_error *err) {
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return CB_FAIL(err, CB_FAILED, "%s: cannot open this folder: %s. Choose another --output.",
                       path, strerror(errno));
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: another corebert is working in this folder. Wait for it, or choose "
                       "another --output.",
                       path);
    }
    *lock = folder;
    return CB_OK;
}

cb_status cb_paths_add(cb_paths *paths, const char *path, cb_error *err) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers is meant
    CB_TRY(CB_RESERVE(paths->items, paths->capacity, paths->count + 1, err));
    paths->items[paths->count] = cb_text_copy(cb_text_of(path), err);
    if (!paths->items[paths->count])
        return CB_FAILED;
    paths->count++;
    return CB_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static cb_status add_entries(cb_paths *paths, DIR *listing, const char *folder, cb_error *err) {
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[CB_PATH_SIZE];
        CB_TRY(cb_path_join(path, folder, entry->d_name, err));
        if (entry->d_name[0] != '.')
            CB_TRY(cb_paths_add(paths, path, err));
    }
    return CB_OK;
}

cb_status cb_paths_add_contents(cb_paths *paths, const char *folder, cb_error *err) {
    const size_t first = paths->count;
    DIR *listing = opendir(folder);
    if (!listing)
        return cb_cannot_read(folder, err);
    const cb_status status = add_entries(paths, listing, folder, err);
    closedir(listing);
    if (paths->count > first)
        qsort(paths->items + first, paths->count - first, sizeof *paths->items, compare_paths);
    return status;
}

cb_status cb_paths_add_tree(cb_paths *paths, const char *folder, cb_error *err) {
    const size_t first = paths->count;
    CB_TRY(cb_paths_add_contents(paths, folder, err));
    for (size_t i = first; i < paths->count; i++)
        if (cb_is_folder(paths->items[i]))
            CB_TRY(cb_paths_add_contents(paths, paths->items[i], err));
    return CB_OK;
}

void cb_paths_free(cb_paths *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
    *paths = (cb_paths){0};
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

cb_status cb_folder_remove(const char *path, cb_error *err) {
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return CB_FAIL(err, CB_FAILED, "%s: cannot remove it: %s. Check its permissions.", path,
                       strerror(errno));
    return CB_OK;
}

static cb_status copy_entry(const char *from, const char *to, const char *shared, cb_error *err) {
    if (cb_is_folder(from))
        return cb_folder_create(to, err);
    return cb_has_extension(from, shared) && link(from, to) == 0 ? CB_OK
                                                                 : cb_file_copy(from, to, err);
}

cb_status cb_folder_copy(const char *from, const char *to, const char *shared, cb_error *err) {
    CB_TRY(cb_folder_create(to, err));
    cb_paths entries = {0};
    cb_status status = cb_paths_add_tree(&entries, from, err);
    for (size_t i = 0; i < entries.count && status == CB_OK; i++) {
        char path[CB_PATH_SIZE];
        status = cb_path_format(path, err, "%s%s", to, entries.items[i] + strlen(from));
        if (status == CB_OK)
            status = copy_entry(entries.items[i], path, shared, err);
    }
    cb_paths_free(&entries);
    return status;
}

uint64_t cb_disk_space(const char *folder) {
    char path[CB_PATH_SIZE], parent[CB_PATH_SIZE];
    struct statvfs disk;
    snprintf(path, sizeof path, "%s", folder);
    while (statvfs(path, &disk) != 0) {
        cb_path_parent(parent, path);
        if (strcmp(parent, path) == 0)
            return UINT64_MAX;
        memcpy(path, parent, sizeof path);
    }
    // Some network file systems report no blocks at all.
    return disk.f_blocks == 0 ? UINT64_MAX : (uint64_t)disk.f_bavail * disk.f_frsize;
}

uint64_t cb_bytes_under(const char *path) {
    char *const roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    uint64_t bytes = 0;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_size;
    if (walk)
        fts_close(walk);
    return bytes;
}
