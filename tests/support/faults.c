#include "tests/support/faults.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <hwloc.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"

extern const char __executable_start, etext;

static _Thread_local long calls, doomed;
static _Atomic long changes_left;
static int site_list = -1;

void fault_set(long call) {
    calls = 0;
    doomed = call;
}

bool fault_has_struck(void) {
    return doomed > 0 && calls >= doomed;
}

static void leave_alone(void) {
    doomed = 0;
    changes_left = 0;
    site_list = -1;
}

__attribute__((constructor)) static void read_environment(void) {
    const char *call = getenv("CB_FAULT"), *list = getenv("CB_FAULT_SITES"),
               *change = getenv("CB_KILL");
    json_set_alloc_funcs(malloc, free); // so that Jansson's are wrapped too
    pthread_atfork(NULL, NULL, leave_alone);
    if (change)
        changes_left = strtol(change, NULL, 10);
    if (call)
        fault_set(strtol(call, NULL, 10));
    if (list)
        site_list = open(list, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

// Of the frames in the program itself, wherever it was loaded.
static uint64_t hash_stack(void) {
    void *frames[64];
    uint64_t hash = 0;
    for (int i = 0, count = backtrace(frames, CB_COUNT(frames)); i < count; i++) {
        const uintptr_t offset = (uintptr_t)frames[i] - (uintptr_t)&__executable_start;
        if (offset < (uintptr_t)&etext - (uintptr_t)&__executable_start)
            hash = cb_hash(hash, &offset, sizeof offset);
    }
    return hash;
}

static void note_site(const char *function) {
    static uint64_t seen[1 << 14];
    const uint64_t site = hash_stack();
    size_t at = site % CB_COUNT(seen);
    while (seen[at] && seen[at] != site)
        at = (at + 1) % CB_COUNT(seen);
    if (!seen[at])
        dprintf(site_list, "%ld %s %s\n", calls, cb_checksum_of(site).text, function);
    seen[at] = site;
}

static bool strikes(const char *function, int cause) {
    calls++;
    if (site_list >= 0)
        note_site(function);
    if (calls == doomed)
        errno = cause;
    return calls == doomed;
}

static int note_change(int result) {
    if (result == 0 && --changes_left == 0)
        raise(SIGKILL);
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are lists of parameters and of arguments
#define DECLARE(type, name, parameters)                                                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters
#define WRAP(type, name, parameters, arguments, cause, failure)                                    \
    DECLARE(type, name, parameters);                                                               \
    type __wrap_##name parameters {                                                                \
        return strikes(__func__, cause) ? (failure) : __real_##name arguments;                     \
    }
#define WRAP_CHANGE(name, parameters, arguments)                                                   \
    DECLARE(int, name, parameters);                                                                \
    int __wrap_##name parameters {                                                                 \
        return strikes(__func__, ENOSPC) ? -1 : note_change(__real_##name arguments);              \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), ENOMEM, NULL)
WRAP(void *, mmap, (void *at, size_t size, int rights, int flags, int file, off_t offset),
     (at, size, rights, flags, file, offset), ENOMEM, MAP_FAILED)
WRAP(hwloc_bitmap_t, hwloc_bitmap_alloc, (void), (), ENOMEM, NULL)
WRAP(hwloc_bitmap_t, hwloc_bitmap_dup, (hwloc_const_bitmap_t bits), (bits), ENOMEM, NULL)
WRAP(DIR *, opendir, (const char *path), (path), ENOMEM, NULL)
WRAP(FILE *, fopen, (const char *path, const char *mode), (path, mode),
     *mode == 'r' ? ENOMEM : ENOSPC, NULL)
WRAP(ssize_t, pwrite, (int file, const void *bytes, size_t size, off_t offset),
     (file, bytes, size, offset), ENOSPC, -1)
WRAP(int, ftruncate, (int file, off_t size), (file, size), ENOSPC, -1)
WRAP(FILE *, fdopen, (int file, const char *mode), (file, mode), ENOMEM, NULL)
WRAP_CHANGE(mkdir, (const char *path, mode_t mode), (path, mode))
WRAP_CHANGE(rename, (const char *from, const char *to), (from, to))
WRAP_CHANGE(symlink, (const char *target, const char *path), (target, path))
WRAP_CHANGE(linkat, (int here, const char *from, int there, const char *to, int flags),
            (here, from, there, to, flags))
WRAP_CHANGE(unlink, (const char *path), (path))
WRAP_CHANGE(remove, (const char *path), (path))
// clang-format on

// It is only ever tried, as the folder need not be empty.
DECLARE(int, rmdir, (const char *path));
int __wrap_rmdir(const char *path) {
    return note_change(__real_rmdir(path));
}

// Only a new temporary file fails.
DECLARE(int, open, (const char *path, int flags, ...));
int __wrap_open(const char *path, int flags, ...) {
    const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (is_unnamed && getenv("CB_NO_TMPFILE")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return (is_unnamed || flags & O_EXCL) && strikes(__func__, ENOSPC)
               ? -1
               : __real_open(path, flags, mode);
}

// The terminal's streams are left alone. A write that fails gets half way.
DECLARE(size_t, fwrite, (const void *bytes, size_t size, size_t count, FILE *stream));
size_t __wrap_fwrite(const void *bytes, size_t size, size_t count, FILE *stream) {
    const bool fails = stream != stdout && stream != stderr && strikes(__func__, ENOSPC);
    return __real_fwrite(bytes, size, fails ? count / 2 : count, stream);
}

DECLARE(int, fflush, (FILE * stream));
int __wrap_fflush(FILE *stream) {
    const bool fails = stream && stream != stdout && stream != stderr && strikes(__func__, ENOSPC);
    return fails ? EOF : __real_fflush(stream);
}

// The stream is closed either way.
DECLARE(int, fclose, (FILE * stream));
int __wrap_fclose(FILE *stream) {
    const int result = __real_fclose(stream);
    return strikes(__func__, ENOSPC) ? EOF : result;
}

// No power is cut here, so there is no need to wait for the disk.
DECLARE(int, fsync, (int file));
int __wrap_fsync(int file) {
    (void)file;
    return strikes(__func__, ENOSPC) ? -1 : 0;
}
