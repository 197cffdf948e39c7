// AVX-512 BF16: a 6 x 64 tile of VDPBF16PS, with its 24 sums in registers.
#include "cpu/kernels/avx512/primitives.h"

#define NATIVE_BF16

INLINE floats add_pair_products(floats sums, words a, words b) {
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

#include "cpu/kernels/vector/bf16_tile.h"

void cb_kernels_fill_avx512bf16(cb_kernels *kernels) {
    kernels->bf16_tile = BF16_TILE;
}
