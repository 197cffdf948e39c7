#include "core/data/formats/scanner.h"

#include <string.h>

// The size of the line end at `at`, or 0. Writing CRLF in Windows' text mode gives CR CR LF.
static size_t line_end_size(const char *at, const char *end, bool cr_ends_lines) {
    size_t returns = 0;
    while (returns < 2 && at + returns < end && at[returns] == '\r')
        returns++;
    if (at + returns == end)
        return returns;
    if (at[returns] == '\n')
        return returns + 1;
    return returns > 0 && cr_ends_lines ? 1 : 0;
}

// The first line end outside quotes; or the very first, if a quote stays open for long.
static const char *first_line_end(cb_text text) {
    enum { LONGEST_QUOTE = 1 << 14 };
    const char *first = NULL;
    bool is_quoted = false;
    for (const char *at = text.bytes; at < text.bytes + text.size; at++) {
        is_quoted ^= *at == '"' && (at == text.bytes || at[-1] != '\\');
        if (first && at - first > LONGEST_QUOTE)
            break;
        if (*at != '\n' && *at != '\r')
            continue;
        if (!is_quoted)
            return at;
        first = first ? first : at;
    }
    return first;
}

bool cb_cr_ends_lines(cb_text text) {
    const char *end = first_line_end(text);
    return end && line_end_size(end, text.bytes + text.size, false) == 0;
}

size_t cb_count_line_ends(cb_text text, bool cr_ends_lines) {
    size_t count = 0;
    for (const char *at = text.bytes, *end = at + text.size; at < end;) {
        const size_t size = line_end_size(at, end, cr_ends_lines);
        count += size > 0;
        at += size > 0 ? size : 1;
    }
    return count;
}

cb_scanner cb_scanner_start(cb_text text) {
    return (cb_scanner){.at = text.bytes,
                        .end = text.bytes + text.size,
                        .line = 1,
                        .cr_ends_lines = cb_cr_ends_lines(text)};
}

// Takes everything up to the next delimiter or line end, and steps over that.
static cb_text scan_bare(cb_scanner *s, bool *ends_row) {
    const char *start = s->at, *at = start;
    size_t line_end = 0;
    for (; at < s->end && *at != s->delimiter; at++) {
        if (*at == '\n' || *at == '\r')
            line_end = line_end_size(at, s->end, s->cr_ends_lines);
        if (line_end > 0)
            break;
    }
    *ends_row = at == s->end || line_end > 0;
    s->at = at + (*ends_row ? line_end : 1);
    s->line += line_end > 0;
    return (cb_text){start, (size_t)(at - start)};
}

// Spaces may stand before it, as in: 1, "a, b"
static const char *opening_quote(const cb_scanner *s) {
    const char *at = s->at;
    while (at < s->end && *at == ' ' && s->delimiter != ' ')
        at++;
    return at < s->end && *at == s->quote ? at : NULL;
}

static const char *closing_quote(const cb_scanner *s, const char *at) {
    if (s->has_backslashes) {
        for (; at < s->end && *at != s->quote; at++)
            at += *at == '\\' && at + 1 < s->end;
        return at < s->end ? at : NULL;
    }
    for (;; at += 2) {
        at = memchr(at, s->quote, (size_t)(s->end - at));
        if (!at || at + 1 == s->end || at[1] != s->quote)
            return at;
    }
}

cb_field cb_scan_field(cb_scanner *scanner) {
    const char *open = scanner->quote ? opening_quote(scanner) : NULL;
    const char *close = open ? closing_quote(scanner, open + 1) : NULL;
    cb_field field = {.line = scanner->line, .is_quoted = close != NULL};
    if (!close) {
        field.text = scan_bare(scanner, &field.ends_row);
        field.error = open ? CB_FIELD_UNCLOSED : CB_FIELD_VALID;
        return field;
    }
    field.text = (cb_text){open + 1, (size_t)(close - open - 1)};
    scanner->line += cb_count_line_ends(field.text, scanner->cr_ends_lines);
    scanner->at = close + 1;
    if (cb_text_trim(scan_bare(scanner, &field.ends_row)).size > 0)
        field.error = CB_FIELD_TEXT_AFTER_QUOTE;
    return field;
}

cb_text cb_scan_line(cb_scanner *scanner) {
    const char delimiter = scanner->delimiter;
    bool ends_row;
    scanner->delimiter = 0;
    const cb_text line = scan_bare(scanner, &ends_row);
    scanner->delimiter = delimiter;
    return line;
}
