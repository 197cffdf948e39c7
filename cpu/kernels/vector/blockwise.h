// The vector kernels that work on blocks: packing, and attention's small products.
#ifndef CB_CPU_VECTOR_BLOCKWISE_H
#define CB_CPU_VECTOR_BLOCKWISE_H

#include "cpu/kernels/vector/lanes.h"

// Makes one step's words, padded with zeros, from one row or two.
INLINE void make_step(cb_word *line, int padded, cb_type type, cb_view first, cb_view second,
                      int columns) {
    int j = 0;
    for (; j < columns; j += LANES) {
        words step = (words)view_load(first, j, columns - j);
        if (type == CB_BF16) {
            const words next = second.data ? (words)view_load(second, j, columns - j) : (words){0};
            step = first.type == CB_BF16 ? step >> 16 | next
                                         : narrow((floats)step) | narrow((floats)next) << 16;
        }
        store(line + j, (floats)step, LANES);
    }
    for (; j < padded; j++)
        line[j] = 0;
}

INLINE void pack_columns_of(cb_word *panels, size_t panel_stride, cb_type type, int width,
                            cb_view from, int depth, int columns) {
    const int group = type == CB_BF16 ? 2 : 1, padded = CB_ROUND_UP(columns, width);
    const bool is_ready = type == CB_F32 && from.type == CB_F32 && columns == padded;
    _Alignas(64) cb_word made[CB_STRIP_MOST + CB_TILE_MOST];
    for (int k = 0; k < depth; k += group, panels += width) {
        const cb_view row = cb_view_at(from, k, 0);
        if (!is_ready)
            make_step(made, padded, type, row,
                      k + 1 < depth ? cb_view_at(from, k + 1, 0) : (cb_view){0}, columns);
        const cb_word *line = is_ready ? row.data : made;
        cb_word *panel = panels;
        for (int j = 0; j < padded; j += width, panel += panel_stride)
            memcpy(panel, line + j, width * sizeof *line);
    }
}

// With the width known, each copy is a few moves.
static void pack_columns(cb_word *panels, size_t panel_stride, cb_type type, int width,
                         cb_view from, int depth, int columns) {
#define WIDTH(known)                                                                               \
    case known:                                                                                    \
        pack_columns_of(panels, panel_stride, type, known, from, depth, columns);                  \
        break
    switch (width) {
        WIDTH(6);
        WIDTH(8);
        WIDTH(12);
        WIDTH(16);
        WIDTH(32);
        WIDTH(64);
    default:
        pack_columns_of(panels, panel_stride, type, width, from, depth, columns);
    }
#undef WIDTH
}

// Several chains, each over every fourth step, hide the latency of adding.
static void sum_panel(const cb_word *panel, cb_type type, int width, int steps, float *sums) {
    enum { CHAINS = 4 };
    for (int j = 0; j < width; j += LANES) {
        floats chains[CHAINS] = {{0}};
        for (int step = 0; step < steps; step += CHAINS) {
            UNROLLED for (int i = 0; i < CHAINS; i++) {
                if (step + i >= steps)
                    continue;
                const words x = (words)load(panel + (step + i) * width + j, width - j);
                chains[i] +=
                    type == CB_BF16 ? (floats)(x << 16) + (floats)(x & 0xffff0000U) : (floats)x;
            }
        }
        store(sums + j, (chains[0] + chains[1]) + (chains[2] + chains[3]), width - j);
    }
}

// The width is that of this instruction set's tile or a later one's, so whole vectors.
static void split(const float *values, cb_word *uppers, cb_word *lowers, uint16_t *rounded,
                  int steps, int width) {
    for (int step = 0; step < steps; step++, values += 2 * width, rounded += 2 * width) {
        for (int j = 0; j < width; j += LANES, uppers += LANES, lowers += LANES) {
            const words first = (words)load(values + j, LANES);
            const words second = (words)load(values + width + j, LANES);
            const words first_upper = (first + 0x8000) >> 16;
            const words second_upper = (second + 0x8000) >> 16;
            store(uppers, (floats)(first_upper | second_upper << 16), LANES);
            store(lowers, (floats)((first & 0xffff) | second << 16), LANES);
            store_halves(rounded + j, first_upper);
            store_halves(rounded + width + j, second_upper);
        }
    }
}

static void join(float *values, const cb_word *uppers, const cb_word *lowers, int steps,
                 int width) {
    for (int step = 0; step < steps; step++, values += 2 * width) {
        for (int j = 0; j < width; j += LANES, uppers += LANES, lowers += LANES) {
            const words upper = (words)load(uppers, LANES), lower = (words)load(lowers, LANES);
            store(values + j, (floats)((upper << 16) + (words)((flags)(lower << 16) >> 16)), LANES);
            store(values + width + j, (floats)((upper & 0xffff0000U) + (words)((flags)lower >> 16)),
                  LANES);
        }
    }
}

static void stream(cb_word *to, const cb_word *from, size_t count) {
    size_t i = 0;
    if ((uintptr_t)to % sizeof(words) == 0)
        for (; i + LANES <= count; i += LANES)
            store_streaming(to + i, (words)load(from + i, LANES));
    if (i < count)
        memcpy(to + i, from + i, (count - i) * sizeof *to);
}

static void stream_fence(void) {
    fence_streaming();
}

// A short tile computes its last row again in the place of those that it lacks. The loops over
// vectors have a constant bound because clang unrolls them before it knows `vectors`, and would
// then keep the sums in memory.
INLINE void multiply_tile(float *c, cb_strided a, const float *b, int stride, int rows, int vectors,
                          int depth, bool add) {
    const float *a_rows[TILE_ROWS];
    floats sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        a_rows[i] = a.data + CB_MIN(i, rows - 1) * a.row_stride;
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] = splat(0);
    }
    for (size_t k = 0; k < depth * a.depth_stride; k += a.depth_stride, b += stride) {
        UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
            const floats x = splat(a_rows[i][k]);
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
                if (j < vectors)
                    sums[i][j] = multiply_add(x, load(b + j * LANES, LANES), sums[i][j]);
            }
        }
    }
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
            if (i < rows && j < vectors) {
                float *to = c + i * stride + j * LANES;
                store(to, add ? sums[i][j] + load(to, LANES) : sums[i][j], LANES);
            }
        }
    }
}

static void multiply_small(float *c, cb_strided a, const float *b, int rows, int columns, int depth,
                           bool add) {
    enum { WIDE = TILE_VECTORS * LANES };
    for (int i = 0; i < rows; i += TILE_ROWS) {
        const cb_strided part = {a.data + i * a.row_stride, a.row_stride, a.depth_stride};
        float *row = c + i * columns;
        int j = 0;
        for (; j + WIDE <= columns; j += WIDE)
            multiply_tile(row + j, part, b + j, columns, rows - i, TILE_VECTORS, depth, add);
        for (; j < columns; j += CB_PAD)
            multiply_tile(row + j, part, b + j, columns, rows - i, CB_PAD / LANES, depth, add);
    }
}

#endif
