// Makes a vocabulary from texts: their characters, so that any word can be encoded, and then their
// commonest words. It is uploaded with the model, so it leaves out a word that only one row or only
// one text has, however often that is repeated: a name, an address, a card's number.
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "tokenizer/open.h"
#include "tokenizer/unicode.h"
#include "tokenizer/wordpiece/wordpiece.h"

typedef struct {
    uint64_t count;
    uint64_t row, text; // hashes of the first that had it
    bool has_other_row, has_other_text;
} occurrences;

typedef struct {
    cb_vocabulary tokens;
    occurrences *items; // [tokens.count]
    size_t capacity;
} accumulator;

static cb_status count_in(accumulator *seen, cb_text token, occurrences more, cb_error *err) {
    const int32_t id = cb_vocabulary_find(&seen->tokens, token);
    CB_TRY(CB_RESERVE(seen->items, seen->capacity, (size_t)seen->tokens.count + 1, err));
    if (id == CB_NO_ID) {
        seen->items[seen->tokens.count] = more;
        return cb_vocabulary_append(&seen->tokens, token, err);
    }
    occurrences *all = &seen->items[id];
    all->count += more.count;
    all->has_other_row |= more.has_other_row || more.row != all->row;
    all->has_other_text |= more.has_other_text || more.text != all->text;
    return CB_OK;
}

static void accumulator_free(accumulator *seen) {
    cb_vocabulary_free(&seen->tokens);
    free(seen->items);
}

// Texts that differ only in case, accents, spaces or punctuation are copies of one.
static uint64_t hash_words(const cb_normalizer *normalizer, cb_text text) {
    uint64_t hash = 0;
    cb_range rest = {0, (uint32_t)text.size}, word;
    while (cb_take_word(normalizer, text, &rest, &word)) {
        int32_t code;
        cb_char_at(text, word.begin, &code);
        if (cb_char_classify(code) != CB_CHAR_PUNCTUATION)
            hash = cb_hash(hash, text.bytes + word.begin, word.end - word.begin);
    }
    return hash;
}

static cb_status count_words(const cb_normalizer *normalizer, const cb_text sources[2],
                             cb_normalized_text normals[2], accumulator *words, cb_error *err) {
    uint64_t hashes[2];
    for (int i = 0; i < 2; i++) {
        CB_TRY(cb_check_text_size(sources[i], err));
        CB_TRY(cb_normalize(normalizer, sources[i], (cb_range){0, (uint32_t)sources[i].size},
                            &normals[i], err));
        hashes[i] = hash_words(normalizer, (cb_text){normals[i].bytes, normals[i].size});
    }
    for (int i = 0; i < 2; i++) {
        const cb_text text = {normals[i].bytes, normals[i].size};
        const occurrences once = {
            .count = 1, .row = cb_hash(0, hashes, sizeof hashes), .text = hashes[i]};
        cb_range rest = {0, (uint32_t)text.size}, word;
        while (cb_take_word(normalizer, text, &rest, &word))
            if (!cb_wordpiece_is_too_long(cb_text_part(text, word)))
                CB_TRY(count_in(words, cb_text_part(text, word), once, err));
    }
    return CB_OK;
}

// A character that can share a word is counted both as a word's start and as its continuation.
// One that is rare gives nothing away, unless it is a Chinese word.
static cb_status count_characters(cb_text word, occurrences times, accumulator *characters,
                                  cb_error *err) {
    for (size_t at = 0, size; at < word.size; at += size) {
        int32_t code;
        size = cb_char_at(word, at, &code);
        if (!cb_char_is_ideograph(code))
            times.has_other_row = times.has_other_text = true;
        CB_TRY(count_in(characters, (cb_text){word.bytes + at, size}, times, err));
        if (cb_char_classify(code) == CB_CHAR_PUNCTUATION || cb_char_is_ideograph(code))
            continue;
        char marked[CB_CONTINUATION_SIZE + 4] = CB_CONTINUATION;
        memcpy(marked + CB_CONTINUATION_SIZE, word.bytes + at, size);
        CB_TRY(count_in(characters, (cb_text){marked, CB_CONTINUATION_SIZE + size}, times, err));
    }
    return CB_OK;
}

typedef struct {
    cb_text token;
    uint64_t count;
} candidate;

// Ties go by text, so that the order of the texts does not matter.
static int commonest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(a->token.bytes, b->token.bytes);
}

static cb_status append_commonest(const accumulator *seen, int32_t size, cb_vocabulary *vocabulary,
                                  cb_error *err) {
    int32_t count = 0;
    candidate *ranked;
    CB_TRY(CB_NEW(ranked, (size_t)seen->tokens.count, err));
    for (int32_t id = 0; id < seen->tokens.count; id++)
        if (seen->items[id].has_other_row && seen->items[id].has_other_text)
            ranked[count++] =
                (candidate){cb_vocabulary_text(&seen->tokens, id), seen->items[id].count};
    qsort(ranked, (size_t)count, sizeof *ranked, commonest_first);
    cb_status status = CB_OK;
    for (int32_t i = 0; status == CB_OK && i < count && vocabulary->count < size; i++)
        if (cb_vocabulary_find(vocabulary, ranked[i].token) == CB_NO_ID)
            status = cb_vocabulary_append(vocabulary, ranked[i].token, err);
    free(ranked);
    return status;
}

static cb_status append_special_tokens(cb_wordpiece *self, cb_error *err) {
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++) {
        const cb_added_token token = {.id = self->lexicon.vocabulary.count, .special = true};
        self->lexicon.role_ids[role] = token.id;
        CB_TRY(cb_added_tokens_put(&self->lexicon.added, token, err));
        CB_TRY(cb_vocabulary_append(&self->lexicon.vocabulary,
                                    cb_text_of(CB_ROLES[role].texts[CB_AS_BERT]), err));
    }
    return CB_OK;
}

static cb_status fill(cb_wordpiece *self, const cb_text *texts, size_t rows, int32_t size,
                      cb_error *err) {
    accumulator words = {0}, characters = {0};
    cb_normalized_text normals[2] = {0};
    cb_status status = append_special_tokens(self, err);
    for (size_t i = 0; status == CB_OK && i < rows; i++)
        status = count_words(&self->normalizer, &texts[2 * i], normals, &words, err);
    for (int32_t id = 0; status == CB_OK && id < words.tokens.count; id++)
        status = count_characters(cb_vocabulary_text(&words.tokens, id), words.items[id],
                                  &characters, err);
    if (status == CB_OK)
        status = append_commonest(&characters, size, &self->lexicon.vocabulary, err);
    if (status == CB_OK)
        status = append_commonest(&words, size, &self->lexicon.vocabulary, err);
    self->lexicon.subword_count = self->lexicon.vocabulary.count;
    cb_normalized_text_free(&normals[0]);
    cb_normalized_text_free(&normals[1]);
    accumulator_free(&words);
    accumulator_free(&characters);
    return status;
}

cb_status cb_tokenizer_learn(const cb_text *texts, size_t rows, int32_t size,
                             cb_tokenizer **tokenizer, cb_error *err) {
    *tokenizer = NULL;
    if (size <= CB_ROLE_COUNT)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "a vocabulary of %d entries cannot hold more than its %d special tokens. Ask "
            "for a larger one.",
            size, CB_ROLE_COUNT);
    cb_wordpiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    cb_originals_list(&self->lexicon.originals, CB_WORDPIECE_FILES);
    self->normalizer = cb_normalizer_of(
        (cb_text_rules){.lowercase = true, .strip_accents = true, .isolate_ideographs = true});
    return cb_wordpiece_finish(self, fill(self, texts, rows, size, err), tokenizer, err);
}
