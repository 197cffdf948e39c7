// Arm's bf16 extension: a 5 x 16 micro-kernel of BFDOT, and the other kernels again with native
// rounding.
#define NATIVE_BF16
#include "cpu/kernels/neon/primitives.h"

INLINE floats add_pair_products(floats sums, words a, words b) {
    return vbfdotq_f32(sums, vreinterpretq_bf16_u32(a), vreinterpretq_bf16_u32(b));
}

INLINE void store_narrowed(uint16_t *to, floats x) {
    vst1_u16(to, vreinterpret_u16_bf16(vcvt_bf16_f32(x)));
}

INLINE words narrow(floats x) {
    return vmovl_u16(vreinterpret_u16_bf16(vcvt_bf16_f32(x)));
}

#include "cpu/kernels/vector/all.h"

void cb_kernels_fill_neon_bf16(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
}
