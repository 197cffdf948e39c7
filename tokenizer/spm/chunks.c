#include "tokenizer/spm/chunks.h"

#include <string.h>

enum { CHUNK_BYTES = 4096, OVERLAP_BYTES = 64 };

static uint32_t character_start(cb_text text, uint32_t at) {
    for (int back = 0; back < 3 && cb_is_continuation_byte(text.bytes[at]); back++)
        at--;
    return at;
}

// Appends the tokens, with their offsets in the whole text.
static cb_status encode_chunk(const cb_spm *spm, cb_text text, cb_range chunk, cb_tokens *tokens,
                              cb_error *err) {
    size_t next = tokens->count;
    CB_TRY(cb_spm_encode(spm, cb_text_part(text, chunk), tokens, err));
    for (; next < tokens->count; next++) {
        tokens->items[next].begin += chunk.begin;
        tokens->items[next].end += chunk.begin;
    }
    return CB_OK;
}

// Finds the first overlap in `rest` that is one unknown token; else the empty range at its end.
// `tokens` serves as scratch space.
static cb_status find_overlap(const cb_spm *spm, int32_t unknown, cb_text text, cb_range rest,
                              cb_tokens *tokens, cb_range *overlap, cb_error *err) {
    const size_t count = tokens->count;
    for (size_t at = rest.begin + (size_t)CHUNK_BYTES; at + OVERLAP_BYTES < rest.end;
         at += CHUNK_BYTES) {
        *overlap = (cb_range){character_start(text, (uint32_t)at),
                              character_start(text, (uint32_t)at + OVERLAP_BYTES)};
        CB_TRY(encode_chunk(spm, text, *overlap, tokens, err));
        bool is_unknown = false;
        while (tokens->count > count) {
            const cb_token t = tokens->items[--tokens->count];
            is_unknown |= t.id == unknown && t.begin == overlap->begin && t.end == overlap->end;
        }
        if (is_unknown)
            return CB_OK;
    }
    *overlap = (cb_range){rest.end, rest.end};
    return CB_OK;
}

// Makes one token of the last unknown one before `seam`, the first after it, and what is between.
static void join_unknowns(cb_tokens *tokens, size_t first, size_t seam, int32_t unknown) {
    cb_token *t = tokens->items;
    size_t left = seam, right = seam;
    while (left > first && t[left - 1].id != unknown)
        left--;
    while (right < tokens->count && t[right].id != unknown)
        right++;
    if (left == first || right == tokens->count)
        return;
    t[left - 1].end = t[right++].end;
    memmove(t + left, t + right, (tokens->count - right) * sizeof *t);
    tokens->count -= right - left;
}

cb_status cb_spm_encode_in_chunks(const cb_spm *spm, int32_t unknown, cb_text text, cb_range range,
                                  cb_tokens *tokens, cb_error *err) {
    const size_t first = tokens->count;
    for (cb_range rest = range, overlap; rest.begin < rest.end; rest.begin = overlap.begin) {
        const size_t seam = tokens->count;
        CB_TRY(find_overlap(spm, unknown, text, rest, tokens, &overlap, err));
        CB_TRY(encode_chunk(spm, text, (cb_range){rest.begin, overlap.end}, tokens, err));
        join_unknowns(tokens, first, seam, unknown);
    }
    return CB_OK;
}
