// Cuts plain text into words as a tagger's training sentences were cut.
#ifndef CB_DATA_ANNOTATED_WORDS_H
#define CB_DATA_ANNOTATED_WORDS_H

#include "core/data/records.h"

// Where punctuation stands among the letters between two spaces.
typedef enum { CB_LEADING, CB_INNER, CB_BETWEEN_DIGITS, CB_TRAILING, CB_WORD_PLACES } cb_word_place;

// The ASCII punctuation that is part of a word in each place. Any other is a word of its own.
// Punctuation beyond ASCII goes by the double quote, and an apostrophe by the single one.
typedef struct {
    char kept[CB_WORD_PLACES][33];
} cb_word_rules;

// From rows of words.
cb_word_rules cb_words_learn(const cb_records *sentences);

// Start from {rules, text}.
typedef struct {
    const cb_word_rules *rules;
    cb_text text;
    size_t at;
    size_t run_end, letters_begin, letters_end; // of the run between spaces that holds `at`
} cb_words;

// False when no word is left.
bool cb_words_next(cb_words *words, cb_range *word);

#endif
