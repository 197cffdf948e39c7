#include "tokenizer/wordpiece/wordpiece.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "tokenizer/unicode.h"

// One call of encode().
typedef struct {
    const cb_wordpiece *self;
    cb_normalized_text normal; // of the current segment, between two tokens found in the source
    cb_tokens *tokens;
    int32_t word;
    cb_error *err;
} encoding_state;

static cb_status emit(encoding_state *state, int32_t id, cb_range source) {
    return cb_tokens_add(state->tokens, (cb_token){id, state->word, source.begin, source.end},
                         state->err);
}

static cb_range source_of(const cb_normalized_text *normal, cb_range span) {
    return (cb_range){normal->sources[span.begin].begin, normal->sources[span.end - 1].end};
}

bool cb_wordpiece_is_too_long(cb_text word) {
    return word.size > CB_LONGEST_WORD && cb_count_characters(word) > CB_LONGEST_WORD;
}

// The id of the longest piece that `rest`, the end of a word, starts with; `size` is how many of
// its bytes that covers.
static int32_t longest_piece(const cb_wordpiece *self, cb_text rest, bool continues, size_t *size) {
    char marked[CB_CONTINUATION_SIZE + 4 * CB_LONGEST_WORD];
    const size_t mark_size = continues ? CB_CONTINUATION_SIZE : 0;
    if (continues) {
        memcpy(marked, CB_CONTINUATION, CB_CONTINUATION_SIZE);
        memcpy(marked + CB_CONTINUATION_SIZE, rest.bytes, rest.size);
    }
    for (*size = rest.size; *size > 0; --*size) {
        if (*size < rest.size && cb_is_continuation_byte(rest.bytes[*size]))
            continue;
        const cb_text piece = {continues ? marked : rest.bytes, mark_size + *size};
        const int32_t id = cb_vocabulary_find(&self->lexicon.vocabulary, piece);
        if (id != CB_NO_ID && id < self->lexicon.subword_count)
            return id;
    }
    return CB_NO_ID;
}

// A word that cannot be cut into pieces to its very end is one unknown token.
static cb_status encode_word(encoding_state *state, cb_text text, cb_range word) {
    const size_t first_token = state->tokens->count;
    const bool is_tried = !cb_wordpiece_is_too_long(cb_text_part(text, word));
    for (cb_range rest = word; is_tried;) {
        size_t size;
        const int32_t id =
            longest_piece(state->self, cb_text_part(text, rest), rest.begin > word.begin, &size);
        if (id == CB_NO_ID)
            break;
        const cb_range piece = {rest.begin, rest.begin + (uint32_t)size};
        CB_TRY(emit(state, id, source_of(&state->normal, piece)));
        if (piece.end == word.end)
            return CB_OK;
        rest.begin = piece.end;
    }
    state->tokens->count = first_token;
    return emit(state, state->self->lexicon.role_ids[CB_UNKNOWN], source_of(&state->normal, word));
}

static cb_status encode_normal(encoding_state *state) {
    const cb_text text = {state->normal.bytes, state->normal.size};
    for (cb_range match = {0};; state->word++) {
        cb_range rest = {.begin = match.end}, word;
        const int32_t id =
            cb_matcher_find(&state->self->lexicon.in_normal, text, rest.begin, &match);
        rest.end = match.begin;
        for (; cb_take_word(&state->self->normalizer, text, &rest, &word); state->word++)
            CB_TRY(encode_word(state, text, word));
        if (id == CB_NO_ID)
            return CB_OK;
        CB_TRY(emit(state, id, source_of(&state->normal, match)));
    }
}

static cb_status encode_source(encoding_state *state, cb_text text) {
    for (cb_range match = {0};; state->word++) {
        cb_range segment = {.begin = match.end};
        const int32_t id =
            cb_matcher_find(&state->self->lexicon.in_source, text, segment.begin, &match);
        segment.end = match.begin;
        CB_TRY(cb_normalize(&state->self->normalizer, text, segment, &state->normal, state->err));
        CB_TRY(encode_normal(state));
        if (id == CB_NO_ID)
            return CB_OK;
        CB_TRY(emit(state, id, match));
    }
}

static cb_status encode(const cb_tokenizer *tokenizer, cb_text text, cb_tokens *tokens,
                        cb_error *err) {
    CB_TRY(cb_check_text_size(text, err));
    encoding_state state = {.self = (const cb_wordpiece *)tokenizer, .tokens = tokens, .err = err};
    const cb_status status = encode_source(&state, text);
    cb_normalized_text_free(&state.normal);
    return status;
}

// A model may have more embeddings than there are tokens; those ids have no text.
static const char *token_text(const cb_tokenizer *tokenizer, int32_t id) {
    return cb_vocabulary_string(&((const cb_wordpiece *)tokenizer)->lexicon.vocabulary, id);
}

static bool continues_word(const cb_tokenizer *tokenizer, int32_t id) {
    return strncmp(token_text(tokenizer, id), CB_CONTINUATION, CB_CONTINUATION_SIZE) == 0;
}

static void destroy(cb_tokenizer *tokenizer) {
    cb_wordpiece *self = (cb_wordpiece *)tokenizer;
    cb_lexicon_free(&self->lexicon);
    free(self);
}

bool cb_wordpiece_is_reachable(const cb_wordpiece *self, int32_t id) {
    const cb_text piece = cb_vocabulary_text(&self->lexicon.vocabulary, id);
    return piece.size > 0 && !strpbrk(piece.bytes, " \t\n\r") &&
           cb_vocabulary_find(&self->lexicon.vocabulary, piece) == id;
}

static cb_status normalize_whole(const void *normalizer, cb_text text, cb_normalized_text *normal,
                                 cb_error *err) {
    return cb_normalize(normalizer, text, (cb_range){0, (uint32_t)text.size}, normal, err);
}

static uint64_t hash_token(uint64_t hash, const cb_wordpiece *self, int32_t id) {
    const cb_text text = cb_vocabulary_text(&self->lexicon.vocabulary, id);
    return cb_hash(cb_hash(hash, &id, sizeof id), text.bytes, text.size);
}

static uint64_t fingerprint_of(const cb_wordpiece *self) {
    const cb_text_rules rules = self->normalizer.rules;
    const int32_t settings[] = {rules.lowercase, rules.strip_accents, rules.isolate_ideographs,
                                self->lexicon.subword_count, self->lexicon.vocabulary.count};
    uint64_t hash = cb_hash(0, settings, sizeof settings);
    hash = cb_hash(hash, self->lexicon.role_ids, sizeof self->lexicon.role_ids);
    for (int32_t id = 0; id < self->lexicon.subword_count; id++)
        if (cb_wordpiece_is_reachable(self, id))
            hash = hash_token(hash, self, id);
    for (size_t i = 0; i < self->lexicon.added.count; i++) {
        const cb_added_token token = self->lexicon.added.items[i];
        const bool flags[] = {cb_lexicon_matches(&self->lexicon, token), token.normalized,
                              token.single_word};
        hash = cb_hash(hash_token(hash, self, token.id), flags, sizeof flags);
    }
    return hash;
}

cb_status cb_wordpiece_finish(cb_wordpiece *self, cb_status status, cb_tokenizer **tokenizer,
                              cb_error *err) {
    if (status == CB_OK)
        status = cb_lexicon_build_matchers(&self->lexicon, normalize_whole, &self->normalizer, err);
    if (status != CB_OK) {
        destroy(&self->interface);
        return status;
    }
    self->interface = (cb_tokenizer){
        .size = self->lexicon.vocabulary.count,
        .fingerprint = fingerprint_of(self),
        .encode = encode,
        .id_to_token = token_text,
        .continues_word = continues_word,
        .save = cb_wordpiece_save,
        .saved_files = self->lexicon.originals.names,
        .destroy = destroy,
    };
    cb_assign_roles(&self->interface, self->lexicon.role_ids);
    *tokenizer = &self->interface;
    return CB_OK;
}
