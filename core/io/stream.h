// The bytes of a file or a pipe as they come, unpacked if they are gzip's.
#ifndef CB_IO_STREAM_H
#define CB_IO_STREAM_H

#include "core/io/snapshot.h"

// Start from {0}.
typedef struct {
    const char *path; // for messages
    bool is_open, has_ended;
    int descriptor;
    cb_snapshot *snapshot;       // that is being recorded, or NULL
    cb_buffer waiting;           // read, and not yet handed over
    struct z_stream_s *inflater; // NULL unless the bytes are gzip's
    bool is_inside_member;       // of a gzip file, which may have several
} cb_stream;

// For messages: the path, or "standard input" for "-".
const char *cb_stream_name(const char *path);

// The path "-" is standard input; it must outlive the stream. Close it whatever the result.
cb_status cb_stream_open(cb_stream *stream, const char *path, cb_error *err);
void cb_stream_close(cb_stream *stream);

// Appends up to 64 KiB, perhaps none, and waits for input at most once. A cancelled call gets
// CB_STOPPED.
cb_status cb_stream_read(cb_stream *stream, cb_buffer *bytes, cb_error *err);
// How much of a file has been read, from 0 to 1; 0 for a pipe.
double cb_stream_share(const cb_stream *stream);
// Whether no input arrives within that time. A file never keeps us waiting.
bool cb_stream_is_quiet(const cb_stream *stream, int milliseconds);

#endif
