// Added tokens, such as [SEP]: they are cut out of a text whole, before it is split into words.
#ifndef CB_TOKENIZER_ADDED_H
#define CB_TOKENIZER_ADDED_H

#include "tokenizer/vocabulary.h"
#include "tokenizer/wordpiece/normalize.h"

enum { CB_LONGEST_ADDED_TOKEN = 1024 }; // in bytes

// The fields have Transformers' names.
typedef struct {
    int32_t id;
    bool special;
    bool normalized;     // matched in the normalised text, not in the source
    bool single_word;    // not found next to a letter or a digit
    bool lstrip, rstrip; // in RoBERTa's, it swallows the white space there; its offsets never do
} cb_added_token;

// Start from {0}.
typedef struct {
    cb_added_token *items;
    size_t count, capacity;
} cb_added_tokens;

// The token with that id, or NULL.
cb_added_token *cb_added_tokens_find(const cb_added_tokens *added, int32_t id);
// Inserts the token in order of id, or replaces the one that has its id.
cb_status cb_added_tokens_put(cb_added_tokens *added, cb_added_token token, cb_error *err);

// Finds tokens in a text. Start from {0}.
typedef struct {
    cb_vocabulary patterns;
    cb_added_token *tokens; // [patterns.count]
    size_t capacity;
    uint32_t longest[256]; // the size of the longest pattern that starts with each byte
    bool has_size[CB_LONGEST_ADDED_TOKEN]; // whether any pattern has that size, modulo this length
} cb_matcher;

cb_status cb_matcher_add(cb_matcher *matcher, cb_text pattern, cb_added_token token, cb_error *err);
// The id of the leftmost, then longest, token from byte `from` on, with its place. Where there is
// none, CB_NO_ID and the empty span at the text's end.
int32_t cb_matcher_find(const cb_matcher *matcher, cb_text text, uint32_t from, cb_range *match);
void cb_matcher_free(cb_matcher *matcher);

#endif
