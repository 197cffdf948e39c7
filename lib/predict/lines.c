#include "lib/predict/lines.h"

#include <string.h>

#include "core/base/memory.h"

cb_status cb_lines_open(cb_lines *input, const char *encoding, cb_error *err) {
    return cb_text_reader_open_prose(&input->reader, "-", encoding, err);
}

static cb_status check_length(size_t size, size_t number, cb_error *err) {
    if (size > CB_LONGEST_ROW)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input:%zu: this line is longer than %d MiB. Give one text a line.",
                       number, CB_LONGEST_ROW >> 20);
    return CB_OK;
}

static cb_status read_more(cb_lines *input, cb_error *err) {
    cb_text_reader *reader = &input->reader;
    cb_text_reader_drop(reader, input->start);
    input->scanned -= input->start;
    input->start = 0;
    CB_TRY(check_length(reader->text.size, input->number + 1, err));
    CB_TRY(CB_WITHIN_MEMORY(reader->stream.path, cb_text_reader_read(reader, err), err));
    input->ends_with_cr = reader->has_ended && input->number == 0 &&
                          !memchr(reader->text.bytes, '\n', reader->text.size);
    if (input->ends_with_cr)
        input->scanned = 0;
    return CB_OK;
}

static bool take_line(cb_lines *input, cb_text *line) {
    const cb_buffer *text = &input->reader.text;
    if (input->start == text->size)
        return false;
    const char *end = memchr(text->bytes + input->scanned, input->ends_with_cr ? '\r' : '\n',
                             text->size - input->scanned);
    input->scanned = end ? (size_t)(end - text->bytes) + 1 : text->size;
    if (!end && !input->reader.has_ended)
        return false;
    *line = (cb_text){text->bytes + input->start, input->scanned - input->start - (end != NULL)};
    while (line->size > 0 && line->bytes[line->size - 1] == '\r')
        line->size--;
    input->number++;
    input->start = input->scanned;
    return true;
}

cb_status cb_lines_next(cb_lines *input, cb_text *lines, size_t most, size_t *count,
                        cb_error *err) {
    for (*count = 0;;) {
        while (*count < most && take_line(input, &lines[*count]))
            CB_TRY(check_length(lines[(*count)++].size, input->number, err));
        if (*count > 0 || input->reader.has_ended)
            return CB_OK;
        CB_TRY(read_more(input, err));
    }
}
