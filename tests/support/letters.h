// A tokenizer whose tokens are a text's bytes. A capital starts a word.
#ifndef CB_TESTS_LETTERS_H
#define CB_TESTS_LETTERS_H

#include <ctype.h>

#include "core/base/memory.h"
#include "core/tokenizer.h"

static cb_status encode_letters(const cb_tokenizer *self, cb_text text, cb_tokens *tokens,
                                cb_error *error) {
    (void)self;
    CB_TRY(CB_RESERVE(tokens->items, tokens->capacity, tokens->count + text.size, error));
    for (size_t i = 0; i < text.size; i++)
        tokens->items[tokens->count++] = (cb_token){.id = (unsigned char)text.bytes[i]};
    return CB_OK;
}

static bool is_lower_case(const cb_tokenizer *self, int32_t id) {
    (void)self;
    return islower(id);
}

static const cb_tokenizer LETTERS = {.size = 256,
                                     .cls_id = '<',
                                     .sep_id = '|',
                                     .unknown_id = '?',
                                     .mask_id = '_',
                                     .encode = encode_letters,
                                     .continues_word = is_lower_case};

#endif
