#include "tokenizer/added.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "tokenizer/unicode.h"

static size_t count_up_to(const cb_added_tokens *added, int32_t id) {
    size_t low = 0, high = added->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (added->items[middle].id > id)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

cb_added_token *cb_added_tokens_find(const cb_added_tokens *added, int32_t id) {
    const size_t count = count_up_to(added, id);
    return count > 0 && added->items[count - 1].id == id ? &added->items[count - 1] : NULL;
}

cb_status cb_added_tokens_put(cb_added_tokens *added, cb_added_token token, cb_error *err) {
    cb_added_token *place = cb_added_tokens_find(added, token.id);
    if (!place) {
        CB_TRY(CB_RESERVE(added->items, added->capacity, added->count + 1, err));
        const size_t before = count_up_to(added, token.id);
        place = added->items + before;
        memmove(place + 1, place, (added->count++ - before) * sizeof *place);
    }
    *place = token;
    return CB_OK;
}

cb_status cb_matcher_add(cb_matcher *matcher, cb_text pattern, cb_added_token token,
                         cb_error *err) {
    if (pattern.size == 0 || cb_vocabulary_find(&matcher->patterns, pattern) != CB_NO_ID)
        return CB_OK;
    const size_t index = (size_t)matcher->patterns.count;
    CB_TRY(CB_RESERVE(matcher->tokens, matcher->capacity, index + 1, err));
    CB_TRY(cb_vocabulary_append(&matcher->patterns, pattern, err));
    matcher->tokens[index] = token;
    matcher->has_size[pattern.size % CB_LONGEST_ADDED_TOKEN] = true;
    uint32_t *longest = &matcher->longest[(uint8_t)pattern.bytes[0]];
    *longest = CB_MAX(*longest, (uint32_t)pattern.size);
    return CB_OK;
}

static const cb_added_token *longest_at(const cb_matcher *matcher, cb_text text, cb_range *match) {
    const uint32_t longest = matcher->longest[(uint8_t)text.bytes[match->begin]];
    match->end = (uint32_t)CB_MIN((size_t)match->begin + longest, text.size);
    for (; match->end > match->begin; match->end--) {
        if (!matcher->has_size[(match->end - match->begin) % CB_LONGEST_ADDED_TOKEN])
            continue;
        const int32_t index = cb_vocabulary_find(&matcher->patterns, cb_text_part(text, *match));
        if (index != CB_NO_ID)
            return &matcher->tokens[index];
    }
    return NULL;
}

static bool is_wordlike_at(cb_text text, size_t at) {
    int32_t code;
    cb_char_at(text, at, &code);
    return cb_char_is_wordlike(code);
}

static bool is_wordlike_before(cb_text text, size_t end) {
    size_t at = end - 1;
    while (at > 0 && end - at < 4 && cb_is_continuation_byte(text.bytes[at]))
        at--;
    int32_t code;
    return at + cb_char_at(text, at, &code) == end && cb_char_is_wordlike(code);
}

static bool touches_a_word(cb_text text, cb_range match) {
    return (match.begin > 0 && is_wordlike_before(text, match.begin)) ||
           (match.end < text.size && is_wordlike_at(text, match.end));
}

int32_t cb_matcher_find(const cb_matcher *matcher, cb_text text, uint32_t from, cb_range *match) {
    for (uint32_t at = from; matcher->patterns.count > 0 && at < text.size; at++) {
        if (matcher->longest[(uint8_t)text.bytes[at]] == 0)
            continue;
        match->begin = at;
        const cb_added_token *token = longest_at(matcher, text, match);
        if (!token)
            continue;
        if (!token->single_word || !touches_a_word(text, *match))
            return token->id;
        at = match->end - 1; // as in Transformers, nothing is matched inside a rejected match
    }
    *match = (cb_range){(uint32_t)text.size, (uint32_t)text.size};
    return CB_NO_ID;
}

void cb_matcher_free(cb_matcher *matcher) {
    cb_vocabulary_free(&matcher->patterns);
    free(matcher->tokens);
    *matcher = (cb_matcher){0};
}
