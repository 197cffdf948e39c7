// Packing, as in BLIS: copies matrices into the panels that a micro-kernel multiplies
// (cpu/kernels/micro_kernel.h).
#ifndef CB_CPU_GEMM_PACK_H
#define CB_CPU_GEMM_PACK_H

#include "cpu/kernels/kernels.h"

// A gives the result's rows, and b its columns.
typedef enum { CB_SIDE_A, CB_SIDE_B } cb_side;

// A GEMM operand: `breadth` (M for a, N for b) by `depth` (K).
typedef struct {
    cb_word *words;
    size_t stride; // from one panel to the next; if packed, a multiple of 16
    cb_type type;
    int width; // of a panel
    int steps; // of a panel, with its padding
    int breadth, depth;
    bool has_transposed_runs;
    bool is_row_major; // then each panel is [width][steps], and the last may be short
    // In int8: each line's scale, or NULL for 1, and the sum of its integers. They lie within the
    // limit, and the bytes have the zero point added.
    float *scales;
    int32_t *sums;
    int limit, zero_point;
} cb_panels;

// Lays panels out at `words`, which may be NULL for cb_panels_size().
cb_panels cb_panels_at(cb_word *words, const cb_micro_kernel *ukernel, cb_side side, int breadth,
                       int depth);
// Side a as it stands in from[rows][depth], which is in words, for a micro-kernel that takes
// strides.
cb_panels cb_panels_in_place(const cb_micro_kernel *ukernel, cb_view from, int rows, int depth);
// The words that packed panels take, with their scales and the slack that a micro-kernel may read
// after them; a multiple of 16.
size_t cb_panels_size(cb_panels panels);

// Side a's panel that starts at this row, from a step on.
static inline cb_strided cb_panel_of(const cb_panels *a, int row, int step) {
    const size_t row_stride = a->is_row_major ? a->stride / a->width : 1;
    const size_t step_stride = a->is_row_major ? 1 : a->width;
    return (cb_strided){a->words + row / a->width * a->stride + step * step_stride, row_stride,
                        step_stride};
}

// Whether each row of from[][depth] is whole words of this type as it stands.
bool cb_is_in_words(cb_view from, cb_type type, int depth);
// Makes to[rows][stride] of from[rows][depth].
void cb_copy_to_words(const cb_kernels *kernels, cb_word *to, size_t stride, cb_type type,
                      cb_view from, int rows, int depth);

// Makes one panel, [steps][width], of from[rows][depth], where rows <= width.
void cb_pack_rows(const cb_kernels *kernels, cb_word *panel, cb_type type, int width, cb_view from,
                  int rows, int depth);

// A whole matrix to pack, as work items for a parallel-for.
typedef struct {
    cb_panels panels;
    cb_view from;
    bool depth_first; // from is [depth][breadth]; otherwise [breadth][depth]
    // In int8 (quantize.h):
    bool rotates;
    const float *factors; // [depth] to multiply rows by, if any
    float *column_sums;   // [breadth] if any, depth_first's exact sums are added to it
} cb_packing;

size_t cb_packing_items(const cb_packing *packing);
// Only int8 rows need `scratch`, which then has cb_quantizing_scratch() floats.
void cb_packing_run(const cb_kernels *kernels, const cb_packing *packing, size_t item,
                    float *scratch);

#endif
