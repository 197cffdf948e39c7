#include "cli/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 64 << 20 };

static cb_status read_more(cb_lines *input, cb_error *err) {
    cb_buffer *buffer = &input->buffer;
    if (input->start > 0) {
        buffer->size -= input->start;
        input->scanned -= input->start;
        memmove(buffer->bytes, buffer->bytes + input->start, buffer->size);
        input->start = 0;
    }
    if (buffer->size > LONGEST_LINE)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input:%zu: this line is longer than %d MiB. Give one text a line.",
                       input->number + 1, LONGEST_LINE >> 20);
    fflush(stdout);
    char chunk[1 << 16];
    ssize_t size;
    do
        size = read(STDIN_FILENO, chunk, sizeof chunk);
    while (size < 0 && errno == EINTR);
    if (size < 0)
        return CB_FAIL(err, CB_BAD_INPUT, "standard input: cannot read it: %s. Pipe text into it.",
                       strerror(errno));
    input->has_ended = size == 0;
    return cb_buffer_append(buffer, chunk, (size_t)size, err);
}

static bool starts_with(cb_text text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

static bool take_line(cb_lines *input, cb_text *line) {
    const cb_buffer *buffer = &input->buffer;
    if (input->start == buffer->size)
        return false;
    const char *end = memchr(buffer->bytes + input->scanned, '\n', buffer->size - input->scanned);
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

cb_status cb_lines_next(cb_lines *input, cb_text *lines, size_t most, size_t *count,
                        cb_error *err) {
    for (*count = 0;;) {
        while (*count < most && take_line(input, &lines[*count]))
            ++*count;
        if (*count > 0 || input->has_ended)
            break;
        CB_TRY(read_more(input, err));
    }
    if (*count > 0 && input->number == *count &&
        (starts_with(lines[0], "\xFF\xFE") || starts_with(lines[0], "\xFE\xFF")))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input is UTF-16. Pipe it through `iconv -f UTF-16 -t UTF-8`.");
    return CB_OK;
}
