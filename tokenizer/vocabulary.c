#include "tokenizer/vocabulary.h"

#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/base/memory.h"

enum { FIRST_SLOT_COUNT = 64 };

typedef struct cb_vocabulary_slot {
    uint32_t hash;
    int32_t number; // the id plus one, so that a zeroed slot is free
} slot;

static uint32_t hash_of(cb_text token) {
    return (uint32_t)cb_hash(0, token.bytes, token.size);
}

// The slot that holds the token, or the free one where it belongs.
static slot *slot_of(const cb_vocabulary *vocabulary, cb_text token, uint32_t hash) {
    for (size_t i = hash;; i++) {
        slot *tried = &vocabulary->slots[i & (vocabulary->slot_count - 1)];
        if (tried->number == 0 ||
            (tried->hash == hash &&
             cb_text_equal(cb_vocabulary_text(vocabulary, tried->number - 1), token)))
            return tried;
    }
}

static cb_status grow_table(cb_vocabulary *vocabulary, cb_error *err) {
    const size_t count = CB_MAX(2 * vocabulary->slot_count, FIRST_SLOT_COUNT);
    slot *slots;
    CB_TRY(CB_NEW(slots, count, err));
    for (size_t old = 0; old < vocabulary->slot_count; old++) {
        const slot moved = vocabulary->slots[old];
        if (moved.number == 0)
            continue;
        size_t i = moved.hash;
        while (slots[i & (count - 1)].number != 0)
            i++;
        slots[i & (count - 1)] = moved;
    }
    free(vocabulary->slots);
    vocabulary->slots = slots;
    vocabulary->slot_count = count;
    return CB_OK;
}

cb_status cb_vocabulary_append(cb_vocabulary *vocabulary, cb_text token, cb_error *err) {
    const size_t count = (size_t)vocabulary->count + 1;
    if (vocabulary->texts.size + token.size >= INT32_MAX)
        return CB_FAIL(err, CB_BAD_INPUT, "the vocabulary's words exceed 2 GiB. Use fewer.");
    if (2 * count > vocabulary->slot_count)
        CB_TRY(grow_table(vocabulary, err));
    CB_TRY(CB_RESERVE(vocabulary->ends, vocabulary->ends_capacity, count, err));
    CB_TRY(cb_buffer_append(&vocabulary->texts, token.bytes, token.size, err));
    CB_TRY(cb_buffer_append(&vocabulary->texts, "", 1, err));
    vocabulary->ends[vocabulary->count++] = (uint32_t)vocabulary->texts.size;
    vocabulary->longest = CB_MAX(vocabulary->longest, token.size);
    const uint32_t hash = hash_of(token);
    *slot_of(vocabulary, token, hash) = (slot){hash, vocabulary->count};
    return CB_OK;
}

int32_t cb_vocabulary_find(const cb_vocabulary *vocabulary, cb_text token) {
    if (vocabulary->count == 0 || token.size > vocabulary->longest)
        return CB_NO_ID;
    return slot_of(vocabulary, token, hash_of(token))->number - 1;
}

cb_text cb_vocabulary_text(const cb_vocabulary *vocabulary, int32_t id) {
    const uint32_t begin = id > 0 ? vocabulary->ends[id - 1] : 0;
    return (cb_text){vocabulary->texts.bytes + begin, vocabulary->ends[id] - begin - 1};
}

const char *cb_vocabulary_string(const cb_vocabulary *vocabulary, int32_t id) {
    return id >= 0 && id < vocabulary->count ? cb_vocabulary_text(vocabulary, id).bytes : "";
}

void cb_vocabulary_free(cb_vocabulary *vocabulary) {
    cb_buffer_free(&vocabulary->texts);
    free(vocabulary->ends);
    free(vocabulary->slots);
    *vocabulary = (cb_vocabulary){0};
}
