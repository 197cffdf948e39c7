// Content hashes, which identify a run's data, model and vocabulary.
#ifndef CB_BASE_HASH_H
#define CB_BASE_HASH_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <xxhash.h>

// Continues `hash` (start from 0) over more bytes. Where the calls divide the bytes matters.
static inline uint64_t cb_hash(uint64_t hash, const void *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, hash);
}

// A hash as files store it.
typedef struct {
    char text[17];
} cb_checksum;

static inline cb_checksum cb_checksum_of(uint64_t hash) {
    cb_checksum sum;
    snprintf(sum.text, sizeof sum.text, "%016" PRIx64, hash);
    return sum;
}

#endif
