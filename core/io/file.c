#include "core/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/parallel.h"

void cb_sync_parent(const char *path) {
    char parent[CB_PATH_SIZE];
    cb_path_parent(parent, path);
    const int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

// A want of memory or descriptors says nothing about the file.
cb_status cb_cannot_read(const char *path, cb_error *err) {
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return CB_FAIL(err, CB_FAILED, "%s: cannot read it: %s. Close other programs.", path,
                       strerror(errno));
    const char *fix = errno == EACCES   ? "Check its permissions."
                      : errno == EISDIR ? "Name a file inside it."
                                        : "Check the path.";
    return CB_FAIL(err, CB_BAD_INPUT, "%s: cannot read it: %s. %s", path, strerror(errno), fix);
}

typedef cb_status chunk_taker(void *context, const char *bytes, size_t size, cb_error *err);

// Hands the file over in chunks of one size; the last is shorter, and may be empty.
static cb_status read_chunks(const char *path, chunk_taker *take, void *context, cb_error *err) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return cb_cannot_read(path, err);
    char chunk[1 << 16];
    cb_status status = CB_OK;
    while (status == CB_OK && !feof(stream)) {
        const size_t size = fread(chunk, 1, sizeof chunk, stream);
        status = ferror(stream) ? cb_cannot_read(path, err) : take(context, chunk, size, err);
    }
    fclose(stream);
    return status;
}

typedef struct {
    const char *path;
    size_t limit, total;
    cb_buffer *content;
} reading;

static cb_status keep_chunk(void *context, const char *bytes, size_t size, cb_error *err) {
    reading *r = context;
    r->total += size;
    if (r->total > r->limit)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: larger than the %zu MiB that such a file may have. Check that it is "
                       "the right file.",
                       r->path, r->limit >> 20);
    return cb_buffer_append(r->content, bytes, size, err);
}

cb_status cb_file_read(const char *path, size_t limit, cb_buffer *content, cb_error *err) {
    return read_chunks(path, keep_chunk, &(reading){path, limit, 0, content}, err);
}

cb_text cb_file_peek(const char *path, char *start, size_t size) {
    struct stat info;
    const int file =
        stat(path, &info) == 0 && S_ISREG(info.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const ssize_t got = file >= 0 ? read(file, start, size) : 0;
    if (file >= 0)
        close(file);
    return (cb_text){start, (size_t)CB_MAX(got, 0)};
}

// The hash of a file is that of its parts' hashes, so these sizes are part of the stored formats.
enum { HASHED_PART = 4 << 20, HASHED_CHUNK = 1 << 16 };

typedef struct {
    int descriptor;
    uint64_t *hashes;
    atomic_int cause; // an errno
} hashing;

static void hash_part(void *context, size_t part, int thread) {
    hashing *h = context;
    (void)thread;
    char chunk[HASHED_CHUNK];
    for (size_t done = 0, size = sizeof chunk; done < HASHED_PART && size == sizeof chunk;
         done += size) {
        ssize_t got = 1;
        for (size = 0; size < sizeof chunk && got > 0; size += (size_t)CB_MAX(got, 0))
            got = pread(h->descriptor, chunk + size, sizeof chunk - size,
                        (off_t)(part * HASHED_PART + done + size));
        if (got < 0)
            h->cause = errno;
        h->hashes[part] = cb_hash(h->hashes[part], chunk, size);
    }
}

static cb_status hash_parts(hashing *h, const char *path, uint64_t *hash, cb_error *err) {
    struct stat info;
    if (h->descriptor < 0 || fstat(h->descriptor, &info) != 0)
        return cb_cannot_read(path, err);
    const size_t parts = (size_t)info.st_size / HASHED_PART + 1;
    CB_TRY(CB_NEW(h->hashes, parts, err));
    cb_parallel_for(parts, hash_part, h);
    *hash = cb_hash(0, h->hashes, parts * sizeof *h->hashes);
    errno = h->cause;
    return h->cause ? cb_cannot_read(path, err) : CB_OK;
}

cb_status cb_file_hash(const char *path, uint64_t *hash, cb_error *err) {
    hashing h = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    const cb_status status = hash_parts(&h, path, hash, err);
    free(h.hashes);
    if (h.descriptor >= 0)
        close(h.descriptor);
    return status;
}

static cb_status cannot_write(const char *path, cb_error *err) {
    const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return CB_FAIL(err, CB_FAILED, "%s: cannot write it: %s. %s", path, strerror(errno),
                   is_full           ? "Free some space, or write elsewhere."
                   : errno == ENOENT ? "Create its folder first."
                                     : "Choose a place that you can write to.");
}

cb_status cb_writer_open(cb_writer *writer, const char *path, cb_error *err) {
    struct stat info;
    const bool in_place = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    *writer = (cb_writer){0};
    CB_TRY(cb_path_format(writer->path, err, "%s", path));
    if (!in_place)
        CB_TRY(cb_path_format(writer->partial, err, "%s" CB_PARTIAL_SUFFIX, path));
    writer->stream = fopen(in_place ? path : writer->partial, "wbe");
    return writer->stream ? CB_OK : cannot_write(path, err);
}

cb_status cb_writer_put(cb_writer *writer, const void *bytes, size_t size, cb_error *err) {
    if (size > 0 && fwrite(bytes, 1, size, writer->stream) != size)
        return cannot_write(writer->path, err);
    return CB_OK;
}

cb_status cb_writer_close(cb_writer *writer, cb_status status, cb_error *err) {
    if (!writer->stream)
        return status;
    const bool in_place = !writer->partial[0];
    if (status == CB_OK && (fflush(writer->stream) != 0 || ferror(writer->stream) ||
                            (!in_place && fsync(fileno(writer->stream)) != 0)))
        status = cannot_write(writer->path, err);
    if (fclose(writer->stream) != 0 && status == CB_OK)
        status = cannot_write(writer->path, err);
    writer->stream = NULL;
    if (in_place)
        return status;
    if (status == CB_OK && rename(writer->partial, writer->path) != 0)
        status = cannot_write(writer->path, err);
    if (status == CB_OK)
        cb_sync_parent(writer->path);
    else
        unlink(writer->partial);
    return status;
}

cb_status cb_file_write(const char *path, const void *bytes, size_t size, cb_error *err) {
    cb_writer writer;
    CB_TRY(cb_writer_open(&writer, path, err));
    return cb_writer_close(&writer, cb_writer_put(&writer, bytes, size, err), err);
}

static cb_status put_chunk(void *writer, const char *bytes, size_t size, cb_error *err) {
    return cb_writer_put(writer, bytes, size, err);
}

cb_status cb_file_copy(const char *from, const char *to, cb_error *err) {
    cb_writer writer;
    CB_TRY(cb_writer_open(&writer, to, err));
    return cb_writer_close(&writer, read_chunks(from, put_chunk, &writer, err), err);
}

cb_status cb_file_remove(const char *path, cb_error *err) {
    char partial[CB_PATH_SIZE];
    CB_TRY(cb_path_format(partial, err, "%s" CB_PARTIAL_SUFFIX, path));
    unlink(partial);
    if (unlink(path) != 0 && errno != ENOENT && errno != ENOTDIR)
        return CB_FAIL(err, CB_FAILED, "%s: cannot remove it: %s. Check its folder's permissions.",
                       path, strerror(errno));
    return CB_OK;
}
