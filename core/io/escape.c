#include "core/io/escape.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "core/io/json.h"

typedef struct {
    char bytes[16];
    int width;
} glyph;

static bool acts_on_terminal(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || // C0, DEL and C1
           (code >= 0x2028 && code <= 0x202e) ||           // line breaks, direction overrides
           (code >= 0x2066 && code <= 0x2069);             // direction isolates
}

// Takes one character from `*text`.
static glyph next_glyph(const char **text) {
    const uint8_t *bytes = (const uint8_t *)*text;
    int32_t code;
    const size_t size = cb_char_decode((cb_text){*text, strnlen(*text, 4)}, 0, &code);
    *text += size > 0 ? size : 1;

    glyph next = {0};
    if (size > 0 && !acts_on_terminal(code)) {
        memcpy(next.bytes, bytes, size);
        next.width = utf8proc_charwidth(code);
    } else if (size > 1) {
        next.width = snprintf(next.bytes, sizeof next.bytes, "\\u%04x", (unsigned)code);
    } else if (bytes[0] >= '\a' && bytes[0] <= '\r') {
        next.width = snprintf(next.bytes, sizeof next.bytes, "\\%c", "abtnvfr"[bytes[0] - '\a']);
    } else {
        next.width = snprintf(next.bytes, sizeof next.bytes, "\\x%02x", bytes[0]);
    }
    return next;
}

int cb_display_width(cb_text text) {
    int width = 0;
    for (const char *at = text.bytes; at < text.bytes + text.size;)
        width += next_glyph(&at).width;
    return width;
}

int cb_display(char *shown, size_t capacity, const char *text, int columns) {
    size_t used = 0;
    int width = 0;
    while (*text) {
        const glyph next = next_glyph(&text);
        const size_t size = strlen(next.bytes);
        if (used + size >= capacity || width + next.width > columns)
            break;
        memcpy(shown + used, next.bytes, size);
        used += size;
        width += next.width;
    }
    shown[used] = '\0';
    return width;
}

cb_status cb_display_append(cb_buffer *out, const char *text, cb_error *err) {
    while (*text) {
        const glyph next = next_glyph(&text);
        CB_TRY(cb_buffer_append(out, next.bytes, strlen(next.bytes), err));
    }
    return CB_OK;
}

// Jansson escapes only the controls below the space.
cb_status cb_display_json(const json_t *value, cb_buffer *out, cb_error *err) {
    cb_buffer line = {0};
    cb_status status = cb_json_line(value, &line, err);
    size_t copied = 0;
    for (size_t at = 0; status == CB_OK && at < line.size;) {
        int32_t code = (uint8_t)line.bytes[at];
        const size_t size = code < 0x80 ? 1 : cb_char_decode(cb_buffer_text(&line), at, &code);
        if (size > 0 && code >= 0x7f && acts_on_terminal(code)) {
            status = cb_buffer_printf(out, err, "%.*s\\u%04x", (int)(at - copied),
                                      line.bytes + copied, (unsigned)code);
            copied = at + size;
        }
        at += size > 0 ? size : 1;
    }
    if (status == CB_OK)
        status = cb_buffer_append(out, line.bytes + copied, line.size - copied, err);
    cb_buffer_free(&line);
    return status;
}
