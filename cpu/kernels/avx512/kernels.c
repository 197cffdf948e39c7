#include "cpu/kernels/avx512/primitives.h"

#include "cpu/kernels/vector/all.h"

enum { FP32_STEPS = 128 }; // a slice of b is then 32 KB, and stays in a 48 KB L1

static void multiply_fp32(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    multiply_panels(call, CB_F32);
}

void cb_kernels_fill_avx512(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
    kernels->fp32_ukernel = (cb_micro_kernel){
        "fp32", CB_F32, TILE_ROWS, SPAN, FP32_STEPS, multiply_fp32, .takes_strides = true};
}
