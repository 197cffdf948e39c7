#include "core/base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/arithmetic.h"

static cb_status out_of_memory(size_t count, size_t item_size, cb_error *err) {
    return CB_FAIL(err, CB_FAILED,
                   "out of memory: could not get another %.1f MB. Close other programs, or use a "
                   "smaller model or less data.",
                   (double)count * (double)item_size / 1e6);
}

void *cb_allocate(size_t count, size_t item_size, cb_error *err) {
    void *items = calloc(CB_MAX(count, 1), item_size);
    if (!items)
        out_of_memory(count, item_size, err);
    return items;
}

cb_status cb_reserve(void *pointer_address, size_t *capacity, size_t count, size_t item_size,
                     cb_error *err) {
    if (count <= *capacity)
        return CB_OK;
    if (count > SIZE_MAX / 2 / item_size)
        return out_of_memory(count, item_size, err);
    const size_t grown = CB_MAX(count, 2 * *capacity);
    void *items;
    memcpy(&items, pointer_address, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return out_of_memory(grown, item_size, err);
    memcpy(pointer_address, &items, sizeof items);
    *capacity = grown;
    return CB_OK;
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
    return pages;
}

void cb_pages_free(void *pages, size_t bytes) {
    if (pages)
        munmap(pages, bytes);
}

size_t cb_resident_bytes(void) {
    char line[128] = ""; // "SIZE RESIDENT ...", in pages
    FILE *file = fopen("/proc/self/statm", "re");
    const char *space = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return space ? strtoul(space, NULL, 10) * sysconf(_SC_PAGESIZE) : cb_peak_resident_bytes();
}

size_t cb_peak_resident_bytes(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * 1024 : 0;
}
