// Checked allocation. Everything from here is released with free(), except pages.
#ifndef CB_BASE_MEMORY_H
#define CB_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"

// Points `pointer` at `count` zeroed items.
#define CB_NEW(pointer, count, err)                                                                \
    (((pointer) = cb_allocate((count), sizeof *(pointer), (err))) ? CB_OK : CB_FAILED)

// Grows an array, whose size_t `capacity` is kept beside it, to hold `count` items. New items are
// not zeroed; on failure the array is as it was.
#define CB_RESERVE(pointer, capacity, count, err)                                                  \
    cb_reserve(&(pointer), &(capacity), (count), sizeof *(pointer), (err))

// NULL means failure, also for a count of zero.
void *cb_allocate(size_t count, size_t item_size, cb_error *err);
cb_status cb_reserve(void *pointer_address, size_t *capacity, size_t count, size_t item_size,
                     cb_error *err);

// A large zeroed block on huge pages where the system has them. Nothing is resident until written.
void *cb_pages_allocate(size_t bytes, cb_error *err);
void cb_pages_free(void *pages, size_t bytes);

// ---- Each thread has an account of the memory that its call takes, which its pool shares.

typedef struct cb_memory_account cb_memory_account;

// Starts the account afresh, with no limit. What the process holds already is the host's.
void cb_memory_begin(void);
cb_memory_account *cb_memory_current(void);
// The calling thread uses that account, or with NULL its own again.
void cb_memory_share(cb_memory_account *account);

// Counts what another library has allocated for us.
void cb_memory_charge(size_t bytes);
// An upper bound on what the call holds now, the program itself included.
size_t cb_memory_used(void);

// Remembers, for the rest of the call, a failed allocation whose caller could not be told.
void cb_memory_note_failure(void);
bool cb_memory_has_failed(void);

// Makes a call that reads or tokenizes the file `path`, and yields its status. Meanwhile
// cb_allocate() and cb_reserve() fail rather than take the account past its limit; the result is
// then CB_BAD_INPUT, with an error that names the file. It nests; the outermost is not in a
// parallel-for.
#define CB_WITHIN_MEMORY(path, call, err)                                                          \
    (cb_memory_enter(), cb_memory_leave((call), (path), (err)))

// 0 is no limit. It `is_chosen` by --memory-limit, or else is what the machine has available.
void cb_memory_set_limit(size_t bytes, bool is_chosen);
void cb_memory_enter(void);
cb_status cb_memory_leave(cb_status status, const char *path, cb_error *err);

// ---- The whole process

size_t cb_peak_resident_bytes(void);
// What it has allocated, written or not, as RLIMIT_DATA counts it.
size_t cb_allocated_bytes(void);

#endif
