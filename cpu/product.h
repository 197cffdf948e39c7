// The one driver of matrix products: cuts c = a * b' into tasks, runs the tile over each and
// finishes the result while it is in the cache.
#ifndef CB_CPU_PRODUCT_H
#define CB_CPU_PRODUCT_H

#include "cpu/pack.h"

enum {
    CB_BLOCK_ROWS = 256, // the largest part of c that one task computes
    CB_BLOCK_COLUMNS = 128,
    CB_BLOCK_STRIDE = CB_BLOCK_COLUMNS + 16, // rows a power of two apart would share cache sets
    CB_BLOCK_FLOATS = CB_BLOCK_ROWS * CB_BLOCK_STRIDE,
};

// A result kept as panels of the tile's width, [columns / width][rows][width], with the rows
// padded to whole tiles: the layout of a weight matrix.
typedef struct {
    float *values;
    size_t stride;   // from one panel to the next
    bool add;        // to what is there
    double *squares; // [tasks] receives the sum of squares of each task's part
} cb_panel_result;

typedef struct {
    cb_panels a, b;         // of the tile's rows and columns
    cb_map map;             // where c goes, without its input; unless ...
    cb_panel_result panels; // ... this has values
    int block_rows, block_columns;
} cb_product;

// Chooses the blocks and returns the number of tasks. No element of c depends on the blocks, so
// they may follow the thread count; those of a panel result, which has sums, follow only shapes.
size_t cb_product_divide(cb_product *product, int threads);

// `scratch` has CB_BLOCK_FLOATS.
void cb_product_run(const cb_kernels *kernels, const cb_tile *tile, const cb_product *product,
                    size_t task, float *scratch);

#endif
