#include "core/data/pretrain/masking.h"

#include <math.h>

#include "core/base/arithmetic.h"
#include "core/base/random.h"

const char *const CB_MASK_UNITS[] = {"token", "word", "span", NULL};

typedef enum { SPECIAL, STARTS_UNIT, CONTINUES_UNIT, CHOSEN } token_role;

typedef struct {
    const cb_masking *masking;
    const cb_tokenizer *tokenizer;
    cb_rng rng;
    int32_t *ids;
    int length;
    uint8_t *roles;   // [length + 1] a token_role each
    uint16_t *starts; // of the units
    int units;
} row;

int cb_mask_budget(const cb_masking *masking, int length) {
    return CB_MAX((int)lround(masking->rate * length), 1);
}

static bool is_special(const cb_tokenizer *t, int32_t id) {
    return id == t->cls_id || id == t->sep_id || id == t->pad_id || id == t->mask_id;
}

// Geometric, drawn again while it is too long.
static int draw_span(row *r) {
    const double lasting = 1 - r->masking->span_ending;
    const double share =
        cb_rng_uniform(&r->rng) * (1 - pow(lasting, (double)r->masking->longest_span));
    return 1 + (int)(log(1 - share) / log(lasting));
}

static void find_units(row *r) {
    const cb_mask_unit unit = r->masking->unit;
    for (int i = 0, span_end = 0; i < r->length; i++) {
        const bool continues =
            i > 0 && r->roles[i - 1] != SPECIAL &&
            (unit == CB_MASK_WORDS ? r->tokenizer->continues_word(r->tokenizer, r->ids[i])
                                   : i < span_end);
        r->roles[i] = is_special(r->tokenizer, r->ids[i]) ? SPECIAL
                      : continues                         ? CONTINUES_UNIT
                                                          : STARTS_UNIT;
        if (r->roles[i] != STARTS_UNIT)
            continue;
        r->starts[r->units++] = (uint16_t)i;
        if (unit == CB_MASK_SPANS)
            span_end = i + draw_span(r);
    }
    r->roles[r->length] = SPECIAL;
}

static int32_t draw_token(row *r) {
    int32_t id = 0;
    do // the unknown token is not special, so this ends
        id = (int32_t)cb_rng_below(&r->rng, r->tokenizer->size);
    while (is_special(r->tokenizer, id) && id != r->tokenizer->unknown_id);
    return id;
}

// Leaves each token's old id in the mark of its position. A span's tokens are treated alike.
static void mask_unit(row *r, int start, int size, cb_mark *marks) {
    uint64_t action = 0;
    for (int i = start; i < start + size; i++) {
        if (i == start || r->masking->unit != CB_MASK_SPANS)
            action = cb_rng_below(&r->rng, 10);
        r->roles[i] = CHOSEN;
        marks[i] = (cb_mark){i, r->ids[i]};
        r->ids[i] = action < 8 ? r->tokenizer->mask_id : action == 8 ? draw_token(r) : r->ids[i];
    }
}

// Units are taken in random order, except for those that would overshoot the budget.
int cb_mask(const cb_masking *masking, const cb_tokenizer *tokenizer, uint64_t key,
            cb_example_buffer buffers, int length) {
    uint8_t roles[CB_MOST_ROW_TOKENS + 1];
    uint16_t starts[CB_MOST_ROW_TOKENS];
    row r = {masking, tokenizer, {.key = key}, buffers.ids, length, roles, starts, 0};
    find_units(&r);
    const int budget = cb_mask_budget(masking, length);
    for (int left = budget; left > 0 && r.units > 0;) {
        uint16_t *drawn = &starts[cb_rng_below(&r.rng, r.units)];
        const int start = *drawn;
        *drawn = starts[--r.units];
        int size = 1;
        while (roles[start + size] == CONTINUES_UNIT)
            size++;
        const bool is_last_chance = r.units == 0 && left == budget;
        size = size <= left ? size : is_last_chance ? left : 0;
        mask_unit(&r, start, size, buffers.marks);
        left -= size;
    }
    int count = 0;
    for (int i = 0; i < length; i++)
        if (roles[i] == CHOSEN)
            buffers.marks[count++] = buffers.marks[i];
    return count;
}
