#include "cpu/kernels/neon/primitives.h"

#include "cpu/kernels/vector/all.h"

void cb_kernels_fill_neon(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
}
