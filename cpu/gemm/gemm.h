// The one driver of matrix products: cuts c = a * b' into tasks, runs the tile over each and
// finishes the result while it is in the cache.
#ifndef CB_CPU_GEMM_GEMM_H
#define CB_CPU_GEMM_GEMM_H

#include "core/base/arithmetic.h"
#include "cpu/gemm/pack.h"

// The largest part of c that one task computes. A wide block fetches its rows of a less often, but
// its sums take more of L2. It serves the mapped bf16 products that have several blocks of rows.
enum {
    CB_BLOCK_ROWS = 256,
    CB_BLOCK_COLUMNS = 128,
    CB_WIDE_BLOCK_ROWS = 192,
    CB_WIDE_BLOCK_COLUMNS = 384,
    CB_BLOCK_GAP = 16, // after each row of sums: rows a power of two apart would share cache sets
    CB_BLOCK_FLOATS = CB_WIDE_BLOCK_ROWS * (CB_WIDE_BLOCK_COLUMNS + CB_BLOCK_GAP),
};

// The least rows that a task takes of a panel result.
static inline int cb_band_rows(const cb_micro_kernel *tile) {
    return CB_MAX(CB_BLOCK_ROWS / 4 / tile->rows, 1) * tile->rows;
}

static inline int cb_bands_of(const cb_micro_kernel *tile, int rows) {
    return CB_CEIL_DIV(rows, cb_band_rows(tile));
}

// A result kept as panels of the tile's width, [columns / width][rows][width], with the rows
// padded to whole tiles: the layout of a weight matrix.
typedef struct {
    float *values;
    size_t stride;   // from one panel to the next
    bool add;        // to what is there
    double *squares; // [panels][bands] receives the sum of squares of each band of each panel
    float *b_sums;   // [columns] b's sums over the depth are added to these
} cb_panel_result;

typedef struct {
    cb_panels a, b;
} cb_term;

typedef struct {
    cb_term terms[CB_MOST_BRANCHES]; // c is the sum of their products; they have one shape
    int term_count;
    cb_epilogue map;        // where c goes, without its input; unless ...
    cb_panel_result panels; // ... this has values
    int block_rows, block_columns;
} cb_gemm;

// Chooses the blocks, making at least `wanted` tasks if they are not then too small, and returns
// their number. No result depends on the blocks, so they may follow the thread count.
size_t cb_gemm_partition(const cb_micro_kernel *tile, cb_gemm *product, size_t wanted);

double cb_gemm_flops(const cb_gemm *product);

// `scratch` has CB_BLOCK_FLOATS.
void cb_gemm_run(const cb_kernels *kernels, const cb_micro_kernel *tile, const cb_gemm *product,
                 size_t task, float *scratch);

#endif
