// What WordPiece and RoBERTa's tokenizers both hold: their subwords, their added tokens, and the
// settings about those.
#ifndef CB_TOKENIZER_LEXICON_H
#define CB_TOKENIZER_LEXICON_H

#include "tokenizer/files/originals.h"

// Start from {0}.
typedef struct {
    cb_vocabulary vocabulary; // the subwords, then the added tokens that are not among them
    int32_t subword_count;
    cb_added_tokens added;
    int32_t role_ids[CB_ROLE_COUNT]; // CB_NO_ID for an empty role
    bool split_special_tokens;       // "[SEP]" in a text is ordinary text
    cb_matcher in_source, in_normal;
    cb_originals originals;
} cb_lexicon;

// Reads all but the subwords, which it must have, and the matchers.
cb_status cb_lexicon_read(cb_lexicon *lexicon, const cb_tokenizer_files *files,
                          cb_role_spelling spelling, cb_error *err);
// Reads the template into a tokenizer that is otherwise whole, and keeps the originals. `class` is
// for files that name none.
cb_status cb_lexicon_adopt(cb_lexicon *lexicon, const cb_tokenizer_files *files, const char *class,
                           unsigned wanted, unsigned made, cb_tokenizer *tokenizer, cb_error *err);
void cb_lexicon_free(cb_lexicon *lexicon);

// Whether the token is matched in texts.
bool cb_lexicon_matches(const cb_lexicon *lexicon, cb_added_token token);
// Fills the matchers with those that are. `owner` is passed to `normalize`.
typedef cb_status cb_normalize_function(const void *owner, cb_text text, cb_normalized_text *normal,
                                        cb_error *err);
cb_status cb_lexicon_build_matchers(cb_lexicon *lexicon, cb_normalize_function *normalize,
                                    const void *owner, cb_error *err);

// NULL for an empty role.
const char *cb_lexicon_role(const cb_lexicon *lexicon, cb_role role);
// Its share of tokenizer_config.json, and tokenizer.json's list of added tokens and template.
json_t *cb_lexicon_settings(const cb_lexicon *lexicon);
json_t *cb_lexicon_added_tokens(const cb_lexicon *lexicon);
json_t *cb_lexicon_post_processor(const cb_lexicon *lexicon, bool doubles_sep);

#endif
