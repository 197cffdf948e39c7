// What may name a model, a revision, a commit or a blob. Each becomes part of a path in the
// cache, and nothing that passes here can lead out of it or needs escaping in a URL, slashes aside.
#ifndef CB_IO_HUB_NAME_H
#define CB_IO_HUB_NAME_H

#include <stdbool.h>

#include "core/base/error.h"

enum { CB_HUB_NAME_SIZE = 200, CB_COMMIT_SIZE = 41, CB_ETAG_SIZE = 129 };

typedef struct {
    const char *given;                 // as the user wrote it; borrowed
    char repository[CB_HUB_NAME_SIZE]; // "owner/model" or "model"
    char revision[CB_HUB_NAME_SIZE];   // a branch, a tag, "refs/pr/1" or a commit
} cb_hub_name;

// For a name that is not an existing folder.
cb_status cb_hub_name_parse(const char *given, cb_hub_name *name, cb_error *err);

// Words joined by single slashes, none starting with a dot.
bool cb_is_plain_path(const char *path);
bool cb_is_commit(const char *string);
// Copies an ETag header's value without its quotes and weakness mark, if it can name a blob.
bool cb_etag_parse(const char *header, char *etag);

#endif
