// BERT's tokenizer: each word is cut, from the left, into the longest pieces of the vocabulary.
#ifndef CB_TOKENIZER_WORDPIECE_WORDPIECE_H
#define CB_TOKENIZER_WORDPIECE_WORDPIECE_H

#include "core/tokenizer.h"
#include "tokenizer/lexicon.h"

// Starts the text of a piece that continues a word.
#define CB_CONTINUATION "##"

enum {
    CB_CONTINUATION_SIZE = sizeof CB_CONTINUATION - 1,
    CB_LONGEST_WORD = 100, // in characters; a longer one is unknown
    CB_WORDPIECE_FILES = CB_FILE_BIT(CB_PIPELINE) | CB_FILE_BIT(CB_WORDPIECES), // always saved
};

typedef struct {
    cb_tokenizer interface;
    cb_normalizer normalizer;
    cb_lexicon lexicon;
} cb_wordpiece;

// Takes over an allocated tokenizer, filled in but for its interface and matchers. Returns it
// ready for use if `status` is CB_OK, else frees it. Returns the final status.
cb_status cb_wordpiece_finish(cb_wordpiece *self, cb_status status, cb_tokenizer **tokenizer,
                              cb_error *err);

bool cb_wordpiece_is_too_long(cb_text word);

// False for a piece that no word can be cut into: a blank one, one with white space in it, or one
// that is repeated under a later id.
bool cb_wordpiece_is_reachable(const cb_wordpiece *self, int32_t id);

// Destroy a tokenizer that it has returned, whatever the result.
cb_status cb_wordpiece_load(const cb_tokenizer_files *files, cb_tokenizer **tokenizer,
                            cb_error *err);
cb_status cb_wordpiece_save(const cb_tokenizer *tokenizer, const char *folder, cb_error *err);

#endif
