// The two ways to get a tokenizer, and a comparison. Release it with its own destroy().
#ifndef CB_TOKENIZER_OPEN_H
#define CB_TOKENIZER_OPEN_H

#include "core/tokenizer.h"

// Every file that may decide a tokenizer's ids. One that another tokenizer has left in a folder
// must go when a new one is saved there. Ends with NULL.
extern const char *const CB_TOKENIZER_FILES[];

// `path` is a model's folder, a vocab.txt, a tokenizer.json or a SentencePiece model. The files
// decide which kind of tokenizer it is.
cb_status cb_tokenizer_open(const char *path, cb_tokenizer **tokenizer, cb_error *err);
// The same, but a folder of format 1 loses the steps that it was made without. Their names are
// appended to `ignored`; see core/io/first_format.h.
cb_status cb_tokenizer_open_stored(const char *path, cb_tokenizer **tokenizer, char *ignored,
                                   cb_error *err);

// Makes an uncased WordPiece vocabulary of at most `size` entries from the texts' characters and
// commonest words, for a model that starts from random weights. `texts` is [rows][2], as a row may
// be a pair. A word that only one row has is left out.
cb_status cb_tokenizer_learn(const cb_text *texts, size_t rows, int32_t size,
                             cb_tokenizer **tokenizer, cb_error *err);

// Fails unless `other` gives texts the ids that `own` does, but for tokens that it adds. An error
// of bad input holds only the difference.
cb_status cb_tokenizer_compare(const cb_tokenizer *own, const cb_tokenizer *other, cb_error *err);

#endif
