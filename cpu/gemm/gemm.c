#include "cpu/gemm/gemm.h"

#include "core/base/thread_pool.h"

enum { LEAST_BLOCK_ROWS = 24 };

// The size of the fewest equal parts of at most `most` that cover `total`, in whole units.
static int even_split(int total, int most, int unit) {
    const int units = CB_CEIL_DIV(total, unit), most_units = CB_MAX(most / unit, 1);
    return CB_CEIL_DIV(units, CB_CEIL_DIV(units, most_units)) * unit;
}

static size_t count_items(const cb_gemm *p) {
    return (size_t)CB_CEIL_DIV(p->terms->a.breadth, p->block_rows) *
           CB_CEIL_DIV(p->terms->b.breadth, p->block_columns);
}

size_t cb_gemm_partition(const cb_micro_kernel *ukernel, cb_gemm *p, size_t wanted) {
    const int rows = p->terms->a.breadth, columns = p->terms->b.breadth;
    const int row_unit = p->panels.values.data ? cb_band_rows(ukernel) : ukernel->rows;
    const int column_unit =
        p->is_rotated ? CB_MAX(ukernel->columns, CB_HADAMARD) : ukernel->columns;
    const bool is_wide = ukernel->type != CB_F32 && !p->panels.values.data && rows > CB_BLOCK_ROWS;
    p->block_rows = even_split(rows, is_wide ? CB_WIDE_BLOCK_ROWS : CB_BLOCK_ROWS, row_unit);
    p->block_columns =
        even_split(columns, is_wide ? CB_WIDE_BLOCK_COLUMNS : CB_BLOCK_COLUMNS, column_unit);
    // Narrow blocks first: each weight is then still fetched from memory only once.
    while (count_items(p) < wanted && p->block_columns > column_unit)
        p->block_columns = even_split(columns, p->block_columns - 1, column_unit);
    while (count_items(p) < wanted && p->block_rows > CB_MAX(row_unit, LEAST_BLOCK_ROWS))
        p->block_rows = even_split(rows, p->block_rows - 1, row_unit);
    return count_items(p);
}

double cb_gemm_flops(const cb_gemm *p) {
    return 2.0 * p->term_count * p->terms->a.breadth * p->terms->b.breadth * p->terms->a.depth;
}

// An ordinary store first reads its cache line.
double cb_gemm_weight_bytes(const cb_gemm *p) {
    const cb_panels *a = &p->terms->a, *b = &p->terms->b;
    if (p->panels.values.data)
        return (p->panels.values.type == CB_BF16 ? 2.0 : 8.0) * a->breadth * b->breadth;
    return (double)sizeof(cb_word) * p->term_count * b->breadth * b->steps;
}

// Past the last work item, the block has no columns.
static cb_block block_of(const cb_gemm *p, size_t item) {
    const int row_blocks = CB_CEIL_DIV(p->terms->a.breadth, p->block_rows);
    cb_block block = {.row = (int)(item % row_blocks) * p->block_rows,
                      .column = (int)(item / row_blocks) * p->block_columns};
    block.rows = CB_MIN(p->block_rows, p->terms->a.breadth - block.row);
    block.columns = CB_MIN(p->block_columns, CB_MAX(p->terms->b.breadth - block.column, 0));
    return block;
}

// Memory that the epilogue will soon need. A few rows are prefetched before each micro-kernel call,
// whose arithmetic hides the wait.
typedef struct {
    cb_view view;
    int rows, columns, rows_per_tile;
} prefetch;

static prefetch prefetch_for(cb_view view, cb_block block, int tiles) {
    return (prefetch){cb_view_at(view, block.row, block.column), view.data ? block.rows : 0,
                      block.columns, CB_CEIL_DIV(block.rows, tiles)};
}

static inline void advance_prefetch(prefetch *f) {
    if (f->rows == 0)
        return;
    const int rows = CB_MIN(f->rows, f->rows_per_tile);
    cb_view_prefetch(f->view, rows, f->columns);
    f->view = cb_view_at(f->view, rows, 0);
    f->rows -= rows;
}

// A slice of the depth (BLIS's KC), in a block's first panels.
typedef struct {
    const cb_panels *panels; // of a
    cb_strided a;
    const cb_word *b;
    int steps;
    const float *a_scales, *b_scales; // in int8
    const int32_t *a_sums;            // of the whole depth, so only in a term's first slice
} slice;

#define ADVANCED(array, count) ((array) ? (array) + (count) : NULL)

// Slices of `length` steps go through each term in turn. Past the last, the slice has no steps.
static slice slice_of(const cb_gemm *p, cb_block block, int length, int index) {
    const int per_term = CB_CEIL_DIV(p->terms->a.steps, length), step = index % per_term * length;
    if (index / per_term >= p->term_count || block.columns == 0)
        return (slice){0};
    const cb_panels *a = &p->terms[index / per_term].a, *b = &p->terms[index / per_term].b;
    return (slice){a,
                   cb_panel_of(a, block.row, step),
                   b->words + block.column / b->width * b->stride + step * b->width,
                   CB_MIN(length, a->steps - step),
                   ADVANCED(a->scales, block.row),
                   ADVANCED(b->scales, block.column),
                   step == 0 ? ADVANCED(a->sums, block.row) : NULL};
}

// Where a block of c is accumulated.
typedef struct {
    float *values;
    size_t row_stride, panel_stride;
    bool add;
} accumulator;

enum { EPILOGUE_VIEWS = 3 };

// BLIS's IR loop: a slice of one b panel stays in the cache while the block's a panels stream past.
// Each micro-kernel call prefetches a share of the slice `ahead`, which usually holds weights and
// comes from memory. With overlapped work the first calls do that, and the rest prefetch for it.
static void multiply_panel(const cb_micro_kernel *ukernel, slice now, slice ahead, int rows,
                           accumulator c, prefetch prefetches[EPILOGUE_VIEWS],
                           cb_overlap *overlap) {
    const int calls = CB_CEIL_DIV(rows, ukernel->rows * (overlap ? CB_OVERLAP_CALLS : 1));
    const int ahead_count = ahead.steps * ukernel->columns;
    const int share = CB_CEIL_DIV(ahead.steps, calls) * ukernel->columns;
    cb_micro_kernel_args call = {now.a,
                                 now.b,
                                 .c_stride = c.row_stride,
                                 .steps = now.steps,
                                 .add = c.add,
                                 .b_scales = now.b_scales};
    for (int row = 0, i = 0; row < rows; row += ukernel->rows, i++) {
        for (int v = 0; v < EPILOGUE_VIEWS; v++)
            advance_prefetch(&prefetches[v]);
        call.a.words = now.a.words + i * now.panels->stride;
        call.a_scales = ADVANCED(now.a_scales, row);
        call.a_sums = ADVANCED(now.a_sums, row);
        call.c = c.values + row * c.row_stride;
        call.rows = now.panels->is_row_major ? CB_MIN(ukernel->rows, rows - row) : ukernel->rows;
        call.ahead_count = CB_MIN(share, CB_MAX(ahead_count - i * share, 0));
        call.ahead = call.ahead_count > 0 ? ahead.b + i * share : now.b;
        if (overlap && i >= calls) {
            const cb_span next = overlap->advance(overlap, now.steps);
            call.ahead = next.count > 0 ? next.words : now.b;
            call.ahead_count = next.count;
        }
        ukernel->multiply(ukernel, &call);
    }
}

// BLIS's PC loop over slices, around its JR loop over b's panels. The epilogue's operands are
// prefetched during the last slice. Work items are taken in order, so this thread's next one is
// likely the thread count further on.
static void multiply_block(const cb_micro_kernel *ukernel, const cb_gemm *p, size_t item,
                           accumulator c, cb_overlap *overlap) {
    const cb_block block = block_of(p, item), next_block = block_of(p, item + cb_pool_threads());
    const int tiles = CB_CEIL_DIV(block.rows, ukernel->rows),
              panels = CB_CEIL_DIV(block.columns, ukernel->columns);
    const int length = even_split(p->terms->a.steps, ukernel->steps, CB_RUN);
    const size_t b_stride = p->terms->b.stride;
    const cb_epilogue *e = &p->epilogue;
    const cb_view views[EPILOGUE_VIEWS] = {
        e->output, e->derivative.data ? e->derivative : e->factor,
        e->addend.data == e->output.data ? (cb_view){0} : e->addend};

    slice now = slice_of(p, block, length, 0);
    for (int index = 1; now.steps > 0; index++, c.add = true) {
        const slice next = slice_of(p, block, length, index);
        const slice after = next.steps > 0 ? next : slice_of(p, next_block, length, 0);
        prefetch prefetches[EPILOGUE_VIEWS] = {0};
        for (int v = 0; next.steps == 0 && v < EPILOGUE_VIEWS; v++)
            prefetches[v] = prefetch_for(views[v], block, tiles * panels);
        accumulator panel = c;
        for (int j = 0; j < panels; j++, now.b += b_stride, panel.values += c.panel_stride) {
            const slice ahead = j + 1 < panels ? (slice){.b = now.b + b_stride, now.steps} : after;
            multiply_panel(ukernel, now, ahead, block.rows, panel, prefetches, overlap);
            now.b_scales = ADVANCED(now.b_scales, ukernel->columns);
        }
        now = next;
    }
}

static void add_sums_of_b(const cb_kernels *kernels, const cb_panels *b, cb_block block,
                          float *b_sums) {
    const int end = block.column + block.columns;
    for (int column = block.column; column < end; column += b->width) {
        float panel_sums[CB_MICRO_TILE_MOST];
        kernels->sum_panel(b->words + column / b->width * b->stride, b->type, b->width, b->steps,
                           panel_sums);
        for (int j = 0; j < CB_MIN(b->width, end - column); j++)
            b_sums[column + j] += panel_sums[j];
    }
}

// Non-temporal stores do not first read what they replace.
static void stream_as_bf16(const cb_kernels *kernels, void *to, const float *from, int count) {
    _Alignas(64) cb_word narrowed[CB_MICRO_TILE_MOST * CB_MICRO_TILE_MOST / 2];
    cb_copy_to_words(kernels, narrowed, 0, CB_BF16, cb_view_of_floats(from, 0), 1, count);
    kernels->stream(to, narrowed, count / 2);
}

// An fp32 result is accumulated in place, and a bf16 one in `scratch`.
static void sum_into_panels(const cb_kernels *kernels, const cb_micro_kernel *ukernel,
                            const cb_gemm *p, size_t item, float *scratch) {
    const cb_block block = block_of(p, item);
    const cb_panel_result *result = &p->panels;
    const int width = ukernel->columns;
    const cb_view to = cb_view_at(result->values, block.column / width, (size_t)block.row * width);
    const bool narrows = to.type == CB_BF16;
    const accumulator c = {narrows ? scratch : to.data, width,
                           narrows ? (size_t)p->block_rows * width : to.stride, result->add};
    multiply_block(ukernel, p, item, c, NULL);
    const int band = cb_band_rows(ukernel), bands = cb_bands_of(ukernel, p->terms->a.breadth);
    double *squares = result->squares + block.column / width * bands + block.row / band;
    for (int j = 0; j * width < block.columns; j++) {
        for (int i = 0; i < block.rows; i += band) {
            const float *sums = c.values + j * c.panel_stride + i * width;
            const int count = CB_MIN(band, block.rows - i) * width;
            squares[j * bands + i / band] = kernels->sum_squares(sums, count);
            if (narrows)
                stream_as_bf16(kernels, cb_view_at(to, j, (size_t)i * width).data, sums, count);
        }
    }
    if (narrows)
        kernels->stream_fence();
    if (block.row == 0 && result->b_sums)
        add_sums_of_b(kernels, &p->terms->b, block, result->b_sums);
}

void cb_gemm_run(const cb_kernels *kernels, const cb_micro_kernel *ukernel, const cb_gemm *p,
                 size_t item, float *scratch, cb_overlap *overlap) {
    if (p->panels.values.data) {
        sum_into_panels(kernels, ukernel, p, item, scratch);
        return;
    }
    const size_t stride = p->block_columns + CB_BLOCK_GAP;
    multiply_block(ukernel, p, item, (accumulator){scratch, stride, ukernel->columns, false},
                   overlap);
    const cb_block block = block_of(p, item);
    for (float *row = scratch; p->is_rotated && row < scratch + block.rows * stride; row += stride)
        kernels->measure_row(row, cb_view_of_floats(row, 0), NULL, block.columns, true);
    cb_epilogue epilogue = p->epilogue;
    epilogue.input = cb_view_of_floats(scratch, stride);
    kernels->epilogue(&epilogue, block);
}
