#include "core/data/pretrain/shards/cutting.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/base/random.h"

// Some of the tokens.
typedef struct {
    size_t begin, end;
} span;

typedef struct {
    const cb_cutting *cutting;
    const cb_tokenizer *tokenizer;
    cb_rng rng;
    cb_cut_rows *rows;
    size_t written; // ids, with those of the row that is being made
    cb_tokens tokens;
    span *documents;
    size_t documents_capacity;
    cb_error *err;
} cutter;

enum { STARTS_SENTENCE = -1 }; // in place of a token's word

static cb_status tokenize(cutter *c, cb_text text) {
    cb_cut_rows *rows = c->rows;
    for (size_t at = 0, size, begin = 0; at < text.size; at += size + 1) {
        size =
            (size_t)((const char *)memchr(text.bytes + at, '\n', text.size - at) - text.bytes) - at;
        const size_t first = c->tokens.count;
        if (size > 0)
            CB_TRY(c->tokenizer->encode(c->tokenizer, (cb_text){text.bytes + at, size}, &c->tokens,
                                        c->err));
        if (c->tokens.count > first)
            c->tokens.items[first].word = STARTS_SENTENCE;
        if (size == 0 && first > begin) {
            CB_TRY(CB_RESERVE(c->documents, c->documents_capacity, rows->documents + 1, c->err));
            c->documents[rows->documents++] = (span){begin, first};
            begin = first;
        }
    }
    rows->tokens = c->tokens.count;
    for (size_t i = 0; i < c->tokens.count; i++)
        rows->unknown_tokens += c->tokens.items[i].id == c->tokenizer->unknown_id;
    return CB_OK;
}

static size_t row_length(const cutter *c) {
    return c->written - (c->rows->count > 0 ? c->rows->ends[c->rows->count - 1].end : 0);
}

// With the closing token, and at a row's start the opening one.
static cb_status add_text(cutter *c, span text) {
    cb_cut_rows *rows = c->rows;
    CB_TRY(
        CB_RESERVE(rows->ids, rows->ids_capacity, c->written + text.end - text.begin + 2, c->err));
    if (row_length(c) == 0)
        rows->ids[c->written++] = c->tokenizer->cls_id;
    for (size_t i = text.begin; i < text.end; i++)
        rows->ids[c->written++] = c->tokens.items[i].id;
    rows->ids[c->written++] = c->tokenizer->sep_id;
    return CB_OK;
}

static cb_status end_row(cutter *c, size_t first_length, int label) {
    cb_cut_rows *rows = c->rows;
    CB_TRY(CB_RESERVE(rows->ends, rows->ends_capacity, rows->count + 1, c->err));
    rows->ends[rows->count++] = (cb_row_end){c->written, first_length, label};
    return CB_OK;
}

static cb_status cut_singles(cutter *c, span document, bool is_last) {
    const size_t most = c->cutting->max_length;
    for (span text = {.end = document.begin}; text.end < document.end;) {
        const size_t capacity = most - CB_MAX(row_length(c), 1) - 1;
        text = (span){text.end, CB_MIN(text.end + capacity, document.end)};
        CB_TRY(add_text(c, text));
        if (!c->cutting->fills_rows || is_last || row_length(c) + 2 > most)
            CB_TRY(end_row(c, row_length(c), CB_NO_PAIR));
    }
    return CB_OK;
}

static bool starts_sentence(const cutter *c, size_t token) {
    return c->tokens.items[token].word == STARTS_SENTENCE;
}

// The whole sentences at the start of `rest` that fit; or if they are under two tokens, all that
// fits.
static span take_sentences(const cutter *c, span rest, size_t capacity) {
    if (rest.end - rest.begin <= capacity)
        return rest;
    for (size_t end = rest.begin + capacity; end >= rest.begin + 2; end--)
        if (starts_sentence(c, end) && end + 1 < rest.end)
            return (span){rest.begin, end};
    const bool leaves_one = rest.begin + capacity + 1 == rest.end && capacity > 2;
    return (span){rest.begin, rest.begin + capacity - leaves_one};
}

// Between two sentences, or inside the only one.
static size_t draw_split(cutter *c, span text) {
    size_t split = text.begin + 1 + cb_rng_below(&c->rng, text.end - text.begin - 1);
    for (size_t i = text.begin + 1, seen = 0; i < text.end; i++)
        if (starts_sentence(c, i) && cb_rng_below(&c->rng, ++seen) == 0)
            split = i;
    return split;
}

// Text from another document; or where there is none, from any place but `not_from`.
static span draw_random_next(cutter *c, size_t own, size_t not_from, size_t capacity) {
    const size_t documents = c->rows->documents;
    c->rows->same_document_pairs += documents == 1;
    const span other =
        c->documents[documents > 1 ? (own + 1 + cb_rng_below(&c->rng, documents - 1)) % documents
                                   : own];
    size_t begin = other.begin + cb_rng_below(&c->rng, other.end - other.begin);
    for (size_t steps = 0; steps < capacity && !starts_sentence(c, begin); steps++)
        begin--;
    return take_sentences(c, (span){begin == not_from ? other.begin : begin, other.end}, capacity);
}

static cb_status add_pair(cutter *c, span first, span second, int label) {
    CB_TRY(add_text(c, first));
    const size_t first_length = row_length(c);
    CB_TRY(add_text(c, second));
    return end_row(c, first_length, label);
}

// A second half that is replaced by a random text starts the next row.
static cb_status cut_pairs(cutter *c, size_t document) {
    const size_t most = c->cutting->max_length - 3;
    for (span rest = c->documents[document]; rest.begin < rest.end;) {
        const bool is_short = cb_rng_uniform(&c->rng) < c->cutting->short_share;
        const size_t capacity = is_short ? 3 + cb_rng_below(&c->rng, most - 2) : most;
        const span both = take_sentences(c, rest, capacity);
        const bool is_lone = both.end - both.begin == 1,
                   is_false = is_lone || cb_rng_below(&c->rng, 2);
        const span first = {both.begin, is_lone ? both.end : draw_split(c, both)},
                   second = {first.end, both.end};
        const bool is_random_next = is_false && c->cutting->objective == CB_NSP;
        rest.begin = is_random_next ? first.end : both.end;
        if (is_random_next)
            CB_TRY(add_pair(
                c, first,
                draw_random_next(c, document, first.end, capacity - (first.end - first.begin)), 1));
        else if (is_lone)
            c->rows->unpaired++;
        else
            CB_TRY(is_false ? add_pair(c, second, first, 1) : add_pair(c, first, second, 0));
    }
    return CB_OK;
}

cb_status cb_cut(const cb_cutting *cutting, const cb_tokenizer *tokenizer, cb_text text,
                 uint64_t key, cb_cut_rows *rows, cb_error *err) {
    rows->count = rows->documents = rows->unknown_tokens = rows->unpaired =
        rows->same_document_pairs = 0;
    cutter c = {cutting, tokenizer, {.key = key}, rows, .err = err};
    cb_status status = tokenize(&c, text);
    for (size_t i = 0; status == CB_OK && c.documents && i < rows->documents; i++)
        status = cutting->objective == CB_MLM
                     ? cut_singles(&c, c.documents[i], i + 1 == rows->documents)
                     : cut_pairs(&c, i);
    free(c.tokens.items);
    free(c.documents);
    return status;
}

cb_example cb_cut_row(const cb_cut_rows *rows, size_t index) {
    const cb_row_end entry = rows->ends[index];
    const uint32_t begin = index > 0 ? rows->ends[index - 1].end : 0;
    return (cb_example){rows->ids + begin, (int32_t)(entry.end - begin), entry.first_length,
                        .target = entry.label == CB_NO_PAIR ? NAN : (float)entry.label};
}

void cb_cut_rows_free(cb_cut_rows *rows) {
    free(rows->ids);
    free(rows->ends);
    *rows = (cb_cut_rows){0};
}
