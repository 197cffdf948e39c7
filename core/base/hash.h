// Content hashes, which identify a run's data, model and vocabulary.
#ifndef CB_BASE_HASH_H
#define CB_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

// Continues `hash` (start from 0) over more bytes. Where the calls divide the bytes matters.
static inline uint64_t cb_hash(uint64_t hash, const void *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, hash);
}

#endif
