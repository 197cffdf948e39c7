#include "cli/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/results.h"
#include "cli/terminal/console.h"

enum { LONGEST_LINE = 64 << 20 };

static cb_status read_more(cb_lines *input, cb_error *err) {
    cb_buffer *buffer = &input->buffer;
    cb_buffer_drop(buffer, input->start);
    input->scanned -= input->start;
    input->start = 0;
    if (buffer->size > LONGEST_LINE)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input:%zu: this line is longer than %d MiB. Give one text a line.",
                       input->number + 1, LONGEST_LINE >> 20);
    CB_TRY(cb_flush_results(err));
    char chunk[1 << 16];
    ssize_t size;
    do
        size = read(STDIN_FILENO, chunk, sizeof chunk);
    while (size < 0 && errno == EINTR);
    if (size < 0)
        return CB_FAIL(err, CB_BAD_INPUT, "standard input: cannot read it: %s. Pipe text into it.",
                       strerror(errno));
    input->has_ended = size == 0;
    input->ends_with_cr = input->has_ended && input->number == 0;
    if (input->ends_with_cr)
        input->scanned = 0;
    return cb_buffer_append(buffer, chunk, (size_t)size, err);
}

static bool starts_with(cb_text text, const char *prefix) {
    return cb_text_starts_with(text, cb_text_of(prefix));
}

static bool take_line(cb_lines *input, cb_text *line) {
    const cb_buffer *buffer = &input->buffer;
    if (input->start == buffer->size)
        return false;
    const char *end = memchr(buffer->bytes + input->scanned, input->ends_with_cr ? '\r' : '\n',
                             buffer->size - input->scanned);
    input->scanned = end ? (size_t)(end - buffer->bytes) + 1 : buffer->size;
    if (!end && !input->has_ended)
        return false;
    *line = (cb_text){buffer->bytes + input->start, input->scanned - input->start - (end != NULL)};
    if (line->size > 0 && line->bytes[line->size - 1] == '\r')
        line->size--;
    if (++input->number == 1 && starts_with(*line, "\xEF\xBB\xBF"))
        line->bytes += 3, line->size -= 3;
    input->start = input->scanned;
    return true;
}

// A byte-order mark, or a NUL beside each character.
static bool is_wide(cb_text line) {
    const char *b = line.bytes;
    return starts_with(line, "\xFF\xFE") || starts_with(line, "\xFE\xFF") ||
           (line.size >= 4 && ((!b[0] && !b[2]) || (!b[1] && !b[3])));
}

// One stray byte does not end a stream: its line still gets a result.
static cb_status check_encoding(cb_lines *input, cb_text line, cb_error *err) {
    if (input->number == 1 && is_wide(line))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input is UTF-16 or UTF-32. Pipe it through `iconv -f UTF-16 -t "
                       "UTF-8` or the like.");
    if (input->has_warned || cb_text_is_utf8(line))
        return CB_OK;
    input->has_warned = true;
    cb_say(
        cb_console_sink(), CB_WARNING,
        "standard input:%zu: bytes that are not UTF-8 are ignored, here and below. Pipe the text "
        "through `iconv -f WINDOWS-1252 -t UTF-8` or the like.",
        input->number);
    return CB_OK;
}

cb_status cb_lines_next(cb_lines *input, cb_text *lines, size_t most, size_t *count,
                        cb_error *err) {
    for (*count = 0;;) {
        while (*count < most && take_line(input, &lines[*count]))
            CB_TRY(check_encoding(input, lines[(*count)++], err));
        if (*count > 0 || input->has_ended)
            return CB_OK;
        CB_TRY(read_more(input, err));
    }
}
