// What a tokenizer offers. The implementations are in tokenizer/.
#ifndef CB_TOKENIZER_H
#define CB_TOKENIZER_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/memory.h"
#include "core/base/text.h"

typedef struct {
    int32_t id;
    int32_t word;        // which word of the text it is part of, from 0
    uint32_t begin, end; // the bytes of the text that it stands for
} cb_token;

// Start from {0}; free(items) releases it.
typedef struct {
    cb_token *items;
    size_t count, capacity;
} cb_tokens;

static inline cb_status cb_tokens_add(cb_tokens *tokens, cb_token token, cb_error *error) {
    if (tokens->count == tokens->capacity)
        CB_TRY(CB_RESERVE(tokens->items, tokens->capacity, tokens->count + 1, error));
    tokens->items[tokens->count++] = token;
    return CB_OK;
}

typedef struct cb_tokenizer cb_tokenizer;
struct cb_tokenizer {
    int32_t size;         // ids run from 0 to size - 1
    uint64_t fingerprint; // a hash of everything that decides the ids
    // The template: a text is `[CLS] A [SEP]`, and a pair `[CLS] A [SEP] B [SEP]`.
    int32_t cls_id, sep_id;
    bool doubles_sep;       // as RoBERTa does: two between A and B
    bool lacks_token_types; // B has the same token type as A
    bool hides_token_types; // set it to have the saved files give a model no token types
    int32_t unknown_id;
    int32_t pad_id, mask_id; // -1 if there is none
    int32_t max_length;      // its "model_max_length", with the special tokens; 0 if there is none
    bool truncates_left;     // a text that is too long loses its start

    // Appends the text's tokens, unframed. Bytes that are not UTF-8 are read as U+FFFD. Several
    // threads may encode at once.
    cb_status (*encode)(const cb_tokenizer *tokenizer, cb_text text, cb_tokens *tokens,
                        cb_error *err);
    // The token as the vocabulary spells it, in UTF-8.
    const char *(*id_to_token)(const cb_tokenizer *tokenizer, int32_t id);
    // Whether the token belongs to the same word as the one before it.
    bool (*continues_word)(const cb_tokenizer *tokenizer, int32_t id);
    // Makes it read a text's first word like the others, as words that come one by one need. NULL
    // if it always does.
    void (*add_prefix_space)(cb_tokenizer *tokenizer);
    // Writes the files with which we and Transformers load this tokenizer from the folder: those
    // that it came in, as far as they still describe it.
    cb_status (*save)(const cb_tokenizer *tokenizer, const char *folder, cb_error *err);
    // Their names; ends with NULL.
    const char *const *saved_files;
    void (*destroy)(cb_tokenizer *tokenizer);
};

#endif
