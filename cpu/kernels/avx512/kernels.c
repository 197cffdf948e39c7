#include "cpu/kernels/avx512/primitives.h"

#include "cpu/kernels/vector/all.h"

void cb_kernels_fill_avx512(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
}
