#include "cpu/gemm/pack.h"

#include "core/base/arithmetic.h"
#include "cpu/gemm/quantize.h"

// The depth that one work item packs. Both are whole runs.
enum { DEPTH_OF_ROWS = 1024, DEPTH_OF_COLUMNS = 2 * CB_RUN };

static size_t panel_words(const cb_panels *p) {
    return CB_CEIL_DIV(p->breadth, p->width) * p->stride + CB_PANEL_SLACK;
}

// Of an int8 operand's scales, and of its sums.
static size_t line_words(const cb_panels *p) {
    return p->type == CB_I8 ? CB_ROUND_UP(p->breadth, CB_MICRO_TILE_MOST) : 0;
}

cb_panels cb_panels_at(cb_word *words, const cb_micro_kernel *ukernel, cb_side side, int breadth,
                       int depth) {
    const bool is_a = side == CB_SIDE_A;
    const int width = is_a ? ukernel->rows : ukernel->columns;
    const int unit = ukernel->takes_runs ? CB_RUN : 1;
    const int steps = CB_ROUND_UP(cb_steps_of(ukernel->type, depth), unit);
    cb_panels p = {.words = words,
                   .stride = CB_ROUND_UP((size_t)steps * width, 16),
                   .type = ukernel->type,
                   .width = width,
                   .steps = steps,
                   .breadth = breadth,
                   .depth = depth,
                   .is_row_major = is_a && ukernel->type == CB_I8,
                   .has_transposed_runs = is_a && ukernel->type != CB_I8 && ukernel->takes_runs,
                   .limit = is_a ? CB_INT8_LIMIT : ukernel->b_limit,
                   .zero_point = is_a ? 0 : ukernel->zero_point};
    if (p.is_row_major) // an odd number of cache lines a row, so that rows use different sets
        p.stride = (size_t)(CB_ROUND_UP(steps, CB_RUN) | CB_RUN) * width;
    if (words && p.type == CB_I8) {
        p.scales = (float *)words + panel_words(&p);
        p.sums = (int32_t *)p.scales + line_words(&p);
    }
    return p;
}

cb_panels cb_panels_in_place(const cb_micro_kernel *ukernel, cb_view from, int rows, int depth) {
    cb_panels panels = cb_panels_at(from.data, ukernel, CB_SIDE_A, rows, depth);
    panels.stride = from.stride / cb_depth_of_step(from.type) * ukernel->rows;
    panels.is_row_major = true;
    return panels;
}

size_t cb_panels_size(cb_panels panels) {
    return panel_words(&panels) + 2 * line_words(&panels);
}

bool cb_is_in_words(cb_view from, cb_type type, int depth) {
    return from.type == type && (type == CB_F32 || (depth % 2 == 0 && from.stride % 2 == 0));
}

void cb_copy_to_words(const cb_kernels *kernels, cb_word *to, size_t stride, cb_type type,
                      cb_view from, int rows, int depth) {
    for (int i = 0; type == CB_BF16 && depth % 2 != 0 && i < rows; i++)
        to[i * stride + depth / 2] = 0;
    kernels->epilogue(
        &(cb_epilogue){.input = from, .output = {to, stride * cb_depth_of_step(type), type}},
        (cb_block){.rows = rows, .columns = depth});
}

void cb_pack_rows(const cb_kernels *kernels, cb_word *panel, cb_type type, int width, cb_view from,
                  int rows, int depth) {
    const int group = cb_depth_of_step(type);
    if (rows < width)
        memset(panel, 0, (size_t)cb_steps_of(type, depth) * width * sizeof *panel);
    if (cb_is_in_words(from, type, depth)) {
        kernels->transpose(panel, width, from.data, from.stride / group, rows, depth / group);
        return;
    }
    enum { SIDE = 64 };
    _Alignas(64) cb_word square[SIDE * SIDE];
    for (int i = 0; i < rows; i += SIDE) {
        for (int k = 0; k < depth; k += SIDE * group) {
            const int lines = CB_MIN(SIDE, rows - i), count = CB_MIN(SIDE * group, depth - k);
            cb_copy_to_words(kernels, square, SIDE, type, cb_view_at(from, i, k), lines, count);
            kernels->transpose(panel + k / group * width + i, width, square, SIDE, lines,
                               cb_steps_of(type, count));
        }
    }
}

// The breadth and depth that one work item packs.
static cb_block item_shape(const cb_packing *packing) {
    const int width = packing->panels.width;
    if (packing->depth_first)
        return (cb_block){.rows = CB_STRIP_MOST / width * width, .columns = DEPTH_OF_COLUMNS};
    return (cb_block){.rows = width, .columns = DEPTH_OF_ROWS};
}

size_t cb_packing_items(const cb_packing *packing) {
    if (packing->panels.type == CB_I8)
        return cb_quantizing_items(packing);
    const cb_block shape = item_shape(packing);
    return (size_t)CB_CEIL_DIV(packing->panels.breadth, shape.rows) *
           CB_CEIL_DIV(packing->panels.depth, shape.columns);
}

// A transposed run holds CB_RUN consecutive words of each row, so this only copies.
static void copy_runs(const cb_kernels *kernels, cb_word *panel, int width, cb_view from, int rows,
                      int depth) {
    enum { RUN_DEPTH = 2 * CB_RUN };
    for (int k = 0; k < depth; k += RUN_DEPTH, panel += CB_RUN * width) {
        const int count = CB_MIN(RUN_DEPTH, depth - k);
        if (rows < width || count < RUN_DEPTH)
            memset(panel, 0, sizeof *panel * CB_RUN * width);
        if (from.type == CB_BF16 && count == RUN_DEPTH)
            for (int i = 0; i < rows; i++)
                memcpy(panel + i * CB_RUN, (const uint16_t *)from.data + i * from.stride + k,
                       sizeof *panel * CB_RUN);
        else
            kernels->epilogue(&(cb_epilogue){.input = cb_view_at(from, 0, k),
                                             .output = {panel, RUN_DEPTH, CB_BF16}},
                              (cb_block){.rows = rows, .columns = count});
    }
}

// Pads a panel's slice of `steps` steps to `padded`, and transposes its run if the panel needs
// that.
static void finish_slice(const cb_kernels *kernels, const cb_panels *p, cb_word *slice, int steps,
                         int padded) {
    if (steps < padded)
        memset(slice + steps * p->width, 0, sizeof *slice * (padded - steps) * p->width);
    if (p->has_transposed_runs) {
        _Alignas(64) cb_word run[CB_RUN * CB_MICRO_TILE_MOST];
        memcpy(run, slice, sizeof *run * CB_RUN * p->width);
        kernels->transpose(slice, CB_RUN, run, p->width, CB_RUN, p->width);
    }
}

void cb_packing_run(const cb_kernels *kernels, const cb_packing *packing, size_t item,
                    float *scratch) {
    const cb_panels *p = &packing->panels;
    if (p->type == CB_I8) {
        cb_quantizing_run(kernels, packing, item, scratch);
        return;
    }
    const cb_block shape = item_shape(packing);
    const int slices = CB_CEIL_DIV(p->depth, shape.columns);
    const int line = (int)(item / slices) * shape.rows;
    const int k = (int)(item % slices) * shape.columns;
    const int lines = CB_MIN(shape.rows, p->breadth - line);
    const int depth = CB_MIN(shape.columns, p->depth - k), step = cb_steps_of(p->type, k);
    const int padded = CB_MIN(cb_steps_of(p->type, shape.columns), p->steps - step);
    cb_word *to = p->words + line / p->width * p->stride + step * p->width;
    const cb_view from = packing->depth_first ? cb_view_at(packing->from, k, line)
                                              : cb_view_at(packing->from, line, k);
    if (packing->depth_first) {
        kernels->pack_columns(to, p->stride, p->type, p->width, from, depth, lines);
    } else if (p->has_transposed_runs) {
        copy_runs(kernels, to, p->width, from, lines, depth);
        return;
    } else {
        cb_pack_rows(kernels, to, p->type, p->width, from, lines, depth);
    }
    for (int done = 0; done < lines; done += p->width, to += p->stride)
        finish_slice(kernels, p, to, cb_steps_of(p->type, depth), padded);
}
