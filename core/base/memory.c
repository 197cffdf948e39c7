// Memory goes back through free(), which is not counted. So a call's use is known by two upper
// bounds: how much the process has grown, and how much the call has asked for. The first is close
// while nothing else in the process grows; the second is blind to the host and to other contexts.
#include "core/base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"

enum {
    UNMEASURED_BYTES = 256 << 10, // that a thread may ask for between two looks at the process
    SMALL_DATA_BYTES = 8 << 20,   // always allowed: if these do not fit, the data is not to blame
    PROGRAM_BYTES = 16 << 20,     // the most that our code and libraries take before a call
    MALLOC_OVERHEAD = 32,
};

// In bytes. `data` is what has been allocated, whether or not it has been written yet.
typedef struct {
    size_t resident, data;
} footprint;

struct cb_memory_account {
    size_t host_bytes; // resident when the call began, beyond PROGRAM_BYTES
    atomic_size_t requested;
    atomic_bool has_failed;

    size_t limit; // 0 for none
    bool is_chosen;
    atomic_int depth; // of nested CB_WITHIN_MEMORY
    footprint start;  // at the outermost
    atomic_bool was_reached, has_run_out;
};

static _Thread_local cb_memory_account own, *shared;

static footprint measure(void) {
    size_t pages[6] = {0}; // size, resident, shared, text, unused, data
    char line[256] = "", *at = line;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return (footprint){.resident = cb_peak_resident_bytes()};
    if (fgets(line, sizeof line, file))
        for (size_t i = 0; i < CB_COUNT(pages); i++)
            pages[i] = strtoul(at, &at, 10);
    fclose(file);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (footprint){pages[1] * page, pages[5] * page};
}

cb_memory_account *cb_memory_current(void) {
    return shared ? shared : &own;
}

void cb_memory_share(cb_memory_account *account) {
    shared = account;
}

void cb_memory_begin(void) {
    const size_t resident = measure().resident;
    own = (cb_memory_account){.host_bytes = resident - CB_MIN(resident, PROGRAM_BYTES)};
}

void cb_memory_charge(size_t bytes) {
    cb_memory_current()->requested += bytes;
}

// The account's share, if the process has that much resident.
static size_t share_of(const cb_memory_account *a, size_t resident) {
    const size_t requested = PROGRAM_BYTES + a->requested;
    return CB_MIN(resident - CB_MIN(resident, a->host_bytes), requested);
}

size_t cb_memory_used(void) {
    return share_of(cb_memory_current(), measure().resident);
}

void cb_memory_note_failure(void) {
    cb_memory_current()->has_failed = true;
}

bool cb_memory_has_failed(void) {
    return cb_memory_current()->has_failed;
}

// What the limit leaves, as seen by a thread that wants `bytes` more; SIZE_MAX for plenty.
static size_t remaining(size_t bytes) {
    static _Thread_local size_t unmeasured;
    const cb_memory_account *a = cb_memory_current();
    if (a->depth == 0 || a->limit == 0)
        return SIZE_MAX;
    if (a->was_reached) // so that the rest of a parallel-for stops too
        return 0;
    if ((unmeasured += bytes) < UNMEASURED_BYTES)
        return SIZE_MAX;
    unmeasured = 0;
    const footprint now = measure(), start = a->start;
    const size_t grown = now.data - CB_MIN(now.data, start.data);
    const size_t used = share_of(a, CB_MAX(now.resident, start.resident + grown));
    const size_t at_start = share_of(a, start.resident);
    const size_t most = CB_MAX(a->limit, at_start + SMALL_DATA_BYTES);
    return most - CB_MIN(used, most);
}

static cb_status out_of_memory(size_t count, size_t item_size, cb_error *err) {
    cb_memory_current()->has_run_out = true;
    return CB_FAIL(err, CB_FAILED,
                   "out of memory: could not get another %.1f MB. Close other programs, or use a "
                   "smaller model or less data.",
                   (double)count * (double)item_size / 1e6);
}

static cb_status past_the_limit(size_t count, size_t item_size, cb_error *err) {
    cb_memory_current()->was_reached = true;
    return out_of_memory(count, item_size, err);
}

void *cb_allocate(size_t count, size_t item_size, cb_error *err) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, item_size, &bytes) && bytes > remaining(bytes)) {
        past_the_limit(count, item_size, err);
        return NULL;
    }
    void *items = calloc(CB_MAX(count, 1), item_size);
    if (items)
        cb_memory_charge(bytes + MALLOC_OVERHEAD);
    else
        out_of_memory(count, item_size, err);
    return items;
}

cb_status cb_reserve(void *pointer_address, size_t *capacity, size_t count, size_t item_size,
                     cb_error *err) {
    if (count <= *capacity)
        return CB_OK;
    if (count > SIZE_MAX / 2 / item_size)
        return out_of_memory(count, item_size, err);
    // An array doubles, but near the limit it leaves most of what remains to the others.
    const size_t needed = count - *capacity;
    const size_t spare = remaining(CB_MAX(needed, *capacity) * item_size) / item_size;
    if (needed > spare)
        return past_the_limit(needed, item_size, err);
    const size_t grown = *capacity + CB_MAX(needed, CB_MIN(*capacity, spare / 16));
    void *items;
    memcpy(&items, pointer_address, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return out_of_memory(grown, item_size, err);
    memcpy(pointer_address, &items, sizeof items);
    cb_memory_charge((grown - *capacity) * item_size + MALLOC_OVERHEAD);
    *capacity = grown;
    return CB_OK;
}

void cb_memory_set_limit(size_t bytes, bool is_chosen) {
    cb_memory_account *a = cb_memory_current();
    a->limit = bytes;
    a->is_chosen = is_chosen;
}

void cb_memory_enter(void) {
    cb_memory_account *a = cb_memory_current();
    if (a->depth == 0) {
        a->start = measure();
        a->was_reached = a->has_run_out = false;
    }
    a->depth++;
}

cb_status cb_memory_leave(cb_status status, const char *path, cb_error *err) {
    cb_memory_account *a = cb_memory_current();
    a->depth--;
    if (status == CB_OK || !atomic_exchange(&a->has_run_out, false))
        return status;
    if (!a->was_reached)
        return CB_FAIL(err, status, "%s: %s", path, err->message);
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: this data needs more memory than the %s that %s. Use a part of it, or "
                   "allow more memory.",
                   path, cb_format_bytes(a->limit).text,
                   a->is_chosen ? "--memory-limit allows" : "is available");
}

void *cb_pages_allocate(size_t bytes, cb_error *err) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        out_of_memory(bytes, 1, err);
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    madvise(pages, bytes, MADV_HUGEPAGE); // a refusal only costs speed
#endif
    cb_memory_charge(bytes);
    return pages;
}

void cb_pages_free(void *pages, size_t bytes) {
    if (pages)
        munmap(pages, bytes);
}

size_t cb_peak_resident_bytes(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * 1024 : 0;
}

size_t cb_allocated_bytes(void) {
    return measure().data;
}
