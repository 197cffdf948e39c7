#include "core/base/random.h"

#include <math.h>

// Box-Muller.
float cb_random_normal(uint64_t key, uint64_t counter) {
    const uint64_t bits = cb_random(key, counter);
    const double radius = sqrt(-2 * log(((double)(bits >> 32) + 1) * 0x1p-32));
    return (float)(radius * cos(2 * M_PI * (double)(uint32_t)bits * 0x1p-32));
}

// The swap-or-not shuffle: each round pairs all places off and swaps each pair on a coin toss.
// Every round is a bijection, so no row can be lost or repeated, and it needs no memory.
uint64_t cb_random_permuted(uint64_t key, uint64_t count, uint64_t place) {
    enum { ROUNDS = 128 };
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t round_key = cb_random(key, round);
        const uint64_t partner = (round_key % count + count - place) % count;
        if (cb_random(round_key, place > partner ? place : partner) & 1)
            place = partner;
    }
    return place;
}
