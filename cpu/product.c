#include "cpu/product.h"

#include "core/base/arithmetic.h"

enum {
    TASKS_PER_THREAD = 8, // so that the wait for the last task is short
    LINE_WORDS = 16,
};

// The size of the fewest equal parts of at most `most` that cover `total`, in whole units.
static int even_part(int total, int most, int unit) {
    const int units = CB_CEIL_DIV(total, unit), most_units = CB_MAX(most / unit, 1);
    return CB_CEIL_DIV(units, CB_CEIL_DIV(units, most_units)) * unit;
}

static size_t count_tasks(const cb_product *p) {
    return (size_t)CB_CEIL_DIV(p->a.breadth, p->block_rows) *
           CB_CEIL_DIV(p->b.breadth, p->block_columns);
}

size_t cb_product_divide(cb_product *p, int threads) {
    p->block_rows = even_part(p->a.breadth, CB_BLOCK_ROWS, p->a.width);
    p->block_columns = even_part(p->b.breadth, CB_BLOCK_COLUMNS, p->b.width);
    const size_t wanted = p->panels.values || threads == 1 ? 1 : TASKS_PER_THREAD * threads;
    // Narrow blocks first: each weight is then still fetched from memory only once.
    while (count_tasks(p) < wanted && p->block_columns > p->b.width)
        p->block_columns = even_part(p->b.breadth, p->block_columns - 1, p->b.width);
    while (count_tasks(p) < wanted && p->block_rows > 4 * p->a.width)
        p->block_rows = even_part(p->a.breadth, p->block_rows - 1, p->a.width);
    return count_tasks(p);
}

// Where a block of c is summed.
typedef struct {
    float *values;
    size_t row_stride, panel_stride;
    bool add;
} sums;

// For each slice of the depth, each slice of a b panel stays in L1 while the block's a panels
// pass from L2. Weights come from memory, so the next slice is fetched a little with each tile.
static void multiply_block(const cb_tile *tile, const cb_product *p, cb_block block, sums c) {
    const int tiles = CB_CEIL_DIV(block.rows, tile->rows);
    const int panels = CB_CEIL_DIV(block.columns, tile->columns);
    const int all_steps = cb_steps_of(tile->type, p->a.depth);
    const int slice = even_part(all_steps, tile->steps, LINE_WORDS);
    const cb_word *a = p->a.words + block.row / tile->rows * p->a.stride;
    const cb_word *b = p->b.words + block.column / tile->columns * p->b.stride;

    for (int step = 0; step < all_steps; step += slice) {
        const int steps = CB_MIN(slice, all_steps - step);
        for (int j = 0; j < panels; j++) {
            const cb_word *b_slice = b + j * p->b.stride + step * tile->columns;
            const bool wraps = j + 1 == panels;
            const cb_word *next =
                wraps ? b + (step + steps) * tile->columns : b_slice + p->b.stride;
            const int next_steps = wraps ? CB_MIN(slice, all_steps - step - steps) : steps;
            const int next_words = next_steps * tile->columns;
            const int words_per_tile = CB_CEIL_DIV(next_words, tiles);
            int fetched = 0;
            for (int i = 0; i < tiles; i++) {
                for (; fetched < CB_MIN((i + 1) * words_per_tile, next_words);
                     fetched += LINE_WORDS)
                    __builtin_prefetch(next + fetched, 0, 2);
                tile->multiply(tile, steps, a + i * p->a.stride + step * tile->rows, b_slice,
                               c.values + j * c.panel_stride + i * tile->rows * c.row_stride,
                               c.row_stride, c.add || step > 0);
            }
        }
    }
}

static double sum_into_panels(const cb_kernels *kernels, const cb_tile *tile, const cb_product *p,
                              cb_block block) {
    const cb_panel_result *result = &p->panels;
    const size_t width = tile->columns;
    float *first = result->values + block.column / width * result->stride + block.row * width;
    multiply_block(tile, p, block, (sums){first, width, result->stride, result->add});
    double squares = 0;
    for (size_t j = 0; j * width < (size_t)block.columns; j++)
        squares += kernels->sum_squares(first + j * result->stride, block.rows * width);
    return squares;
}

void cb_product_run(const cb_kernels *kernels, const cb_tile *tile, const cb_product *p,
                    size_t task, float *scratch) {
    const int row_blocks = CB_CEIL_DIV(p->a.breadth, p->block_rows);
    cb_block block = {.row = (int)(task % row_blocks) * p->block_rows,
                      .column = (int)(task / row_blocks) * p->block_columns};
    block.rows = CB_MIN(p->block_rows, p->a.breadth - block.row);
    block.columns = CB_MIN(p->block_columns, p->b.breadth - block.column);
    if (p->panels.values) {
        p->panels.squares[task] = sum_into_panels(kernels, tile, p, block);
        return;
    }
    multiply_block(tile, p, block, (sums){scratch, CB_BLOCK_STRIDE, tile->columns, false});
    cb_map map = p->map;
    map.input = cb_view_of_floats(scratch, CB_BLOCK_STRIDE);
    kernels->map(&map, block);
}
