// Masks some of a row's tokens, for masked language modelling.
#ifndef CB_DATA_PRETRAIN_MASKING_H
#define CB_DATA_PRETRAIN_MASKING_H

#include "core/data/source.h"
#include "core/tokenizer.h"

typedef enum { CB_MASK_TOKENS, CB_MASK_WORDS, CB_MASK_SPANS } cb_mask_unit;
extern const char *const CB_MASK_UNITS[]; // by that; ends with NULL

typedef struct {
    double rate;
    cb_mask_unit unit;
    double span_ending; // the chance that a span ends after each token
    int64_t longest_span;
    int64_t versions; // of a row's masks, which the epochs take in turn; 0 for ever new ones
} cb_masking;

// The most tokens that are masked in a row of this length.
int cb_mask_budget(const cb_masking *masking, int length);

// Masks the row of `length` ids in the buffers, and lists there what they were. Returns how many.
// Of those chosen, 80% become the mask and 10% a random token, and 10% stay.
int cb_mask(const cb_masking *masking, const cb_tokenizer *tokenizer, uint64_t key,
            cb_example_buffer buffers, int length);

#endif
