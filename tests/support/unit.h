// What every unit test needs: cmocka, a scratch folder and checks of statuses.
#ifndef CB_TESTS_UNIT_H
#define CB_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/log.h"

// The error that the two assertions below expect a call to fill.
extern cb_error err;

#define assert_ok(call) check_ok((call), __FILE__, __LINE__)
// The call fails with `status`, and its message holds each of the given strings.
#define assert_fails(call, status, ...)                                                            \
    check_fails((call), (status), (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_near(got, want, tolerance) check_near((got), (want), (tolerance), __FILE__, __LINE__)

void check_ok(cb_status got, const char *file, int line);
void check_fails(cb_status got, cb_status want, const char *const *parts, const char *file,
                 int line);
void check_near(double got, double want, double tolerance, const char *file, int line);

// Every message that a logger with this function was given, a line each.
extern char heard[8192];
void hear(void *context, cb_level level, const char *topic, const char *text);

// Paths, valid until the test program exits. The scratch folder is removed then.
const char *scratch_path(const char *name);
const char *source_path(const char *name);
// Writes a file, with its parent folders, under the scratch folder and returns its path.
const char *scratch_bytes(const char *name, const void *bytes, size_t size);
const char *scratch_file(const char *name, const char *text);

#endif
