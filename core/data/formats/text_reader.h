// A data file's bytes as UTF-8 text, a chunk at a time.
#ifndef CB_DATA_FORMATS_TEXT_READER_H
#define CB_DATA_FORMATS_TEXT_READER_H

#include <iconv.h>

#include "core/base/log.h"
#include "core/io/stream.h"

enum { CB_LONGEST_ROW = 64 << 20 }; // bytes of a row or a line

// Start from {0}.
typedef struct {
    cb_buffer text;      // valid UTF-8, with no byte-order mark and no NUL
    bool has_ended;      // all has been added to it
    bool is_from_office; // it has a byte-order mark or is not UTF-8, as spreadsheets save it

    cb_stream stream;
    cb_buffer raw; // not yet decoded
    const char *encoding;
    iconv_t converter;
    bool is_prose, has_begun;
    size_t lines_dropped;
} cb_text_reader;

// `encoding` is a name that iconv knows, or NULL for UTF-8; a byte-order mark overrules it. A file
// that is no text is refused, with what it is and how to convert it. Close the reader whatever the
// result.
cb_status cb_text_reader_open(cb_text_reader *reader, const char *path, const char *encoding,
                              cb_error *err);
// The same, for a file that is not a table.
cb_status cb_text_reader_open_prose(cb_text_reader *reader, const char *path, const char *encoding,
                                    cb_error *err);
void cb_text_reader_close(cb_text_reader *reader);

// Adds to the text what one read of the stream gives, which may be nothing.
cb_status cb_text_reader_read(cb_text_reader *reader, cb_error *err);
// Adds all that is left, up to `limit` bytes of text.
cb_status cb_text_reader_read_all(cb_text_reader *reader, size_t limit, cb_error *err);
// The line, from 1, of the byte at this place in the text.
size_t cb_text_reader_line(const cb_text_reader *reader, size_t at);
// Removes the first `size` bytes of the text.
void cb_text_reader_drop(cb_text_reader *reader, size_t size);

#endif
