// Reads a vocabulary from a text file or from tokenizer.json.
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "tokenizer/files/files.h"

enum { LARGEST_FILE = 64 << 20 }; // a multilingual vocabulary has 1 to 5 MB

static bool starts_with(cb_text text, const char *prefix) {
    return cb_text_starts_with(text, cb_text_of(prefix));
}

// Only ASCII white space: the Chinese vocabulary has U+2028 as a token.
static cb_text trim_end(cb_text text) {
    const cb_text trimmed = cb_text_trim(text);
    text.size = trimmed.size > 0 ? (size_t)(trimmed.bytes - text.bytes) + trimmed.size : 0;
    return text;
}

static bool is_utf8_text(cb_text text) {
    return cb_text_is_utf8(text) && (text.size == 0 || !memchr(text.bytes, '\0', text.size));
}

// A blank or repeated line uses up an id, or all later ids would shift. Blank lines at the end
// do not.
static cb_status read_lines(const char *path, cb_text rest, cb_vocabulary *vocabulary,
                            cb_error *err) {
    if (starts_with(rest, "\xFF\xFE") || starts_with(rest, "\xFE\xFF"))
        return CB_FAIL(err, CB_BAD_INPUT, "%s: the vocabulary is in UTF-16. Save it as UTF-8.",
                       path);
    if (starts_with(rest, "version https://git-lfs"))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this is a Git LFS pointer, not the vocabulary. Run `git lfs pull`.",
                       path);
    if (starts_with(rest, "\xEF\xBB\xBF"))
        rest.bytes += 3, rest.size -= 3;
    rest = trim_end(rest);
    const char newline = memchr(rest.bytes, '\n', rest.size) ? '\n' : '\r';
    while (rest.size > 0) {
        const char *end = memchr(rest.bytes, newline, rest.size);
        const cb_text line = {rest.bytes, end ? (size_t)(end - rest.bytes) : rest.size};
        if (!is_utf8_text(line))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s:%d: the line is not UTF-8 text. Save the vocabulary as UTF-8, with "
                           "a token on each line.",
                           path, vocabulary->count + 1);
        CB_TRY(cb_vocabulary_append(vocabulary, trim_end(line), err));
        const size_t taken = line.size + (end != NULL);
        rest.bytes += taken, rest.size -= taken;
    }
    return CB_OK;
}

static cb_status read_text_file(const char *path, cb_vocabulary *vocabulary, cb_error *err) {
    cb_buffer content = {0};
    cb_status status = cb_file_read(path, LARGEST_FILE, &content, err);
    if (status == CB_OK && content.size > 0)
        status = read_lines(path, (cb_text){content.bytes, content.size}, vocabulary, err);
    cb_buffer_free(&content);
    return status;
}

// Fills texts[limit] by id, and counts the ids up to the highest.
static cb_status sort_by_id(const char *path, json_t *ids, const char **texts, size_t limit,
                            size_t *count, cb_error *err) {
    const char *text;
    json_t *value;
    json_object_foreach(ids, text, value) {
        int32_t id;
        CB_TRY(cb_read_id(path, text, value, &id, err));
        if ((size_t)id >= limit)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: the token \"%.100s\" has id %d in a vocabulary of %zu. " CB_REPAIR,
                           path, text, id, json_object_size(ids));
        if (texts[id])
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: the tokens \"%.100s\" and \"%.100s\" both have id %d. " CB_REPAIR,
                           path, texts[id], text, id);
        texts[id] = text;
        *count = CB_MAX(*count, (size_t)id + 1);
    }
    return CB_OK;
}

// Ids may have gaps, where the text file that they came from repeated a line.
cb_status cb_read_token_ids(const char *path, json_t *ids, cb_vocabulary *vocabulary,
                            cb_error *err) {
    if (!json_is_object(ids))
        return cb_wrong_type(path, "model.vocab", "an object of tokens and their ids", err);
    const size_t limit = 2 * json_object_size(ids);
    const char **texts;
    CB_TRY(CB_NEW(texts, limit, err));
    size_t count = 0;
    cb_status status = sort_by_id(path, ids, texts, limit, &count, err);
    for (size_t id = 0; status == CB_OK && id < count; id++)
        status = cb_vocabulary_append(vocabulary, cb_text_of(texts[id] ? texts[id] : ""), err);
    free(texts);
    return status;
}

const char *cb_vocabulary_path(const cb_tokenizer_files *files) {
    return files->pipeline.root ? files->pipeline.path : files->vocabulary;
}

cb_status cb_read_vocabulary(const cb_tokenizer_files *files, cb_vocabulary *vocabulary,
                             cb_error *err) {
    CB_TRY(files->pipeline.root
               ? cb_read_token_ids(
                     files->pipeline.path,
                     json_object_get(json_object_get(files->pipeline.root, "model"), "vocab"),
                     vocabulary, err)
               : read_text_file(files->vocabulary, vocabulary, err));
    if (vocabulary->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: the vocabulary is empty. " CB_REPAIR,
                       cb_vocabulary_path(files));
    return CB_OK;
}
