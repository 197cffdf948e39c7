// Token texts numbered from 0, with a hash table for the way back.
#ifndef CB_TOKENIZER_VOCABULARY_H
#define CB_TOKENIZER_VOCABULARY_H

#include <stdint.h>

#include "core/base/text.h"

enum { CB_NO_ID = -1 };

// Start from {0}.
typedef struct {
    int32_t count;
    size_t longest;  // text, in bytes
    cb_buffer texts; // in order of id, each with a NUL after it
    uint32_t *ends;  // [count]: where the next text starts
    size_t ends_capacity;
    struct cb_vocabulary_slot *slots; // [slot_count], a power of two
    size_t slot_count;
} cb_vocabulary;

// Gives the token the next id. One that is there already is found under the new id from now on.
cb_status cb_vocabulary_append(cb_vocabulary *vocabulary, cb_text token, cb_error *err);
// The token's id, or CB_NO_ID.
int32_t cb_vocabulary_find(const cb_vocabulary *vocabulary, cb_text token);
// A NUL follows the text, which is valid until the next append.
cb_text cb_vocabulary_text(const cb_vocabulary *vocabulary, int32_t id);
// The same for any id; "" if no token has it.
const char *cb_vocabulary_string(const cb_vocabulary *vocabulary, int32_t id);
void cb_vocabulary_free(cb_vocabulary *vocabulary);

#endif
