#include "core/data/corpus.h"

#include <string.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/io/folder.h"

// A pipe can be read only once, and is left alone.
static cb_status check_start(const cb_corpus *c, const char *path, cb_error *err) {
    char first;
    if (strcmp(path, "-") == 0 || cb_file_peek(path, &first, 1).size == 0)
        return CB_OK;
    cb_content content;
    cb_status status = cb_content_open_prose(&content, path, c->encoding, NULL, err);
    if (status == CB_OK)
        status = cb_content_read(&content, err);
    if (path == c->files.items[0] &&
        cb_text_starts_with(cb_buffer_text(&content.text), cb_text_of("{\"")))
        cb_say(c->sink, CB_WARNING,
               "%s looks like JSON Lines, whose keys and braces would be taken as text. Extract "
               "the text with: jq -r .text FILE",
               path);
    cb_content_close(&content);
    return status;
}

cb_status cb_corpus_open(cb_corpus *c, const char *const *paths, size_t count, const char *encoding,
                         const cb_sink *sink, cb_error *err) {
    *c = (cb_corpus){.encoding = encoding, .sink = sink};
    if (count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "no text was named. Give --corpus one or more files.");
    for (size_t i = 0; i < count; i++)
        CB_TRY(cb_is_folder(paths[i]) ? cb_paths_add_contents(&c->files, paths[i], err)
                                      : cb_paths_add(&c->files, paths[i], err));
    if (c->files.count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: the folder is empty. Give --corpus files of text.",
                       paths[0]);
    for (char **file = c->files.items; file < c->files.items + c->files.count; file++) {
        if (cb_is_folder(*file))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: a folder inside the corpus's folder. Give --corpus each folder "
                           "that holds text.",
                           *file);
        if (strcmp(*file, "-") != 0 && access(*file, R_OK) != 0)
            return cb_cannot_read(*file, err);
        CB_TRY(check_start(c, *file, err));
    }
    return CB_OK;
}

void cb_corpus_close(cb_corpus *c) {
    cb_content_close(&c->content);
    cb_paths_free(&c->files);
}

// The bytes of the first line with its ending; or else of a part that ends with a space, or at
// least with a whole character. `rest` is over `most` bytes unless it is all that is left.
static size_t measure_line(cb_text rest, size_t most) {
    const size_t window = CB_MIN(rest.size, most);
    const char *end = memchr(rest.bytes, '\n', window);
    if (!end)
        end = memchr(rest.bytes, '\r', window);
    if (!end && rest.size > most)
        end = memrchr(rest.bytes + most / 2, ' ', most / 2);
    if (end)
        return (size_t)(end - rest.bytes) + 1;
    size_t size = window;
    while (size < rest.size && cb_is_continuation_byte(rest.bytes[size]))
        size--;
    return size + (size < rest.size && rest.bytes[size] == '\n');
}

cb_status cb_corpus_next(cb_corpus *c, size_t most, cb_text *line, cb_error *err) {
    cb_content *content = &c->content;
    *line = (cb_text){0};
    if (!content->stream.is_open && c->files_begun == c->files.count)
        return CB_OK;
    if (!content->stream.is_open)
        CB_TRY(cb_content_open_prose(content, c->files.items[c->files_begun++], c->encoding,
                                     c->sink, err));
    while (content->text.size - c->at <= most && !content->has_ended) {
        cb_content_drop(content, c->at);
        c->at = 0;
        CB_TRY(cb_content_read(content, err));
    }
    const cb_text rest = {content->text.bytes + c->at, content->text.size - c->at};
    const size_t size = measure_line(rest, most);
    *line = size > 0 ? cb_text_trim((cb_text){rest.bytes, size}) : cb_text_of("");
    c->is_inside_line = size > 0 && size < rest.size && !strchr("\r\n", rest.bytes[size - 1]);
    c->at = size > 0 ? c->at + size : 0;
    if (size == 0)
        cb_content_close(content);
    c->bytes += line->size;
    c->hash = cb_hash(c->hash, line->bytes, line->size);
    return CB_OK;
}

double cb_corpus_share(const cb_corpus *c) {
    const double unread = c->content.stream.is_open ? 1 - cb_stream_share(&c->content.stream) : 0;
    return ((double)c->files_begun - unread) / (double)c->files.count;
}

static bool is_sampled(cb_text line, uint64_t bar) {
    return cb_hash(0, line.bytes, line.size) <= bar;
}

static void thin_out(cb_buffer *lines, uint64_t bar) {
    size_t kept = 0;
    for (size_t at = 0, size; at < lines->size; at += size) {
        size = strcspn(lines->bytes + at, "\n") + 1;
        if (is_sampled((cb_text){lines->bytes + at, size - 1}, bar)) {
            memmove(lines->bytes + kept, lines->bytes + at, size);
            kept += size;
        }
    }
    lines->size = kept;
}

// A line is kept if its hash is under a bar, which sinks whenever the sample outgrows its limit.
cb_status cb_corpus_sample(cb_corpus *c, size_t longest_line, size_t limit, cb_buffer *lines,
                           cb_error *err) {
    for (uint64_t bar = UINT64_MAX;;) {
        cb_text line;
        CB_TRY(cb_corpus_next(c, longest_line, &line, err));
        if (!line.bytes)
            return CB_OK;
        if (line.size > 0 && is_sampled(line, bar))
            CB_TRY(cb_buffer_printf(lines, err, "%.*s\n", (int)line.size, line.bytes));
        while (lines->size > limit)
            thin_out(lines, bar -= bar / 8);
    }
}
