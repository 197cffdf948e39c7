// Folders: their listings, locks and sizes, and making, copying and removing them.
#ifndef CB_IO_FOLDER_H
#define CB_IO_FOLDER_H

#include "core/io/file.h"

// Creates the folder and any missing parents.
cb_status cb_folder_create(const char *path, cb_error *err);

// Refuses, with the advice, a folder that has one of the files. Their names end with NULL.
cb_status cb_check_absent(const char *folder, const char *const *names, const char *advice,
                          cb_error *err);
// Takes a folder for this process, until `*lock` is closed or the process dies. It leaves no file,
// and a file system that has no locks does without. `*lock` stays 0 on failure.
cb_status cb_folder_lock(const char *path, int *lock, cb_error *err);

// Paths, each its own allocation. Start from {0}.
typedef struct {
    char **items;
    size_t count, capacity;
} cb_paths;

cb_status cb_paths_add(cb_paths *paths, const char *path, cb_error *err);
// Adds what the folder holds, in the order of the names' bytes, except for hidden files.
cb_status cb_paths_add_contents(cb_paths *paths, const char *folder, cb_error *err);
// The same at every depth, each folder before what it holds.
cb_status cb_paths_add_tree(cb_paths *paths, const char *folder, cb_error *err);
void cb_paths_free(cb_paths *paths);

// Removes a folder with all that is in it, if it is there.
cb_status cb_folder_remove(const char *path, cb_error *err);
// Copies what a folder holds. Files that end in `shared` are linked where that is possible, so they
// must never be changed in place.
cb_status cb_folder_copy(const char *from, const char *to, const char *shared, cb_error *err);

// The bytes that we may still write where the folder is or would be; UINT64_MAX if unknown.
uint64_t cb_disk_space(const char *folder);
// The bytes of a file, or of all those in a folder.
uint64_t cb_bytes_under(const char *path);

#endif
