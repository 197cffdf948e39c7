#include "tests/support/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/io/folder.h"

cb_error err;

static char scratch[CB_PATH_SIZE];
static char paths[1 << 20];
static size_t paths_used;

void check_ok(cb_status got, const char *file, int line) {
    if (got != CB_OK) {
        print_error("unexpected error: %s\n", err.message);
        _fail(file, line);
    }
}

void check_fails(cb_status got, cb_status want, const char *const *parts, const char *file,
                 int line) {
    _assert_int_equal(got, want, file, line);
    for (; *parts; parts++) {
        if (!strstr(err.message, *parts)) {
            print_error("\"%s\" is not in the message: %s\n", *parts, err.message);
            _fail(file, line);
        }
    }
}

void check_near(double got, double want, double tolerance, const char *file, int line) {
    if (!(fabs(got - want) <= tolerance)) {
        print_error("%.9g is not within %.3g of %.9g\n", got, tolerance, want);
        _fail(file, line);
    }
}

char heard[8192];

void hear(void *context, cb_level level, const char *topic, const char *text) {
    (void)context, (void)level, (void)topic;
    cb_string_append(heard, sizeof heard, "%s\n", text);
}

static void remove_scratch(void) {
    cb_folder_remove(scratch, &err);
}

static const char *keep_path(const char *folder, const char *name) {
    char *path = paths + paths_used;
    assert_true(paths_used + CB_PATH_SIZE <= sizeof paths);
    assert_ok(cb_path_join(path, folder, name, &err));
    paths_used += strlen(path) + 1;
    return path;
}

const char *scratch_path(const char *name) {
    if (!scratch[0]) {
        const char *parent = getenv("TMPDIR");
        assert_ok(cb_path_join(scratch, parent ? parent : "/tmp", "corebert-test-XXXXXX", &err));
        assert_non_null(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    return keep_path(scratch, name);
}

const char *source_path(const char *name) {
    const char *root = getenv("CB_SOURCE");
    return keep_path(root ? root : ".", name);
}

const char *scratch_bytes(const char *name, const void *bytes, size_t size) {
    const char *path = scratch_path(name);
    char parent[CB_PATH_SIZE];
    cb_path_parent(parent, path);
    assert_ok(cb_folder_create(parent, &err));
    assert_ok(cb_file_write(path, bytes, size, &err));
    return path;
}

const char *scratch_file(const char *name, const char *text) {
    return scratch_bytes(name, text, strlen(text));
}
