// Anybody's text, made safe for a terminal and measured in its columns.
#ifndef CB_IO_ESCAPE_H
#define CB_IO_ESCAPE_H

#include <jansson.h>
#include <limits.h>

#include "core/base/text.h"

enum { CB_ANY_WIDTH = INT_MAX };

// Copies as many whole characters of `text` as fit in `capacity` bytes and `columns` columns, and
// returns their width. Control characters, direction overrides and bytes that are not UTF-8 are
// escaped (\n, \x1b, \u202e), so the copy cannot act on a terminal.
int cb_display(char *shown, size_t capacity, const char *text, int columns);
// The columns that it gives all of `text`, which is part of a C string.
int cb_display_width(cb_text text);
// Appends all of such a copy, so that a tab or a newline in the text does not become one of ours.
cb_status cb_display_append(cb_buffer *out, const char *text, cb_error *err);
// Appends the value as a line of JSON, in which all such characters are JSON's escapes.
cb_status cb_display_json(const json_t *value, cb_buffer *out, cb_error *err);

#endif
