// Format 1 copied settings from a model's files that it did not apply. What it trained or prepared
// is read without them.
#ifndef CB_IO_FIRST_FORMAT_H
#define CB_IO_FIRST_FORMAT_H

#include <limits.h>

#include "core/base/arithmetic.h"
#include "core/io/json.h"

// For the names of such settings, with commas between them.
enum { CB_IGNORED_SIZE = 256 };

static inline void cb_note_ignored(char *ignored, const char *name) {
    cb_string_append(ignored, CB_IGNORED_SIZE, "%s%s", ignored[0] ? ", " : "", name);
}

// Whether the folder is a model, a run or shards of format 1.
static inline cb_status cb_is_first_format(const char *folder, bool *is_first, cb_error *err) {
    static const char *const names[] = {"config.json", "run.json", "manifest.json"};
    *is_first = false;
    for (size_t i = 0; i < CB_COUNT(names) && !*is_first; i++) {
        json_t *json = NULL;
        const cb_status status = cb_json_read_versioned(folder, names[i], INT_MAX, &json, err);
        const json_t *record = i == 0 ? json_object_get(json, "corebert") : json;
        *is_first = cb_integer_at(record, "format_version") == 1;
        json_decref(json);
        if (status == CB_FAILED)
            return status;
    }
    return CB_OK;
}

#endif
