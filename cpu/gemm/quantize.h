// Packing for an int8 micro-kernel. Each row of a and column of b gets the scale that takes its
// largest magnitude to the limit, so a scale never varies along the depth, and a row's result does
// not depend on the other rows.
//
// A few outliers would leave a row's other values hardly any bits. Multiplying both operands by a
// block Hadamard matrix along the depth spreads them, and leaves the product as it is.
#ifndef CB_CPU_GEMM_QUANTIZE_H
#define CB_CPU_GEMM_QUANTIZE_H

#include "cpu/gemm/pack.h"

// The floats of scratch that a row of this depth needs.
size_t cb_quantizing_scratch(int depth);

// The int8 part of cb_packing_items() and cb_packing_run(). Side b has to be depth_first.
size_t cb_quantizing_items(const cb_packing *packing);
void cb_quantizing_run(const cb_kernels *kernels, const cb_packing *packing, size_t item,
                       float *scratch);

// A panel of a weight matrix's forward operand, rotated, from its master weights, [inputs][width].
void cb_quantize_forward(const cb_kernels *kernels, const cb_panels *forward, int panel,
                         const float *masters);
// The same bits, from one output's weights.
void cb_quantize_forward_row(const cb_kernels *kernels, const cb_panels *forward, int output,
                             const float *weights, float *scratch);

// The backward operand is the same integers, transposed. Its depth is the outputs, so their scales
// become the factors of side a, and its columns are rotated, so the result is rotated back. End the
// work item with stream_fence().
void cb_transpose_quantized(const cb_kernels *kernels, const cb_panels *backward,
                            const cb_panels *forward, int panel);

#endif
