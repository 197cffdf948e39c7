#include "cpu/kernels/avx512/primitives.h"

// As in AVX2.
#define INT8_NAME "int8 x int7"
enum { INT8_ROWS = TILE_ROWS, B_LIMIT = 63, ZERO_POINT = 64, IS_EMULATED = false };

INLINE flags add_quad_products(flags sums, words a, words b) {
    const __m512i pairs = _mm512_maddubs_epi16((__m512i)b, (__m512i)a);
    return (flags)((words)sums + (words)_mm512_madd_epi16(pairs, (__m512i)splat_word(0x10001)));
}

#include "cpu/kernels/vector/all.h"
#include "cpu/kernels/vector/int8_gemm.h"

void cb_kernels_fill_avx512(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
    fill_int8_kernels(kernels);
}
