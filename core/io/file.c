#include "core/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/thread_pool.h"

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

// The hash of a file is that of its blocks' hashes, so these sizes are part of the stored formats.
enum { HASHED_BLOCK = 4 << 20, HASHED_CHUNK = 1 << 16 };

typedef struct {
    int descriptor;
    uint64_t *hashes;
    atomic_int cause; // an errno
} hashing;

static void hash_block(void *context, size_t block, int thread) {
    hashing *h = context;
    (void)thread;
    char chunk[HASHED_CHUNK];
    for (size_t done = 0, size = sizeof chunk; done < HASHED_BLOCK && size == sizeof chunk;
         done += size) {
        ssize_t got = 1;
        for (size = 0; size < sizeof chunk && got > 0; size += (size_t)CB_MAX(got, 0))
            got = pread(h->descriptor, chunk + size, sizeof chunk - size,
                        (off_t)(block * HASHED_BLOCK + done + size));
        if (got < 0)
            h->cause = errno;
        h->hashes[block] = cb_hash(h->hashes[block], chunk, size);
    }
}

static cb_status hash_blocks(hashing *h, const char *path, uint64_t *hash, cb_error *err) {
    struct stat info;
    if (h->descriptor < 0 || fstat(h->descriptor, &info) != 0)
        return cb_cannot_read(path, err);
    const size_t blocks = (size_t)info.st_size / HASHED_BLOCK + 1;
    CB_TRY(CB_NEW(h->hashes, blocks, err));
    cb_parallel_for(blocks, hash_block, h);
    *hash = cb_hash(0, h->hashes, blocks * sizeof *h->hashes);
    errno = h->cause;
    return h->cause ? cb_cannot_read(path, err) : CB_OK;
}

cb_status cb_file_hash(const char *path, uint64_t *hash, cb_error *err) {
    hashing h = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    const cb_status status = hash_blocks(&h, path, hash, err);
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

// A folder's temporary names are numbered, and a writer locks the file that has one. So no two
// writers share a name, and what a killed one has left is found without listing the folder.
static cb_status temporary_name(char *name, const char *path, int number, cb_error *err) {
    char parent[CB_PATH_SIZE];
    cb_path_parent(parent, path);
    return cb_path_format(name, err, "%s/.corebert-%d" CB_PARTIAL_SUFFIX, parent, number);
}

static bool has_name(int file, const char *name) {
    struct stat opened, named;
    return fstat(file, &opened) == 0 && lstat(name, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static void remove_if_abandoned(const char *name) {
    const int file = open(name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    if (flock(file, LOCK_EX | LOCK_NB) == 0 && has_name(file, name))
        unlink(name);
    close(file);
}

typedef struct {
    char text[32];
} descriptor_path;

static descriptor_path path_of_descriptor(int file) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", file);
    return path;
}

// A file with no name goes with its process, however that ends. -1 if the system has none.
static int open_unnamed(const char *path, mode_t mode) {
    char parent[CB_PATH_SIZE];
    cb_path_parent(parent, path);
    const int file = open(parent, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file >= 0 && access(path_of_descriptor(file).text, F_OK) != 0) {
        close(file);
        return -1;
    }
    return file;
}

// Gives the file a temporary name; if `*file` is -1, a new file of that mode.
static cb_status name_privately(cb_writer *writer, int *file, mode_t mode, cb_error *err) {
    for (int number = 0;; number++) {
        char name[CB_PATH_SIZE];
        CB_TRY(temporary_name(name, writer->path, number, err));
        remove_if_abandoned(name);
        const bool is_new = *file < 0;
        if (is_new)
            *file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        else
            flock(*file, LOCK_EX);
        if (is_new ? *file < 0
                   : linkat(AT_FDCWD, path_of_descriptor(*file).text, AT_FDCWD, name,
                            AT_SYMLINK_FOLLOW) != 0) {
            if (errno == EEXIST)
                continue;
            return cannot_write(writer->path, err);
        }
        // Until it is locked, another writer may take a new file for abandoned.
        if (!is_new || flock(*file, LOCK_EX) != 0 || has_name(*file, name))
            return cb_path_format(writer->partial, err, "%s", name);
        close(*file);
        *file = -1;
    }
}

// What is meant for a group is not given to another.
static void inherit_access(int file, const struct stat *old) {
    const bool keeps_group =
        fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, -1, old->st_gid) == 0;
    fchmod(file, old->st_mode & (keeps_group ? 0777 : 0707));
}

void cb_inherit_access(const char *path, const char *predecessor) {
    struct stat old;
    if (stat(predecessor, &old) != 0 || !S_ISREG(old.st_mode))
        return;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        inherit_access(file, &old);
        close(file);
    }
}

cb_status cb_writer_open(cb_writer *writer, const char *path, cb_error *err) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    *writer = (cb_writer){.in_place = exists && !S_ISREG(old.st_mode)};
    CB_TRY(cb_path_format(writer->path, err, "%s", path));
    if (writer->in_place) {
        writer->stream = fopen(path, "wbe");
        return writer->stream ? CB_OK : cannot_write(path, err);
    }
    const mode_t mode = exists ? 0600 : 0666;
    int file = open_unnamed(path, mode);
    if (file < 0)
        CB_TRY(name_privately(writer, &file, mode, err));
    if (exists)
        inherit_access(file, &old);
    writer->stream = fdopen(file, "wb");
    if (writer->stream)
        return CB_OK;
    const cb_status status = cannot_write(path, err);
    if (writer->partial[0])
        unlink(writer->partial);
    close(file);
    return status;
}

cb_status cb_writer_put(cb_writer *writer, const void *bytes, size_t size, cb_error *err) {
    if (size > 0 && fwrite(bytes, 1, size, writer->stream) != size)
        return cannot_write(writer->path, err);
    return CB_OK;
}

cb_status cb_writer_rewind(cb_writer *writer, cb_error *err) {
    return fseek(writer->stream, 0, SEEK_SET) == 0 ? CB_OK : cannot_write(writer->path, err);
}

static cb_status publish(cb_writer *writer, cb_error *err) {
    int file = fileno(writer->stream);
    if (fsync(file) != 0)
        return cannot_write(writer->path, err);
    if (!writer->partial[0])
        CB_TRY(name_privately(writer, &file, 0, err));
    if (rename(writer->partial, writer->path) != 0)
        return cannot_write(writer->path, err);
    cb_sync_parent(writer->path);
    return CB_OK;
}

// The stream holds the lock, so it is closed last. By then nothing is left to fail.
cb_status cb_writer_close(cb_writer *writer, cb_status status, cb_error *err) {
    if (!writer->stream)
        return status;
    if (status == CB_OK && (fflush(writer->stream) != 0 || ferror(writer->stream)))
        status = cannot_write(writer->path, err);
    if (status == CB_OK && !writer->in_place)
        status = publish(writer, err);
    if (status != CB_OK && writer->partial[0])
        unlink(writer->partial);
    writer->partial[0] = '\0';
    fclose(writer->stream);
    writer->stream = NULL;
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
    CB_TRY(temporary_name(partial, path, 0, err));
    remove_if_abandoned(partial);
    if (unlink(path) != 0 && errno != ENOENT && errno != ENOTDIR)
        return CB_FAIL(err, CB_FAILED, "%s: cannot remove it: %s. Check its folder's permissions.",
                       path, strerror(errno));
    return CB_OK;
}
