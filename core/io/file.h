// Whole-file reads, and writes that never leave half a file.
#ifndef CB_IO_FILE_H
#define CB_IO_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "core/io/path.h"

// Explains errno, after a failure to open or read the file.
cb_status cb_cannot_read(const char *path, cb_error *err);

// Appends a file of at most `limit` bytes to `content`.
cb_status cb_file_read(const char *path, size_t limit, cb_buffer *content, cb_error *err);

// The first bytes of a regular file, read into `start`; none of anything else.
cb_text cb_file_peek(const char *path, char *start, size_t size);

// A hash of a regular file's content, taken on the thread pool.
cb_status cb_file_hash(const char *path, uint64_t *hash, cb_error *err);

// A file that appears under its name only once it is whole and on the disk, with the mode of the
// one that it replaces. A device or a pipe is written in place.
typedef struct {
    FILE *stream;
    char path[CB_PATH_SIZE];
    char partial[CB_PATH_SIZE]; // its temporary name; empty while it needs none
    bool in_place;
} cb_writer;

// Ends the name of what is still being written.
#define CB_PARTIAL_SUFFIX ".partial"

cb_status cb_writer_open(cb_writer *writer, const char *path, cb_error *err);
cb_status cb_writer_put(cb_writer *writer, const void *bytes, size_t size, cb_error *err);
// What is put next replaces the first bytes. It is not for a pipe.
cb_status cb_writer_rewind(cb_writer *writer, cb_error *err);
// Publishes the file if `status` is CB_OK, else discards it. Returns the final status.
cb_status cb_writer_close(cb_writer *writer, cb_status status, cb_error *err);

// Gives a file the mode and owners of the one that it is to replace, if there is one.
void cb_inherit_access(const char *path, const char *predecessor);
// Makes a new name durable. Some file systems cannot, which is no reason to fail.
void cb_sync_parent(const char *path);

cb_status cb_file_write(const char *path, const void *bytes, size_t size, cb_error *err);
cb_status cb_file_copy(const char *from, const char *to, cb_error *err);
// Removes a file, if it is there, and any half-written successor.
cb_status cb_file_remove(const char *path, cb_error *err);

#endif
