#include "cpu/gemm/quantize.h"

#include "core/base/arithmetic.h"

// A work item has this many rows, or a strip of this many columns.
enum { ITEM_ROWS = 8, STRIP = CB_MICRO_TILE_MOST };

// Sets the scale for a largest magnitude, and returns its inverse. The floor keeps that finite, and
// lets NaN through.
static float choose_scale(float largest, int limit, float *scale) {
    const float range = largest < 1e-30f ? 1e-30f : largest;
    *scale = range / (float)limit;
    return (float)limit / range;
}

size_t cb_quantizing_scratch(int depth) {
    const size_t padded = CB_ROUND_UP(depth, CB_PAD);
    return padded + padded / 4;
}

// Writes whole multiples of CB_PAD bytes.
static void quantize_line(const cb_kernels *kernels, const cb_packing *packing, int line,
                          cb_view from, cb_word *to, float *scratch) {
    const cb_panels *p = &packing->panels;
    const float largest =
        kernels->measure_row(scratch, from, packing->factors, p->depth, packing->rotates);
    const float inverse = choose_scale(largest, p->limit, &p->scales[line]);
    p->sums[line] =
        kernels->quantize_row(to, scratch, CB_ROUND_UP(p->depth, CB_PAD), inverse, p->zero_point);
}

static cb_word *row_of(const cb_panels *a, int row) {
    return a->words + row * (a->stride / a->width);
}

static void pad_rows(const cb_panels *a, int first, int count) {
    const int steps = cb_steps_of(CB_I8, a->depth);
    for (int row = first; steps % CB_RUN != 0 && row < first + count; row++)
        memset(row_of(a, row) + steps, 0, (CB_RUN - steps % CB_RUN) * sizeof(cb_word));
}

// Fills `count` scales and inverses; a panel's padding gets zeros.
static void choose_column_scales(const cb_kernels *kernels, const cb_strip *c, int limit, int count,
                                 float *scales, float inverses[STRIP]) {
    float largest[STRIP] = {0};
    kernels->measure_columns(c, largest);
    for (int j = 0; j < count; j++)
        inverses[j] =
            j < c->columns ? choose_scale(largest[j], limit, &scales[j]) : (scales[j] = 0);
}

// Into side b, from column `first` on.
static void quantize_columns(const cb_kernels *kernels, const cb_panels *b, int first,
                             const cb_strip *c) {
    float inverses[STRIP];
    int32_t sums[STRIP] = {0};
    choose_column_scales(kernels, c, b->limit, CB_ROUND_UP(c->columns, b->width), b->scales + first,
                         inverses);
    kernels->quantize_columns(c, inverses, b->zero_point, b->words + first / b->width * b->stride,
                              b->stride, b->width, sums);
}

// Into side a, from row `first` on: a run of steps at a time, which is transposed in L1.
static void quantize_columns_into_rows(const cb_kernels *kernels, const cb_panels *a, int first,
                                       const cb_strip *c) {
    float inverses[STRIP];
    choose_column_scales(kernels, c, a->limit, STRIP, a->scales + first, inverses);
    memset(a->sums + first, 0, STRIP * sizeof *a->sums);
    for (int k = 0; k < c->depth; k += 4 * CB_RUN) {
        _Alignas(64) cb_word run[CB_RUN * STRIP];
        const cb_strip part = {cb_view_at(c->from, k, 0), CB_MIN(4 * CB_RUN, c->depth - k),
                               c->columns, c->rotates};
        kernels->quantize_columns(&part, inverses, 0, run, 0, STRIP, a->sums + first);
        kernels->transpose(row_of(a, first) + k / 4, a->stride / a->width, run, STRIP,
                           cb_steps_of(CB_I8, part.depth), c->columns);
    }
}

size_t cb_quantizing_items(const cb_packing *packing) {
    return CB_CEIL_DIV(packing->panels.breadth, packing->depth_first ? STRIP : ITEM_ROWS);
}

void cb_quantizing_run(const cb_kernels *kernels, const cb_packing *packing, size_t item,
                       float *scratch) {
    const cb_panels *p = &packing->panels;
    const int most = packing->depth_first ? STRIP : ITEM_ROWS;
    const int first = (int)item * most, count = CB_MIN(most, p->breadth - first);
    if (packing->depth_first) {
        const cb_strip c = {cb_view_at(packing->from, 0, first), p->depth, count, packing->rotates};
        (p->is_row_major ? quantize_columns_into_rows : quantize_columns)(kernels, p, first, &c);
        if (packing->column_sums)
            kernels->sum_columns(c.from, (cb_view){0}, c.depth, count,
                                 packing->column_sums + first);
    } else {
        for (int row = first; row < first + count; row++)
            quantize_line(kernels, packing, row, cb_view_at(packing->from, row, 0), row_of(p, row),
                          scratch);
    }
    if (p->is_row_major)
        pad_rows(p, first, count);
}

void cb_quantize_forward(const cb_kernels *kernels, const cb_panels *forward, int panel,
                         const float *masters) {
    const int width = forward->width;
    const cb_strip c = {cb_view_of_floats(masters, width), forward->depth, width, true};
    quantize_columns(kernels, forward, panel * width, &c);
}

// A square of inputs and outputs at a time, written as cb_square_close() does.
void cb_transpose_quantized(const cb_kernels *kernels, const cb_panels *backward,
                            const cb_panels *forward, int panel) {
    const int width = forward->width, side = width / 4, steps = cb_steps_of(CB_I8, forward->depth);
    const cb_word *from = forward->words + panel * forward->stride;
    cb_word *to = backward->words + panel * side * width;
    _Alignas(64) cb_word square[STRIP * STRIP / 4] = {0};
    for (int step = 0; step < steps; step += side, to += backward->stride) {
        kernels->transpose_bytes(square, from + step * width, CB_MIN(side, steps - step), width);
        kernels->stream(to, square, side * width);
    }
}

void cb_quantize_forward_row(const cb_kernels *kernels, const cb_panels *forward, int output,
                             const float *weights, float *scratch) {
    const int width = forward->width;
    cb_word *line = (cb_word *)scratch + CB_ROUND_UP(forward->depth, CB_PAD);
    quantize_line(kernels, &(cb_packing){*forward, .rotates = true}, output,
                  cb_view_of_floats(weights, 0), line, scratch);
    cb_word *column = forward->words + output / width * forward->stride + output % width;
    for (int step = 0; step < cb_steps_of(CB_I8, forward->depth); step++)
        column[step * width] = line[step];
}
