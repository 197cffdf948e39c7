// The bf16 micro-kernel. Where the processor does not multiply bf16 itself, each pair is widened,
// which gives the same sums more slowly.
#ifndef CB_CPU_VECTOR_BF16_TILE_H
#define CB_CPU_VECTOR_BF16_TILE_H

#include "cpu/kernels/vector/lanes.h"

#ifdef NATIVE_BF16
enum { HAS_NATIVE_BF16 = 1, BF16_ROWS = TILE_ROWS };
#define BF16_NAME "bf16"
#else
enum { HAS_NATIVE_BF16 = 0, BF16_ROWS = 4 }; // leaves registers for the widened halves
#define BF16_NAME "emulated bf16"

INLINE floats add_pair_products(floats sums, words a, words b) {
    sums = multiply_add((floats)(a & 0xffff0000U), (floats)(b & 0xffff0000U), sums);
    return multiply_add((floats)(a << 16), (floats)(b << 16), sums);
}
#endif

enum { BF16_COLUMNS = TILE_VECTORS * LANES };

static void multiply_bf16(const cb_tile *tile, int steps, const cb_word *a, const cb_word *b,
                          float *c, size_t c_stride, bool add) {
    (void)tile;
    floats sums[BF16_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < BF16_ROWS; i++) {
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            __builtin_prefetch(c + i * c_stride + j * LANES, 1);
            sums[i][j] = splat(0);
        }
    }
    for (int step = 0; step < steps; step++, a += BF16_ROWS, b += BF16_COLUMNS) {
        UNROLLED for (int i = 0; i < BF16_ROWS; i++) {
            const words pair = splat_word(a[i]);
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = add_pair_products(sums[i][j], pair, (words)load(b + j * LANES, LANES));
            }
        }
    }
    UNROLLED for (int i = 0; i < BF16_ROWS; i++) {
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            float *to = c + i * c_stride + j * LANES;
            store(to, add ? sums[i][j] + load(to, LANES) : sums[i][j], LANES);
        }
    }
}

static const cb_tile BF16_TILE = {BF16_NAME, CB_BF16,       BF16_ROWS, BF16_COLUMNS,
                                  384,       multiply_bf16, false};

#endif
