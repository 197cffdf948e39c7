// The vector kernels that work on blocks: packing, and the halves of the weights.
#ifndef CB_CPU_VECTOR_BLOCKWISE_H
#define CB_CPU_VECTOR_BLOCKWISE_H

#include "cpu/kernels/vector/lanes.h"

enum { ROWS_AHEAD = 8 }; // to prefetch, as the hardware prefetcher misses them

// The words of one step from column j on, of which `count` exist. In bf16 they pair two rows.
INLINE words step_of(cb_type type, cb_view first, cb_view second, int j, int count) {
    const words x = (words)view_load(first, j, count);
    if (type != CB_BF16)
        return x;
    const words next = second.data ? (words)view_load(second, j, count) : (words){0};
    return first.type == CB_BF16 ? x >> 16 | next : narrow((floats)x) | narrow((floats)next) << 16;
}

INLINE void make_step(cb_word *line, int padded, cb_type type, cb_view first, cb_view second,
                      int columns) {
    int j = 0;
    for (; j + LANES <= columns; j += LANES) {
        __builtin_prefetch(cb_view_at(first, ROWS_AHEAD, j).data);
        if (type == CB_BF16)
            __builtin_prefetch(cb_view_at(first, ROWS_AHEAD + 1, j).data);
        store(line + j, (floats)step_of(type, first, second, j, LANES), LANES);
    }
    if (j < columns) {
        store(line + j, (floats)step_of(type, first, second, j, columns - j), LANES);
        j += LANES;
    }
    for (; j < padded; j++)
        line[j] = 0;
}

// Panels of whole vectors are written directly. Others are copied from a line that is made first.
INLINE void pack_columns_of(cb_word *panels, size_t panel_stride, cb_type type, int width,
                            cb_view from, int depth, int columns) {
    const int group = cb_depth_of_step(type), padded = CB_ROUND_UP(columns, width);
    const bool is_ready = type == CB_F32 && from.type == CB_F32 && columns == padded;
    _Alignas(64) cb_word made[CB_STRIP_MOST + CB_MICRO_TILE_MOST];
    for (int k = 0; k < depth; k += group, panels += width) {
        const cb_view row = cb_view_at(from, k, 0);
        const cb_view second = k + 1 < depth ? cb_view_at(from, k + 1, 0) : (cb_view){0};
        cb_word *panel = panels;
        if (width % LANES == 0) {
            for (int j = 0; j < padded; j += width, panel += panel_stride)
                make_step(panel, width, type, cb_view_at(row, 0, j), cb_view_at(second, 0, j),
                          CB_MIN(width, columns - j));
            continue;
        }
        if (!is_ready)
            make_step(made, padded, type, row, second, columns);
        const cb_word *line = is_ready ? row.data : made;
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

// Several accumulators, each over every fourth step, hide the latency of adding.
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

// The width is that of this instruction set's micro-kernel or a later one's, so whole vectors.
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

#endif
