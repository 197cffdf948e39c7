// Loops that only multiply registers: the processor's peak.
#ifndef CB_CPU_VECTOR_PEAK_H
#define CB_CPU_VECTOR_PEAK_H

#include "cpu/kernels/vector/gemm.h"

// As many independent accumulators as a micro-kernel has. The compiler can know none of their
// values.
INLINE double peak_loop(int rounds, bool in_pairs) {
    enum { CHAINS = TILE_ROWS * TILE_VECTORS };
    volatile float unknown = 0.001f;
    const floats x = splat(unknown), y = splat(unknown);
    floats sums[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = splat(unknown);
    for (int round = 0; round < rounds; round++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            sums[i] = in_pairs ? add_pair_products(sums[i], (words)x, (words)y)
                               : multiply_add(x, y, sums[i]);
        }
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) unknown = sum_lanes(sums[i]);
    return (in_pairs ? 4.0 : 2.0) * CHAINS * LANES * rounds;
}

static double peak_loop_fp32(int rounds) {
    return peak_loop(rounds, false);
}

static double peak_loop_bf16(int rounds) {
    return peak_loop(rounds, HAS_NATIVE_BF16);
}

#endif
