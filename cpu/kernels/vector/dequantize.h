// How every int8 micro-kernel ends.
#ifndef CB_CPU_VECTOR_DEQUANTIZE_H
#define CB_CPU_VECTOR_DEQUANTIZE_H

#include "cpu/kernels/vector/lanes.h"

// Scales the sums of row i, from column j on, into c.
INLINE void dequantize(const cb_micro_kernel_args *t, int i, int j, flags sums) {
    float *to = t->c + i * t->c_stride + j;
    floats x = __builtin_convertvector(sums, floats) * splat(t->a_scales[i]);
    if (t->b_scales)
        x *= load(t->b_scales + j, LANES);
    store(to, t->add ? x + load(to, LANES) : x, LANES);
}

#endif
