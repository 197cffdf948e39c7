// BERT's two steps before the vocabulary: clean the text, then split it into words.
#ifndef CB_TOKENIZER_WORDPIECE_NORMALIZE_H
#define CB_TOKENIZER_WORDPIECE_NORMALIZE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/text.h"

// Refuses a text that is too long for spans.
cb_status cb_check_text_size(cb_text text, cb_error *err);

typedef struct {
    bool lowercase, strip_accents, isolate_ideographs;
} cb_text_rules;

// The rules, with their outcome for ASCII worked out beforehand.
typedef struct {
    cb_text_rules rules;
    char ascii[128];           // what each character becomes; 0 if it is dropped
    bool is_alphanumeric[256]; // by byte
} cb_normalizer;

// Valid UTF-8 whose only white space is ' '. Start from {0}; it can be used again and again.
typedef struct {
    char *bytes;       // [size]
    cb_range *sources; // [size]: the character of the source that each byte came from
    size_t size, bytes_capacity, sources_capacity;
} cb_normalized_text;

cb_normalizer cb_normalizer_of(cb_text_rules rules);

// Replaces `normal` by that range of the source.
cb_status cb_normalize(const cb_normalizer *normalizer, cb_text source, cb_range range,
                       cb_normalized_text *normal, cb_error *err);
void cb_normalized_text_free(cb_normalized_text *normal);

// Takes the first word off `rest`, a span of normalised text, or returns false if it has none.
// Each punctuation mark is a word.
bool cb_take_word(const cb_normalizer *normalizer, cb_text text, cb_range *rest, cb_range *word);

#endif
