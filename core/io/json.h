// JSON files through Jansson, with this program's errors.
#ifndef CB_IO_JSON_H
#define CB_IO_JSON_H

#include <jansson.h>
#include <math.h>
#include <stdint.h>

#include "core/base/findings.h"
#include "core/base/text.h"

// json_loadb() with Jansson's `flags`, for one whole value as Python writes it too. A number that
// Jansson cannot hold (NaN, Infinity, an integer beyond 64 bits), and with `keeps_reals` any with a
// fraction or an exponent, becomes a literal. A NUL in a key becomes U+10FFFD, of private use.
json_t *cb_json_load(cb_text text, size_t flags, bool keeps_reals, json_error_t *problem);
// A literal's number as it was written, or NULL. To Jansson it is a string, with a mark in front;
// the functions here write it as the number again.
const char *cb_json_literal(const json_t *value);

// Parses an object; `name` says in an error where the text came from.
cb_status cb_json_parse(cb_text text, const char *name, json_t **object, cb_error *err);
cb_status cb_json_read(const char *path, json_t **object, cb_error *err);
// Reads one of our own files in a folder, or leaves NULL if it is not there. One whose
// "format_version" is above `version` is refused.
cb_status cb_json_read_versioned(const char *folder, const char *name, int version, json_t **object,
                                 cb_error *err);

// Without memory Jansson leaves holes in what it builds, and blames the text that it parses. So a
// failed allocation is remembered: from then on this fails, and so does every function here that
// returns a status. Code that builds a value need not check each part.
cb_status cb_json_memory(cb_error *err);

// Appends the value on one line, with a newline.
cb_status cb_json_line(const json_t *value, cb_buffer *line, cb_error *err);
// Appends it as a cell of a CSV file would have it. A list stays JSON.
cb_status cb_json_cell(const json_t *value, cb_buffer *bytes, cb_error *err);
// Continues `hash` (start from 0) over that line.
cb_status cb_json_hash(const json_t *value, uint64_t *hash, cb_error *err);
// Writes the value indented, atomically.
cb_status cb_json_write(const char *path, const json_t *value, cb_error *err);
// The same, in a folder; it also releases the value.
cb_status cb_json_write_in(const char *folder, const char *name, json_t *value, cb_error *err);

// The start of a value as it would be written, for messages and comparisons.
typedef struct {
    char text[96];
} cb_json_excerpt;
cb_json_excerpt cb_json_format(const json_t *value);

// An object's member. One that is missing or of another type is NULL, 0, or for a score NaN.
static inline const char *cb_string_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline json_int_t cb_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline double cb_number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline double cb_score_at(const json_t *object, const char *key) {
    return json_is_number(json_object_get(object, key)) ? cb_number_at(object, key) : NAN;
}

// Moves the members of `more` into the object, and releases it. Returns the object.
json_t *cb_json_merge(json_t *object, json_t *more);
// Whether the array has that string.
bool cb_json_lists(const json_t *array, const char *name);

// A number, or null for NaN and infinity, which JSON cannot hold.
json_t *cb_json_number(double value);
// A string, with U+FFFD for each byte that is not UTF-8, as in some paths.
json_t *cb_json_string(const char *string);
json_t *cb_json_text(cb_text text);
json_t *cb_findings_json(const cb_findings *findings);

#endif
