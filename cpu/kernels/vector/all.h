// Every vector kernel, for the instruction set whose primitives were included before.
#ifndef CB_CPU_VECTOR_ALL_H
#define CB_CPU_VECTOR_ALL_H

#include "cpu/kernels/vector/blockwise.h"
#include "cpu/kernels/vector/gemm.h"
#include "cpu/kernels/vector/peak.h"
#include "cpu/kernels/vector/quantize.h"
#include "cpu/kernels/vector/rowwise.h"

static void fill_vector_kernels(cb_kernels *kernels) {
    kernels->epilogue = epilogue;
    kernels->normalize = normalize;
    kernels->normalize_backward = normalize_backward;
    kernels->sum_columns = sum_columns;
    kernels->sum_panel = sum_panel;
    kernels->sum_squares = sum_squares;
    kernels->pack_columns = pack_columns;
    kernels->stream = stream;
    kernels->stream_fence = stream_fence;
    kernels->multiply_small = multiply_small;
    kernels->softmax = softmax;
    kernels->softmax_backward = softmax_backward;
    kernels->cross_entropy = cross_entropy;
    kernels->adam = adam;
    kernels->split = split;
    kernels->join = join;
    kernels->measure_row = measure_row;
    kernels->quantize_row = quantize_row;
    kernels->measure_columns = measure_columns;
    kernels->quantize_columns = quantize_columns;
    kernels->transpose_bytes = transpose_bytes;
    kernels->bf16_ukernel = BF16_UKERNEL;
    kernels->fp32_ukernel = FP32_UKERNEL;
    kernels->peak_loop_fp32 = peak_loop_fp32;
    kernels->peak_loop_bf16 = peak_loop_bf16;
}

#endif
