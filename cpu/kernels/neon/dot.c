// Arm's dot product extension: a 5 x 16 micro-kernel of SDOT.
#include "cpu/kernels/neon/primitives.h"

#define INT8_NAME "SDOT int8"
enum { INT8_ROWS = TILE_ROWS, B_LIMIT = CB_INT8_LIMIT, ZERO_POINT = 0, IS_EMULATED = false };

INLINE flags add_quad_products(flags sums, words a, words b) {
    return vdotq_s32(sums, (int8x16_t)a, (int8x16_t)b);
}

#include "cpu/kernels/vector/int8_gemm.h"

void cb_kernels_fill_neon_dot(cb_kernels *kernels) {
    fill_int8_kernels(kernels);
}
