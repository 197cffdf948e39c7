#include "core/data/pretrain/distinct.h"

#include <stdlib.h>

#include "core/base/memory.h"

enum { FIRST_SLOTS = 16, USUAL_LIMIT = 1 << 23 };

static bool is_sampled(const cb_distinct *set, uint64_t hash) {
    return hash <= UINT64_MAX >> set->halvings;
}

// The slot that has the hash, or the empty one for it. A stored hash is odd, and so never 0.
static uint64_t *slot_for(const cb_distinct *set, uint64_t hash) {
    size_t i = hash >> 1 & (set->slot_count - 1);
    while (set->slots[i] && set->slots[i] != (hash | 1))
        i = (i + 1) & (set->slot_count - 1);
    return &set->slots[i];
}

static cb_status grow(cb_distinct *set, cb_error *err) {
    const bool is_at_limit = set->slot_count == (set->most_slots ? set->most_slots : USUAL_LIMIT);
    cb_distinct next = {.most_slots = set->most_slots,
                        .halvings = set->halvings + is_at_limit,
                        .slot_count =
                            set->slot_count ? set->slot_count << !is_at_limit : FIRST_SLOTS};
    CB_TRY(CB_NEW(next.slots, next.slot_count, err));
    for (size_t i = 0; i < set->slot_count; i++) {
        if (set->slots[i] && is_sampled(&next, set->slots[i])) {
            *slot_for(&next, set->slots[i]) = set->slots[i];
            next.count++;
        }
    }
    free(set->slots);
    set->slots = next.slots, set->slot_count = next.slot_count;
    set->count = next.count, set->halvings = next.halvings;
    return CB_OK;
}

cb_status cb_distinct_add(cb_distinct *set, uint64_t hash, size_t *weight, cb_error *err) {
    *weight = 0;
    while (set->count >= set->slot_count / 4 * 3)
        CB_TRY(grow(set, err));
    uint64_t *slot = is_sampled(set, hash) ? slot_for(set, hash) : NULL;
    if (slot && !*slot) {
        *slot = hash | 1;
        set->count++;
        *weight = (size_t)1 << set->halvings;
    }
    return CB_OK;
}

bool cb_distinct_has(const cb_distinct *set, uint64_t hash) {
    return set->count > 0 && *slot_for(set, hash) != 0;
}
