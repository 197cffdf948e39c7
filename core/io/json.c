#include "core/io/json.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/io/file.h"

enum {
    LARGEST_FILE = 256 << 20, // a multilingual tokenizer.json has about 20 MB
    DIGITS = 9,               // enough to give every float back exactly
};

static atomic_bool ran_out;

static void *allocate(size_t size) {
    void *bytes = malloc(size);
    if (!bytes)
        ran_out = true;
    return bytes;
}

__attribute__((constructor)) static void watch_allocations(void) {
    json_set_alloc_funcs(allocate, free);
}

cb_status cb_json_memory(cb_error *err) {
    if (ran_out)
        return CB_FAIL(err, CB_FAILED, "out of memory while handling JSON. Close other programs.");
    return CB_OK;
}

cb_status cb_json_parse(cb_text text, const char *name, json_t **object, cb_error *err) {
    if (text.size >= 3 && memcmp(text.bytes, "\xEF\xBB\xBF", 3) == 0)
        text.bytes += 3, text.size -= 3;
    json_error_t problem;
    *object = json_loadb(text.bytes, text.size, 0, &problem);
    // Transformers writes "no limit" as a 31-digit integer.
    if (!*object && json_error_code(&problem) == json_error_numeric_overflow)
        *object = json_loadb(text.bytes, text.size, JSON_DECODE_INT_AS_REAL, &problem);
    if (json_is_object(*object) && !ran_out)
        return CB_OK;
    const bool is_array = json_is_array(*object);
    json_decref(*object);
    *object = NULL;
    CB_TRY(cb_json_memory(err));
    if (is_array)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: holds a JSON array where an object belongs. Check that it is the "
                       "right file.",
                       name);
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%d: not valid JSON: %s. Repair the file, or get a fresh copy.", name,
                   problem.line, problem.text);
}

cb_status cb_json_read(const char *path, json_t **object, cb_error *err) {
    cb_buffer content = {0};
    cb_status status = cb_file_read(path, LARGEST_FILE, &content, err);
    if (status == CB_OK)
        status = cb_json_parse((cb_text){content.bytes, content.size}, path, object, err);
    cb_buffer_free(&content);
    return status;
}

cb_status cb_json_read_versioned(const char *folder, const char *name, int version, json_t **object,
                                 cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, folder, name, err));
    CB_TRY(cb_is_file(path) ? cb_json_read(path, object, err) : CB_OK);
    if (cb_integer_at(*object, "format_version") > version)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: this is from a run of a newer corebert. Upgrade, or choose another folder.", path);
    return CB_OK;
}

static cb_status dump(const json_t *value, size_t flags, cb_buffer *out, cb_error *err) {
    char *text = json_dumps(value, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(DIGITS));
    cb_status status = cb_json_memory(err);
    if (status == CB_OK)
        status = text ? cb_buffer_printf(out, err, "%s\n", text)
                      : CB_FAIL(err, CB_FAILED, "a value cannot be written as JSON. Report this.");
    free(text);
    return status;
}

cb_status cb_json_line(const json_t *value, cb_buffer *line, cb_error *err) {
    return dump(value, 0, line, err);
}

cb_status cb_json_hash(const json_t *value, uint64_t *hash, cb_error *err) {
    cb_buffer line = {0};
    const cb_status status = cb_json_line(value, &line, err);
    if (status == CB_OK)
        *hash = cb_hash(*hash, line.bytes, line.size);
    cb_buffer_free(&line);
    return status;
}

cb_status cb_json_write(const char *path, const json_t *value, cb_error *err) {
    cb_buffer content = {0};
    cb_status status = dump(value, JSON_INDENT(2), &content, err);
    if (status == CB_OK)
        status = cb_file_write(path, content.bytes, content.size, err);
    cb_buffer_free(&content);
    return status;
}

cb_status cb_json_write_in(const char *folder, const char *name, json_t *value, cb_error *err) {
    char path[CB_PATH_SIZE];
    cb_status status = cb_path_join(path, folder, name, err);
    if (status == CB_OK)
        status = cb_json_write(path, value, err);
    json_decref(value);
    return status;
}

cb_json_excerpt cb_json_spell(const json_t *value) {
    cb_json_excerpt excerpt;
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DIGITS));
    snprintf(excerpt.text, sizeof excerpt.text, "%s", text ? text : "null");
    free(text);
    return excerpt;
}

json_t *cb_json_merge(json_t *object, json_t *more) {
    json_object_update(object, more);
    json_decref(more);
    return object;
}

bool cb_json_lists(const json_t *array, const char *name) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *listed = json_string_value(json_array_get(array, i));
        if (listed && strcmp(listed, name) == 0)
            return true;
    }
    return false;
}

json_t *cb_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *cb_json_text(cb_text text) {
    cb_buffer clean = {0};
    cb_error ignored;
    cb_status status = cb_buffer_append(&clean, "", 0, &ignored);
    for (size_t at = 0; at < text.size && status == CB_OK;) {
        const size_t size = cb_char_decode(text, at, &(int32_t){0});
        status = size > 0 ? cb_buffer_append(&clean, text.bytes + at, size, &ignored)
                          : cb_buffer_append(&clean, "\xEF\xBF\xBD", 3, &ignored);
        at += size > 0 ? size : 1;
    }
    if (status != CB_OK)
        ran_out = true;
    json_t *value = status == CB_OK ? json_stringn(clean.bytes, clean.size) : NULL;
    cb_buffer_free(&clean);
    return value;
}

json_t *cb_json_string(const char *string) {
    return cb_json_text(cb_text_of(string));
}

cb_status cb_json_cell(const json_t *value, cb_buffer *bytes, cb_error *err) {
    if (json_is_string(value) || json_is_null(value))
        return cb_buffer_append(bytes, json_string_value(value), json_string_length(value), err);
    if (json_is_real(value)) {
        char digits[32];
        cb_spell_exactly(digits, sizeof digits, json_real_value(value));
        return cb_buffer_append(bytes, digits, strlen(digits), err);
    }
    CB_TRY(cb_json_line(value, bytes, err));
    bytes->size--;
    return CB_OK;
}
