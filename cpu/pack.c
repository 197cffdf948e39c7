#include "cpu/pack.h"

#include "core/base/arithmetic.h"

// The part of the depth that one task packs. Both are even, so that no pair is split.
enum { DEPTH_OF_ROWS = 1024, DEPTH_OF_COLUMNS = 32 };

cb_panels cb_panels_at(cb_word *words, cb_type type, int width, int breadth, int depth) {
    const size_t stride = CB_ROUND_UP((size_t)cb_steps_of(type, depth) * width, 16);
    return (cb_panels){words, stride, type, width, breadth, depth};
}

size_t cb_panels_size(cb_panels panels) {
    return CB_CEIL_DIV(panels.breadth, panels.width) * panels.stride + CB_PANEL_SLACK;
}

void cb_pack_rows(const cb_kernels *kernels, cb_word *panel, cb_type type, int width, cb_view from,
                  int rows, int depth) {
    const int group = type == CB_BF16 ? 2 : 1;
    if (rows < width)
        memset(panel, 0, (size_t)cb_steps_of(type, depth) * width * sizeof *panel);
    // Rows that already are whole words only need transposing.
    if (from.type == type && depth % group == 0 && from.stride % group == 0) {
        kernels->transpose(panel, width, from.data, from.stride / group, rows, depth / group);
        return;
    }
    enum { STEPS = 64 };
    _Alignas(64) cb_word converted[CB_TILE_MOST][STEPS];
    const cb_view to = {converted, (size_t)STEPS * group, type};
    for (int k = 0; k < depth; k += STEPS * group, panel += STEPS * width) {
        const int count = CB_MIN(STEPS * group, depth - k), steps = cb_steps_of(type, count);
        for (int i = 0; i < rows; i++)
            converted[i][steps - 1] = 0;
        kernels->map(&(cb_map){.input = cb_view_at(from, 0, k), .output = to},
                     (cb_block){.rows = rows, .columns = count});
        kernels->transpose(panel, width, converted[0], STEPS, rows, steps);
    }
}

// The breadth and depth that one task packs.
static cb_block task_shape(const cb_packing *packing) {
    const int width = packing->panels.width;
    if (packing->depth_first)
        return (cb_block){.rows = CB_STRIP_MOST / width * width, .columns = DEPTH_OF_COLUMNS};
    return (cb_block){.rows = width, .columns = DEPTH_OF_ROWS};
}

size_t cb_packing_tasks(const cb_packing *packing) {
    const cb_block shape = task_shape(packing);
    return (size_t)CB_CEIL_DIV(packing->panels.breadth, shape.rows) *
           CB_CEIL_DIV(packing->panels.depth, shape.columns);
}

void cb_packing_run(const cb_kernels *kernels, const cb_packing *packing, size_t task) {
    const cb_panels *p = &packing->panels;
    const cb_block shape = task_shape(packing);
    const int depth_parts = CB_CEIL_DIV(p->depth, shape.columns);
    const int line = (int)(task / depth_parts) * shape.rows;
    const int k = (int)(task % depth_parts) * shape.columns;
    const int lines = CB_MIN(shape.rows, p->breadth - line);
    const int depth = CB_MIN(shape.columns, p->depth - k);
    cb_word *to = p->words + line / p->width * p->stride + cb_steps_of(p->type, k) * p->width;
    if (packing->depth_first)
        kernels->pack_columns(to, p->stride, p->type, p->width, cb_view_at(packing->from, k, line),
                              depth, lines);
    else
        cb_pack_rows(kernels, to, p->type, p->width, cb_view_at(packing->from, line, k), lines,
                     depth);
}
