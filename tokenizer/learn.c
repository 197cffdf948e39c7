// Makes a vocabulary from texts: their characters, so that any word can be spelled, and then their
// commonest words.
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "tokenizer/open.h"
#include "tokenizer/unicode.h"
#include "tokenizer/wordpiece.h"

typedef struct {
    cb_vocabulary spellings;
    uint64_t *counts; // [spellings.count]
    size_t capacity;
} tally;

static cb_status count_in(tally *seen, cb_text spelling, uint64_t times, cb_error *err) {
    int32_t id = cb_vocabulary_find(&seen->spellings, spelling);
    CB_TRY(CB_RESERVE(seen->counts, seen->capacity, (size_t)seen->spellings.count + 1, err));
    if (id == CB_NO_ID) {
        id = seen->spellings.count;
        seen->counts[id] = 0;
        CB_TRY(cb_vocabulary_append(&seen->spellings, spelling, err));
    }
    seen->counts[id] += times;
    return CB_OK;
}

static void tally_free(tally *seen) {
    cb_vocabulary_free(&seen->spellings);
    free(seen->counts);
}

static cb_status count_words(const cb_normalizer *normalizer, cb_text source,
                             cb_normal_text *normal, tally *words, cb_error *err) {
    CB_TRY(cb_check_text_size(source, err));
    CB_TRY(cb_normalize(normalizer, source, (cb_range){0, (uint32_t)source.size}, normal, err));
    const cb_text text = {normal->bytes, normal->size};
    cb_range rest = {0, (uint32_t)text.size}, word;
    while (cb_take_word(normalizer, text, &rest, &word))
        if (!cb_wordpiece_is_too_long(cb_text_part(text, word)))
            CB_TRY(count_in(words, cb_text_part(text, word), 1, err));
    return CB_OK;
}

// A character that can share a word is counted both as a word's start and as its continuation.
static cb_status count_characters(cb_text word, uint64_t times, tally *characters, cb_error *err) {
    for (size_t at = 0, size; at < word.size; at += size) {
        int32_t code;
        size = cb_char_at(word, at, &code);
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
    cb_text spelling;
    uint64_t count;
} candidate;

// Ties go by spelling, so that the order of the texts does not matter.
static int commonest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(a->spelling.bytes, b->spelling.bytes);
}

static cb_status append_commonest(const tally *seen, int32_t size, cb_vocabulary *vocabulary,
                                  cb_error *err) {
    const int32_t count = seen->spellings.count;
    candidate *ranked;
    CB_TRY(CB_NEW(ranked, (size_t)count, err));
    for (int32_t id = 0; id < count; id++)
        ranked[id] = (candidate){cb_vocabulary_spell(&seen->spellings, id), seen->counts[id]};
    qsort(ranked, (size_t)count, sizeof *ranked, commonest_first);
    cb_status status = CB_OK;
    for (int32_t i = 0; status == CB_OK && i < count && vocabulary->count < size; i++)
        if (cb_vocabulary_find(vocabulary, ranked[i].spelling) == CB_NO_ID)
            status = cb_vocabulary_append(vocabulary, ranked[i].spelling, err);
    free(ranked);
    return status;
}

static cb_status append_special_tokens(cb_wordpiece *self, cb_error *err) {
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++) {
        const cb_added_token token = {.id = self->lexicon.vocabulary.count, .special = true};
        self->lexicon.role_ids[role] = token.id;
        CB_TRY(cb_added_tokens_put(&self->lexicon.added, token, err));
        CB_TRY(cb_vocabulary_append(&self->lexicon.vocabulary, cb_text_of(CB_ROLES[role].spelling),
                                    err));
    }
    return CB_OK;
}

static cb_status fill(cb_wordpiece *self, const cb_text *texts, size_t count, int32_t size,
                      cb_error *err) {
    tally words = {0}, characters = {0};
    cb_normal_text normal = {0};
    cb_status status = append_special_tokens(self, err);
    for (size_t i = 0; status == CB_OK && i < count; i++)
        status = count_words(&self->normalizer, texts[i], &normal, &words, err);
    for (int32_t id = 0; status == CB_OK && id < words.spellings.count; id++)
        status = count_characters(cb_vocabulary_spell(&words.spellings, id), words.counts[id],
                                  &characters, err);
    if (status == CB_OK)
        status = append_commonest(&characters, size, &self->lexicon.vocabulary, err);
    if (status == CB_OK)
        status = append_commonest(&words, size, &self->lexicon.vocabulary, err);
    self->lexicon.piece_count = self->lexicon.vocabulary.count;
    cb_normal_text_free(&normal);
    tally_free(&words);
    tally_free(&characters);
    return status;
}

cb_status cb_tokenizer_learn(const cb_text *texts, size_t count, int32_t size,
                             cb_tokenizer **tokenizer, cb_error *err) {
    *tokenizer = NULL;
    if (size <= CB_ROLE_COUNT)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "a vocabulary of %d entries has no room beside its %d special tokens. Ask "
                       "for a larger one.",
                       size, CB_ROLE_COUNT);
    cb_wordpiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    self->normalizer = cb_normalizer_of(
        (cb_text_rules){.lowercase = true, .strip_accents = true, .isolate_ideographs = true});
    return cb_wordpiece_finish(self, fill(self, texts, count, size, err), tokenizer, err);
}
