// AVX-512 BF16: a 6 x 64 micro-kernel of VDPBF16PS, and the other kernels again with native
// rounding.
#define NATIVE_BF16
#include "cpu/kernels/avx512/primitives.h"

INLINE floats add_pair_products(floats sums, words a, words b) {
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

INLINE void store_narrowed(uint16_t *to, floats x) {
    const __m256bh halves = _mm512_cvtneps_pbh(x);
    memcpy(to, &halves, sizeof halves);
}

INLINE words narrow(floats x) {
    uint16_t halves[LANES];
    store_narrowed(halves, x);
    return load_halves(halves);
}

#include "cpu/kernels/vector/all.h"

void cb_kernels_fill_avx512bf16(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
}
