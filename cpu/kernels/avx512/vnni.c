// AVX-512 VNNI: a 6 x 64 micro-kernel of VPDPBUSD, which multiplies unsigned by signed bytes.
#include "cpu/kernels/avx512/primitives.h"

#define INT8_NAME "VNNI int8"
enum { INT8_ROWS = TILE_ROWS, B_LIMIT = CB_INT8_LIMIT, ZERO_POINT = 128, IS_EMULATED = false };

INLINE flags add_quad_products(flags sums, words a, words b) {
    return (flags)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)b, (__m512i)a);
}

#include "cpu/kernels/vector/int8_gemm.h"

void cb_kernels_fill_avx512vnni(cb_kernels *kernels) {
    fill_int8_kernels(kernels);
}
