// A data file's bytes as UTF-8 text. Other encodings and formats are recognised here.
#ifndef CB_DATA_CONTENT_H
#define CB_DATA_CONTENT_H

#include "core/base/error.h"
#include "core/base/text.h"

// Fills an empty buffer with valid UTF-8 that has no byte-order mark and no NUL, or says what the
// file is and how to convert it. The path "-" is standard input.
cb_status cb_content_read(const char *path, cb_buffer *content, cb_error *err);

#endif
