#include "core/io/stream.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/io/file.h"

enum { CHUNK = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS, CANCEL_MILLISECONDS = 100 };

static cb_status read_once(cb_stream *s, cb_buffer *bytes, size_t *size, cb_error *err) {
    char chunk[CHUNK];
    ssize_t got = -1;
    while (got < 0) {
        if (cb_check_cancelled() != CB_OK)
            return CB_FAIL(err, CB_STOPPED, "%s: reading it was cancelled.", s->path);
        const int ready = poll(&(struct pollfd){s->descriptor, POLLIN, 0}, 1, CANCEL_MILLISECONDS);
        if (ready > 0)
            got = read(s->descriptor, chunk, sizeof chunk);
        if (ready != 0 && got < 0 && errno != EINTR && errno != EAGAIN)
            return cb_cannot_read(s->path, err);
    }
    *size = (size_t)got;
    CB_TRY(cb_snapshot_append(s->snapshot, (cb_text){chunk, *size}, err));
    return cb_buffer_append(bytes, chunk, *size, err);
}

static cb_status lacks_memory(const cb_stream *s, cb_error *err) {
    return CB_FAIL(err, CB_FAILED, "%s: out of memory while unpacking it. Close other programs.",
                   s->path);
}

const char *cb_stream_name(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

cb_status cb_stream_open(cb_stream *s, const char *path, cb_error *err) {
    *s = (cb_stream){.path = cb_stream_name(path)};
    s->descriptor = cb_snapshot_open(path, &s->snapshot);
    if (s->descriptor < 0)
        return cb_cannot_read(s->path, err);
    s->is_open = true;
    size_t size;
    CB_TRY(read_once(s, &s->waiting, &size, err));
    if (size == 1 && s->waiting.bytes[0] == '\x1f')
        CB_TRY(read_once(s, &s->waiting, &size, err));
    s->has_ended = s->waiting.size == 0;
    if (!cb_text_starts_with(cb_buffer_text(&s->waiting), cb_text_of("\x1f\x8b")))
        return CB_OK;
    CB_TRY(CB_NEW(s->inflater, 1, err));
    return inflateInit2(s->inflater, GZIP_WINDOW_BITS) == Z_OK ? CB_OK : lacks_memory(s, err);
}

void cb_stream_close(cb_stream *s) {
    if (s->is_open)
        close(s->descriptor);
    if (s->inflater)
        inflateEnd(s->inflater);
    free(s->inflater);
    cb_buffer_free(&s->waiting);
    *s = (cb_stream){0};
}

static cb_status refuse_damage(const cb_stream *s, const char *cause, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: this gzip file is damaged after byte %lu: %s. Download or copy it again.",
                   s->path, s->inflater->total_in, cause);
}

// A full chunk may have left output behind in the inflater.
static bool has_more_in_hand(const cb_stream *s) {
    return s->waiting.size > 0 || (s->is_inside_member && s->inflater->avail_out == 0);
}

static cb_status unpack(cb_stream *s, cb_buffer *bytes, cb_error *err) {
    z_stream *z = s->inflater;
    size_t size = 1;
    if (!has_more_in_hand(s))
        CB_TRY(read_once(s, &s->waiting, &size, err));
    s->has_ended = size == 0;
    if (s->has_ended)
        return s->is_inside_member ? refuse_damage(s, "it ends too soon", err) : CB_OK;

    unsigned char chunk[CHUNK];
    z->next_in = (unsigned char *)s->waiting.bytes, z->avail_in = (unsigned)s->waiting.size;
    z->next_out = chunk, z->avail_out = sizeof chunk;
    const int result = inflate(z, Z_SYNC_FLUSH);
    z->next_out = NULL;
    if (result == Z_MEM_ERROR)
        return lacks_memory(s, err);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        return refuse_damage(s, z->msg ? z->msg : "it cannot be unpacked", err);
    cb_buffer_drop(&s->waiting, s->waiting.size - z->avail_in);
    s->is_inside_member = result != Z_STREAM_END;
    if (!s->is_inside_member)
        inflateReset(z);
    return cb_buffer_append(bytes, chunk, sizeof chunk - z->avail_out, err);
}

cb_status cb_stream_read(cb_stream *s, cb_buffer *bytes, cb_error *err) {
    if (s->has_ended)
        return CB_OK;
    if (s->inflater)
        return unpack(s, bytes, err);
    size_t size = s->waiting.size;
    CB_TRY(size > 0 ? cb_buffer_append(bytes, s->waiting.bytes, size, err)
                    : read_once(s, bytes, &size, err));
    s->waiting.size = 0;
    s->has_ended = size == 0;
    return CB_OK;
}

double cb_stream_share(const cb_stream *s) {
    struct stat info;
    const off_t place = lseek(s->descriptor, 0, SEEK_CUR);
    return place > 0 && fstat(s->descriptor, &info) == 0 && info.st_size > 0
               ? (double)place / (double)info.st_size
               : 0;
}

bool cb_stream_is_quiet(const cb_stream *s, int milliseconds) {
    struct pollfd input = {s->descriptor, POLLIN, 0};
    return !s->has_ended && !has_more_in_hand(s) && poll(&input, 1, milliseconds) == 0;
}
