// The int8 micro-kernel, for any instruction set that multiplies four bytes in each lane. That
// defines INT8_NAME, INT8_ROWS, B_LIMIT, ZERO_POINT and IS_EMULATED first, and
//     flags add_quad_products(flags sums, words a, words b)
#ifndef CB_CPU_VECTOR_INT8_GEMM_H
#define CB_CPU_VECTOR_INT8_GEMM_H

#include "cpu/kernels/vector/dequantize.h"

// As multiply_tile() in gemm.h.
static void multiply_int8(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    const cb_micro_kernel_args t = *call;
    const cb_word *a_rows[INT8_ROWS], *b = t.b;
    flags sums[INT8_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < INT8_ROWS; i++) {
        const int row = CB_MIN(i, t.rows - 1);
        // Unsigned, as a NaN's row may have any sum.
        const uint32_t start = t.a_sums ? -(uint32_t)t.a_sums[row] * ZERO_POINT : 0;
        a_rows[i] = t.a.words + row * t.a.row_stride;
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = (flags)splat_word(start);
        UNROLLED for (int j = 0; j < SPAN; j += 64 / sizeof(float)) {
            __builtin_prefetch(t.c + row * t.c_stride + j, 1);
        }
    }
    uintptr_t ahead = (uintptr_t)t.ahead;
    const size_t ahead_stride = CB_CEIL_DIV(t.ahead_count * (unsigned)sizeof(cb_word), t.steps);
    for (int k = 0; k < t.steps; k++, b += SPAN, ahead += ahead_stride) {
        __builtin_prefetch((const void *)ahead, 0, 2);
        UNROLLED for (int i = 0; i < INT8_ROWS; i++) {
            const words x = splat_word(a_rows[i][k]);
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
                sums[i][v] = add_quad_products(sums[i][v], x, (words)load(b + v * LANES, LANES));
            }
        }
    }
    UNROLLED for (int i = 0; i < INT8_ROWS; i++) {
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            if (i < t.rows)
                dequantize(&t, i, v * LANES, sums[i][v]);
        }
    }
}

// As peak_loop() in peak.h. Each chain's operand is its last sum, so that no product is hoisted.
static double peak_loop_int8(int rounds) {
    enum { CHAINS = TILE_ROWS * TILE_VECTORS };
    volatile uint32_t unknown = 0x01020304;
    const words x = splat_word(unknown);
    flags sums[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = (flags)splat_word(unknown);
    for (int round = 0; round < rounds; round++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            sums[i] = add_quad_products(sums[i], x, (words)sums[i]);
        }
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) unknown = sums[i][0];
    return 8.0 * CHAINS * LANES * rounds;
}

static void fill_int8_kernels(cb_kernels *kernels) {
    kernels->int8_ukernel = (cb_micro_kernel){INT8_NAME,
                                              CB_I8,
                                              INT8_ROWS,
                                              SPAN,
                                              1024,
                                              multiply_int8,
                                              .spreads_prefetch = true,
                                              .is_emulated = IS_EMULATED,
                                              .b_limit = B_LIMIT,
                                              .zero_point = ZERO_POINT};
    kernels->peak_loop_int8 = peak_loop_int8;
}

#endif
