// Our micro-kernels, and attention's small GEMMs. Where the processor does not multiply bf16
// itself, each pair is widened to fp32, which gives the same sums more slowly.
#ifndef CB_CPU_KERNELS_VECTOR_GEMM_H
#define CB_CPU_KERNELS_VECTOR_GEMM_H

#include "cpu/kernels/vector/lanes.h"

#ifdef NATIVE_BF16
enum { HAS_NATIVE_BF16 = 1, BF16_ROWS = TILE_ROWS };
#define BF16_NAME "bf16"
#else
enum { HAS_NATIVE_BF16 = 0, BF16_ROWS = 4 }; // leaves registers for the widened halves
#define BF16_NAME "emulated bf16"
#endif

INLINE int height_of(cb_type type) {
    return type == CB_BF16 ? BF16_ROWS : TILE_ROWS;
}

// For a tile with too few rows, the last is computed again in place of the others. The memory ahead
// is prefetched a little at each step: a burst would fill the miss queue, and stall the arithmetic.
INLINE void multiply_tile(cb_micro_kernel_args t, cb_type type, int vectors, int b_stride,
                          bool fetches) {
    const cb_word *a_rows[TILE_ROWS];
    floats sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        a_rows[i] = t.a.words + CB_MIN(i, t.rows - 1) * t.a.row_stride;
        EACH_VECTOR sums[i][v] = splat(0);
    }
    uintptr_t ahead = (uintptr_t)t.ahead;
    const size_t ahead_stride = fetches ? CB_CEIL_DIV(t.ahead_count * sizeof(cb_word), t.steps) : 0;
    for (size_t k = 0; k < t.steps * t.a.step_stride; k += t.a.step_stride, t.b += b_stride) {
        if (fetches)
            __builtin_prefetch((const void *)ahead, 0, 2);
        ahead += ahead_stride;
        UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
            const words x = splat_word(a_rows[i][k]);
            EACH_VECTOR {
                const floats y = load(t.b + v * LANES, LANES);
                sums[i][v] = type == CB_BF16 ? add_pair_products(sums[i][v], x, (words)y)
                                             : multiply_add((floats)x, y, sums[i][v]);
            }
        }
    }
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        if (i < height_of(type) && i < t.rows) {
            EACH_VECTOR {
                float *to = t.c + i * t.c_stride + v * LANES;
                store(to, t.add ? sums[i][v] + load(to, LANES) : sums[i][v], LANES);
            }
        }
    }
}

INLINE void multiply_panels(const cb_micro_kernel_args *call, cb_type type) {
    for (int i = 0; i < call->rows; i++) {
        UNROLLED for (int j = 0; j < SPAN; j += 64 / sizeof(float)) {
            __builtin_prefetch(call->c + i * call->c_stride + j, 1);
        }
    }
    multiply_tile(*call, type, TILE_VECTORS, SPAN, true);
}

static void multiply_bf16(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    multiply_panels(call, CB_BF16);
}

static const cb_micro_kernel BF16_UKERNEL = {BF16_NAME,
                                             CB_BF16,
                                             BF16_ROWS,
                                             SPAN,
                                             384,
                                             multiply_bf16,
                                             .takes_strides = true,
                                             .spreads_prefetch = true,
                                             .is_emulated = !HAS_NATIVE_BF16};

static void multiply_fp32(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    multiply_panels(call, CB_F32);
}

static const cb_micro_kernel FP32_UKERNEL = {"fp32",
                                             CB_F32,
                                             TILE_ROWS,
                                             SPAN,
                                             FP32_STEPS,
                                             multiply_fp32,
                                             .takes_strides = true,
                                             .spreads_prefetch = true};

// Down a strip of the result, so that its part of b stays in L1.
INLINE void multiply_strip(cb_micro_kernel_args t, cb_type type, int vectors) {
    for (const int height = height_of(type);; t.rows -= height) {
        multiply_tile(t, type, vectors, (int)t.c_stride, false);
        if (t.rows <= height)
            return;
        t.a.words += height * t.a.row_stride;
        t.c += height * t.c_stride;
    }
}

INLINE void multiply_strips(cb_micro_kernel_args t, cb_type type, int columns) {
    for (; columns >= SPAN; columns -= SPAN, t.b += SPAN, t.c += SPAN)
        multiply_strip(t, type, TILE_VECTORS);
    UNROLLED for (int left = CB_PAD; left < SPAN; left += CB_PAD) {
        if (columns == left)
            multiply_strip(t, type, left / LANES);
    }
}

static void multiply_small(float *c, cb_type type, cb_strided a, const cb_word *b, int rows,
                           int columns, int steps, bool add) {
    const cb_micro_kernel_args t = {a, b, c, columns, rows, steps, .add = add};
    if (type == CB_BF16)
        multiply_strips(t, CB_BF16, columns);
    else
        multiply_strips(t, CB_F32, columns);
}

#endif
