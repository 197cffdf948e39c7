// The CPU's kernels. generic.c is their specification; the vector versions agree with it to
// rounding. All arithmetic is fp32, whatever the views' types.
#ifndef CB_CPU_KERNELS_H
#define CB_CPU_KERNELS_H

#include "cpu/kernels/micro_kernel.h"
#include "cpu/kernels/view.h"

enum {
    CB_PAD = 16,         // attention's scratch rows are padded to a multiple of this
    CB_STRIP_MOST = 256, // columns in one call of pack_columns, unless CB_PAD divides the width
    CB_HADAMARD = 32,    // values that are rotated together
};

// Makes the Hadamard matrix orthonormal: 1 / sqrt(CB_HADAMARD).
#define CB_HADAMARD_SCALE 0.17677669529663687f
// Adding it to a float leaves the nearest integer in the low bits.
#define CB_ROUNDER 0x1.8p23f

// Columns to quantize: from[depth][columns].
typedef struct {
    cb_view from;
    int depth, columns;
    bool rotates;
} cb_strip;

// A GEMM's fused epilogue, which also serves for copies and dropout on their own: what happens to
// each element between `input` and `output`, in this order. All but those two are optional, and
// `output` may be the input or the addend.
typedef struct {
    cb_view input;
    const float *bias; // [columns] added
    cb_activation activation;
    cb_view derivative; // receives the activation's derivative
    cb_view factor;     // multiplied in
    cb_dropout dropout;
    const cb_rows *tokens; // what the rows are, for dropout
    cb_view addend;
    cb_view output;
} cb_epilogue;

typedef struct {
    int row, rows, column, columns;
} cb_block;

// w = w * keep - step * m / (sqrt(v) * unbias + epsilon), after the moments take in g * clip.
// `keep` is the weight decay's factor, `step` the learning rate over the first bias correction, and
// `unbias` one over the root of the second.
typedef struct {
    float clip, beta1, beta2, rest1, rest2; // rest = 1 - beta
    float keep, step, unbias, epsilon;
} cb_adam_args;

typedef struct {
    // Works on one block of the views. `input` starts at the block; the rest are indexed by it.
    // An element's result does not depend on the block that it is in.
    void (*epilogue)(const cb_epilogue *epilogue, cb_block block);

    // LayerNorm of one row. Returns rstd; `normalized` is optional.
    float (*normalize)(const float *input, int width, const float *weight, const float *bias,
                       float epsilon, cb_view normalized, cb_view output);
    void (*normalize_backward)(cb_view d_output, cb_view normalized, int width, const float *weight,
                               float rstd, float *d_input);

    // sums[j] += the sum over i of values[i][j] * factor[i][j]; `factor` is optional.
    void (*sum_columns)(cb_view values, cb_view factor, int rows, int columns, float *sums);
    // sums[j] = the sum of a panel's column j over the whole depth
    void (*sum_panel)(const cb_word *panel, cb_type type, int width, int steps, float *sums);
    double (*sum_squares)(const float *values, size_t count);

    // to[j][i] = from[i][j]
    void (*transpose)(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                      int rows, int columns);
    // Cuts from[depth][columns] into panels of `width` columns that lie `panel_stride` words apart.
    void (*pack_columns)(cb_word *panels, size_t panel_stride, cb_type type, int width,
                         cb_view from, int depth, int columns);
    // Copies with non-temporal stores, to memory that will not be read soon. Other threads are sure
    // to see it only after stream_fence().
    void (*stream)(cb_word *to, const cb_word *from, size_t count);
    void (*stream_fence)(void);

    // c[rows][columns] = (add ? c : 0) + a[rows][steps] * b[steps][columns], in words of `type`.
    // `columns` is a multiple of CB_PAD and also the stride of b and c.
    void (*multiply_small)(float *c, cb_type type, cb_strided a, const cb_word *b, int rows,
                           int columns, int steps, bool add);
    bool is_slow_on_small_bf16; // slower than on fp32, though the bf16 micro-kernel is faster
    // Turns one query's scores into dropout(softmax(scores * scale)), and returns their logsumexp.
    // `element` numbers the first score for the token's dropout. This and the next may overwrite
    // the rows' padding.
    float (*softmax)(float *scores, int count, float scale, cb_dropout dropout, uint32_t element);
    // Recomputes that in `scores` from the saved logsumexp, and turns `gradient` from that of the
    // result into that of the scores.
    void (*softmax_backward)(float *scores, float *gradient, int count, float scale,
                             float logsumexp, cb_dropout dropout, uint32_t element);

    // Returns -log(softmax(logits)[target]), and the target's rank among the logits, in which the
    // first of equals is the larger. d_logits, if not NULL, receives the gradient times `weight`.
    float (*cross_entropy)(const float *logits, int count, int target, float weight,
                           float *d_logits, int *rank);

    // On one row. No g stands for zero. Without m the moments are zero and stay so, which leaves
    // only the decay. In bf16, m is rounded by cb_bf16_round_stochastically(), with v as the noise.
    void (*adam)(const cb_adam_args *args, float *w, cb_view g, cb_view m, float *v, int count);

    // An fp32 master weight is kept as two halves: the nearest bf16 (ties away from zero), which
    // GEMMs use as it stands, and the low 16 bits, which read as signed are the rest. `values` and
    // `rounded`, a copy of the upper halves, are [2 * steps][width]; the others are bf16 panels.
    void (*split)(const float *values, cb_word *uppers, cb_word *lowers, uint16_t *rounded,
                  int steps, int width);
    void (*join)(float *values, const cb_word *uppers, const cb_word *lowers, int steps, int width);

    // Quantization, in which every variant gives the same bits. To rotate is to multiply each whole
    // block of CB_HADAMARD values along the depth by the Hadamard matrix. The largest magnitude is
    // NaN if any is.

    // to = from[depth] * factors, if any, rotated if asked, with zeros up to a multiple of CB_PAD.
    // Returns its largest magnitude. `to` may be `from`.
    float (*measure_row)(float *to, cb_view from, const float *factors, int depth, bool rotates);
    // to[k] = round(from[k] * inverse) + zero_point, in bytes, for a multiple of CB_PAD. Returns
    // their sum, less the zero points.
    int32_t (*quantize_row)(cb_word *to, const float *from, int count, float inverse,
                            int zero_point);
    // These two take arrays that are padded to a multiple of CB_PAD. The first raises largest[j] to
    // column j's largest magnitude. The second rounds as above into panels, as pack_columns() lays
    // them out, and adds to each column's sum.
    void (*measure_columns)(const cb_strip *columns, float *largest);
    void (*quantize_columns)(const cb_strip *columns, const float *inverses, int zero_point,
                             cb_word *panels, size_t panel_stride, int width, int32_t *sums);
    // Makes an int8 panel [width / 4][width] of another's `steps` steps, with the columns as its
    // depth.
    void (*transpose_bytes)(cb_word *to, const cb_word *from, int steps, int width);

    cb_micro_kernel int8_ukernel, bf16_ukernel;
    cb_micro_kernel fp32_ukernel; // for where cb_blis_find_micro_kernel() has none

    // Multiply registers as fast as the processor can, and return the operations done.
    double (*peak_loop_fp32)(int rounds);
    double (*peak_loop_bf16)(int rounds);
    double (*peak_loop_int8)(int rounds);
} cb_kernels;

// Each overwrites the entries that it does better, over those of the level below it.
void cb_kernels_fill_generic(cb_kernels *kernels);
void cb_kernels_fill_generic_int8(cb_kernels *kernels); // its part
void cb_kernels_fill_avx2(cb_kernels *kernels);
void cb_kernels_fill_avxvnni(cb_kernels *kernels);
void cb_kernels_fill_avx512(cb_kernels *kernels);
void cb_kernels_fill_avx512vnni(cb_kernels *kernels);
void cb_kernels_fill_avx512bf16(cb_kernels *kernels);
void cb_kernels_fill_amx(cb_kernels *kernels);
void cb_kernels_fill_neon(cb_kernels *kernels);
void cb_kernels_fill_neon_bf16(cb_kernels *kernels);
void cb_kernels_fill_neon_dot(cb_kernels *kernels);
void cb_kernels_fill_neon_i8mm(cb_kernels *kernels);

#endif
