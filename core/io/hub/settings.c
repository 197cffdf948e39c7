#include "core/io/hub/settings.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"

enum { LARGEST_TOKEN_FILE = 1 << 20 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// Where a variable puts something: at its value, followed by `rest`.
typedef struct {
    const char *variable, *rest;
} place;

// Takes the first variable that is set; with none, the path is empty.
static cb_status find_place(const place *places, size_t count, char *path, cb_error *err) {
    const char *home = variable("HOME");
    for (size_t i = 0; i < count; i++) {
        const char *value = variable(places[i].variable);
        // No shell expands the ~ in a Dockerfile or a service's settings.
        if (value && home && strncmp(value, "~/", 2) == 0)
            return cb_path_format(path, err, "%s%s%s", home, value + 1, places[i].rest);
        if (value)
            return cb_path_format(path, err, "%s%s", value, places[i].rest);
    }
    path[0] = '\0';
    return CB_OK;
}

cb_status cb_hub_cache_folder(char *folder, cb_error *err) {
    static const place places[] = {{"HF_HUB_CACHE", ""},
                                   {"HUGGINGFACE_HUB_CACHE", ""},
                                   {"HF_HOME", "/hub"},
                                   {"XDG_CACHE_HOME", "/huggingface/hub"},
                                   {"HOME", "/.cache/huggingface/hub"}};
    CB_TRY(find_place(places, CB_COUNT(places), folder, err));
    if (!folder[0])
        return CB_FAIL(err, CB_BAD_INPUT,
                       "there is no place for the model cache, since HOME is not set. Set HF_HOME "
                       "to a folder, or give the model's own folder.");
    return CB_OK;
}

// The first of two variables that is set, or NULL.
static const char *either(const char *name, const char *older_name) {
    return variable(name) ? name : variable(older_name) ? older_name : NULL;
}

static bool is_on(const char *name) {
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = name ? variable(name) : NULL;
    for (size_t i = 0; value && i < CB_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

bool cb_hub_is_offline(void) {
    return is_on(either("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"));
}

const char *cb_hub_endpoint(void) {
    const char *value = variable("HF_ENDPOINT");
    return value ? value : "https://huggingface.co";
}

// A line break in a token would start a header of its own.
static cb_status take_token(cb_text text, const char *source, cb_buffer *token, cb_error *err) {
    text = cb_text_trim(text);
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] <= ' ' || text.bytes[i] > '~')
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: the token holds a space or an unprintable character. Copy it "
                           "again, or remove it.",
                           source);
    return cb_buffer_append(token, text.bytes, text.size, err);
}

cb_status cb_hub_token(cb_buffer *token, cb_error *err) {
    static const place places[] = {{"HF_TOKEN_PATH", ""},
                                   {"HF_HOME", "/token"},
                                   {"XDG_CACHE_HOME", "/huggingface/token"},
                                   {"HOME", "/.cache/huggingface/token"}};
    if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return cb_buffer_append(token, "", 0, err);
    const char *name = either("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    if (name)
        return take_token(cb_text_of(variable(name)), name, token, err);
    char path[CB_PATH_SIZE];
    CB_TRY(find_place(places, CB_COUNT(places), path, err));
    if (!cb_is_file(path) || access(path, R_OK) != 0) // a shared HF_HOME may hold another's token
        return cb_buffer_append(token, "", 0, err);
    cb_buffer content = {0};
    cb_status status = cb_file_read(path, LARGEST_TOKEN_FILE, &content, err);
    if (status == CB_OK)
        status = take_token((cb_text){content.bytes, content.size}, path, token, err);
    cb_buffer_free(&content);
    return status;
}

static double seconds(const char *name, double usual) {
    const char *value = variable(name);
    const double given = value ? strtod(value, NULL) : 0;
    return given > 0 ? given : usual;
}

double cb_hub_etag_timeout(void) {
    return seconds("HF_HUB_ETAG_TIMEOUT", 10);
}

double cb_hub_download_timeout(void) {
    return seconds("HF_HUB_DOWNLOAD_TIMEOUT", 20);
}
