// The one GEMM driver: cuts c = a * b' into blocks, a work item each, runs BLIS's loops around the
// micro-kernel over a block, and applies the fused epilogue while the block is in the cache.
#ifndef CB_CPU_GEMM_GEMM_H
#define CB_CPU_GEMM_GEMM_H

#include "core/base/arithmetic.h"
#include "cpu/gemm/pack.h"

// The largest block of c. A wide block fetches its rows of a less often, but its accumulator takes
// more of L2. It serves the bf16 and int8 GEMMs that have an epilogue and several blocks of rows.
enum {
    CB_BLOCK_ROWS = 256,
    CB_BLOCK_COLUMNS = 128,
    CB_WIDE_BLOCK_ROWS = 192,
    CB_WIDE_BLOCK_COLUMNS = 384,
    CB_BLOCK_GAP = 16, // floats after each row: rows a power of two apart would share cache sets
    CB_BLOCK_FLOATS = CB_WIDE_BLOCK_ROWS * (CB_WIDE_BLOCK_COLUMNS + CB_BLOCK_GAP),
};

// A band is the fewest rows that a work item takes of a cb_panel_result.
static inline int cb_band_rows(const cb_micro_kernel *ukernel) {
    return CB_MAX(CB_BLOCK_ROWS / 4 / ukernel->rows, 1) * ukernel->rows;
}

static inline int cb_bands_of(const cb_micro_kernel *ukernel, int rows) {
    return CB_CEIL_DIV(rows, cb_band_rows(ukernel));
}

// A weight gradient, kept in the weight's packed layout: panels of the micro-kernel's width,
// [columns / width][rows][width], with the rows padded to whole tiles.
typedef struct {
    cb_view values;  // a row for each panel
    bool add;        // to what is there, which is then fp32
    double *squares; // [panels][bands] receives the sum of squares of each band of each panel
    float *b_sums;   // [columns] if any, the bias gradient: b's sums over the depth are added to it
} cb_panel_result;

typedef struct {
    cb_panels a, b;
} cb_term;

typedef struct {
    cb_term terms[CB_MOST_BRANCHES]; // c is the sum of their a * b'; they have one shape
    int term_count;
    bool is_rotated;        // b is, along its breadth, so c has to be rotated back
    cb_epilogue epilogue;   // how c is stored, less its `input`; unless ...
    cb_panel_result panels; // ... this has values
    int block_rows, block_columns;
} cb_gemm;

// Chooses the blocks, making at least `wanted` work items if they are not then too small, and
// returns their number. No result depends on the blocks, so they may follow the thread count.
size_t cb_gemm_partition(const cb_micro_kernel *ukernel, cb_gemm *gemm, size_t wanted);

double cb_gemm_flops(const cb_gemm *gemm);
// Its memory traffic for the weights that it reads, or the weight gradient that it writes.
double cb_gemm_weight_bytes(const cb_gemm *gemm);

typedef struct {
    const cb_word *words;
    int count;
} cb_span;

// Memory-bound work to overlap with a GEMM's arithmetic. It is done a little at a time between
// micro-kernel calls, and those prefetch its memory.
typedef struct cb_overlap cb_overlap;
struct cb_overlap {
    // Works on what has been prefetched, and returns what a call of `steps` steps is to prefetch.
    cb_span (*advance)(cb_overlap *overlap, int steps);
};

enum { CB_OVERLAP_CALLS = 4 }; // one call in this many still prefetches the GEMM's own weights

// `scratch` has CB_BLOCK_FLOATS. `overlap` may be NULL.
void cb_gemm_run(const cb_kernels *kernels, const cb_micro_kernel *ukernel, const cb_gemm *gemm,
                 size_t item, float *scratch, cb_overlap *overlap);

#endif
