// Characters, sorted into the classes that Transformers' tokenizers go by.
#ifndef CB_TOKENIZER_UNICODE_H
#define CB_TOKENIZER_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/text.h"

typedef enum {
    CB_CHAR_PLAIN,
    CB_CHAR_SPACE,
    CB_CHAR_CONTROL, // also format and private-use characters, and U+FFFD
    CB_CHAR_ACCENT,  // any nonspacing mark
    CB_CHAR_PUNCTUATION,
} cb_char_class;

cb_char_class cb_char_classify(int32_t code);
// Chinese characters, without kana and Hangul.
bool cb_char_is_ideograph(int32_t code);
// What \w matches in a regular expression.
bool cb_char_is_wordlike(int32_t code);

// What SentencePiece writes for a space.
#define CB_METASPACE "\xe2\x96\x81"
// In a vocabulary that writes a space as `space`. Chinese has none, so each of its subwords counts
// as a word.
bool cb_subword_continues_word(const char *subword, const char *space);

// Reads the character at `at` and returns its size. A byte that is not UTF-8 is one U+FFFD.
size_t cb_char_at(cb_text text, size_t at, int32_t *code);

#endif
