#include "lib/predict/lines.h"

#include <string.h>
#include <unistd.h>

#include "cli/terminal/display.h"
#include "cli/terminal/results.h"
#include "core/base/log.h"
#include "core/base/memory.h"

cb_status cb_lines_open(cb_lines *input, const char *encoding, cb_error *err) {
    return cb_text_reader_open_prose(&input->content, "-", encoding, err);
}

static cb_status check_length(size_t size, size_t number, cb_error *err) {
    if (size > CB_LONGEST_ROW)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "standard input:%zu: this line is longer than %d MiB. Give one text a line.",
                       number, CB_LONGEST_ROW >> 20);
    return CB_OK;
}

static cb_status read_more(cb_lines *input, cb_error *err) {
    cb_text_reader *content = &input->content;
    cb_text_reader_drop(content, input->start);
    input->scanned -= input->start;
    input->start = 0;
    CB_TRY(check_length(content->text.size, input->number + 1, err));
    CB_TRY(cb_flush_results(err));
    CB_TRY(CB_WITHIN_MEMORY(content->stream.path, cb_text_reader_read(content, err), err));
    input->ends_with_cr = content->has_ended && input->number == 0 &&
                          !memchr(content->text.bytes, '\n', content->text.size);
    if (input->ends_with_cr)
        input->scanned = 0;
    return CB_OK;
}

static bool take_line(cb_lines *input, cb_text *line) {
    const cb_buffer *text = &input->content.text;
    if (input->start == text->size)
        return false;
    const char *end = memchr(text->bytes + input->scanned, input->ends_with_cr ? '\r' : '\n',
                             text->size - input->scanned);
    input->scanned = end ? (size_t)(end - text->bytes) + 1 : text->size;
    if (!end && !input->content.has_ended)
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
        if (*count > 0 || input->content.has_ended)
            return CB_OK;
        CB_TRY(read_more(input, err));
    }
}

static cb_status spell_out(cb_text lines, cb_buffer *field, cb_buffer *shown, cb_error *err) {
    for (size_t start = 0, end = 0; start < lines.size; start = ++end) {
        while (end < lines.size && lines.bytes[end] != '\t' && lines.bytes[end] != '\n')
            end++;
        field->size = 0;
        CB_TRY(cb_buffer_append(field, lines.bytes + start, end - start, err));
        CB_TRY(cb_display_append(shown, field->bytes, err));
        CB_TRY(cb_buffer_append(shown, lines.bytes + end, end < lines.size, err));
    }
    return CB_OK;
}

cb_status cb_lines_write(FILE *stream, cb_text lines, cb_error *err) {
    cb_buffer field = {0}, shown = {0};
    cb_status status = CB_OK;
    if (isatty(fileno(stream))) {
        status = spell_out(lines, &field, &shown, err);
        lines = cb_buffer_text(&shown);
    }
    fwrite(lines.bytes, 1, lines.size, stream);
    cb_buffer_free(&field);
    cb_buffer_free(&shown);
    return status;
}
