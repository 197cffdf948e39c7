#include "core/io/hub/name.h"

#include <stdio.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// The hub and git allow no two dots in a row.
bool cb_is_plain_path(const char *path) {
    const size_t size = strlen(path);
    return size > 0 && strspn(path, WORD "./") == size && !strchr("./", path[0]) &&
           path[size - 1] != '/' && !strstr(path, "/.") && !strstr(path, "//") &&
           !strstr(path, "..");
}

// The cache writes the slash as "--".
static bool is_repository(const char *name) {
    return cb_is_plain_path(name) && strchr(name, '/') == strrchr(name, '/') && !strstr(name, "--");
}

cb_status cb_hub_name_parse(const char *given, cb_hub_name *name, cb_error *err) {
    const int size = (int)strcspn(given, "@");
    const char *revision = given[size] ? given + size + 1 : "main";
    name->given = given;
    if (snprintf(name->repository, CB_HUB_NAME_SIZE, "%.*s", size, given) >= CB_HUB_NAME_SIZE ||
        !is_repository(name->repository))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%.1000s: no such folder, and not a hub name. Check the path, or give a "
                       "name such as google-bert/bert-base-uncased.",
                       *given ? given : "\"\"");
    if (snprintf(name->revision, CB_HUB_NAME_SIZE, "%s", revision) >= CB_HUB_NAME_SIZE ||
        !cb_is_plain_path(name->revision))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%.1000s: what follows the @ is not a revision. Give a branch, a tag or a "
                       "commit.",
                       given);
    return CB_OK;
}

bool cb_is_commit(const char *string) {
    const size_t digits = strspn(string, "0123456789abcdef");
    return digits == CB_COMMIT_SIZE - 1 && !string[digits];
}

bool cb_etag_parse(const char *header, char *etag) {
    if (strncmp(header, "W/", 2) == 0)
        header += 2;
    const bool is_quoted = *header == '"';
    const size_t size = strspn(header + is_quoted, WORD);
    if (size == 0 || size >= CB_ETAG_SIZE ||
        strcmp(header + is_quoted + size, is_quoted ? "\"" : "") != 0)
        return false;
    snprintf(etag, CB_ETAG_SIZE, "%.*s", (int)size, header + is_quoted);
    return true;
}
