// Checked allocation. Everything from here is released with free(), except pages.
#ifndef CB_BASE_MEMORY_H
#define CB_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"

// Points `pointer` at `count` zeroed items.
#define CB_NEW(pointer, count, err)                                                                \
    (((pointer) = cb_allocate((count), sizeof *(pointer), (err))) ? CB_OK : CB_FAILED)

// Makes room for `count` items in a growing array whose size_t `capacity` is kept beside it.
// New items are not zeroed; on failure the array is as it was.
#define CB_RESERVE(pointer, capacity, count, err)                                                  \
    cb_reserve(&(pointer), &(capacity), (count), sizeof *(pointer), (err))

// NULL means failure, also for a count of zero.
void *cb_allocate(size_t count, size_t item_size, cb_error *err);
cb_status cb_reserve(void *pointer_address, size_t *capacity, size_t count, size_t item_size,
                     cb_error *err);

// Makes a call that reads or tokenizes the file `path`, and yields its status. Meanwhile the two
// functions above fail, on any thread, rather than take the process past its limit; the result is
// then CB_BAD_INPUT, with an error that names the file. It nests; the outermost is not in a
// parallel-for.
#define CB_WITHIN_MEMORY(path, call, err)                                                          \
    (cb_memory_enter(), cb_memory_leave((call), (path), (err)))

// 0 is no limit. It `is_chosen` by --memory-limit, or else is what the machine has available.
void cb_memory_set_limit(size_t bytes, bool is_chosen);
void cb_memory_enter(void);
cb_status cb_memory_leave(cb_status status, const char *path, cb_error *err);

// A large zeroed block on huge pages where the system has them. Nothing is resident until written.
void *cb_pages_allocate(size_t bytes, cb_error *err);
void cb_pages_free(void *pages, size_t bytes);

// The memory that this process has resident now, and the most that it has had.
size_t cb_resident_bytes(void);
size_t cb_peak_resident_bytes(void);
// What it has allocated, written or not, as RLIMIT_DATA counts it.
size_t cb_allocated_bytes(void);

#endif
