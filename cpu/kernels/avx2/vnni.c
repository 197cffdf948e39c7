// AVX-VNNI: a 6 x 16 micro-kernel of VPDPBUSD, which multiplies unsigned by signed bytes.
#include "cpu/kernels/avx2/primitives.h"

#define INT8_NAME "VNNI int8"
enum { INT8_ROWS = TILE_ROWS, B_LIMIT = CB_INT8_LIMIT, ZERO_POINT = 128, IS_EMULATED = false };

INLINE flags add_quad_products(flags sums, words a, words b) {
    return (flags)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)b, (__m256i)a);
}

#include "cpu/kernels/vector/int8_gemm.h"

void cb_kernels_fill_avxvnni(cb_kernels *kernels) {
    fill_int8_kernels(kernels);
}
