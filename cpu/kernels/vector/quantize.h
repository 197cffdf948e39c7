// The vector kernels that rotate, measure and round a GEMM's operands to int8.
#ifndef CB_CPU_VECTOR_QUANTIZE_H
#define CB_CPU_VECTOR_QUANTIZE_H

#include "cpu/kernels/vector/lanes.h"

// The bits of magnitudes are ordered as their values are, with NaN above infinity.
INLINE flags larger_magnitude(flags largest, floats x) {
    return larger(largest, (flags)x & 0x7fffffff);
}

// One stage of the Walsh-Hadamard transform, over `count` vectors that lie `stride` apart.
INLINE void butterflies(floats *x, int count, int stride, int distance) {
    UNROLLED for (int i = 0; i < 8; i++) {
        if (i < count && !(i & distance)) {
            const floats first = x[i * stride], second = x[(i + distance) * stride];
            x[i * stride] = first + second;
            x[(i + distance) * stride] = first - second;
        }
    }
}

// The same between the lanes of a vector. Multiplying by a sign is exact.
INLINE floats butterflies_within(floats x, int distance) {
    const floats signs = choose((lane_numbers() & distance) == 0, splat(1), splat(-1));
    return multiply_add(x, signs, exchange(x, distance));
}

INLINE floats load_times(cb_view from, const float *factors, int k, int count) {
    const floats x = view_load(from, k, count);
    return factors ? x * load(factors + k, count) : x;
}

static float measure_row(float *to, cb_view from, const float *factors, int depth, bool rotates) {
    enum { VECTORS = CB_HADAMARD / LANES };
    flags largest = {0};
    int k = 0;
    for (; rotates && k + CB_HADAMARD <= depth; k += CB_HADAMARD) {
        floats x[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            x[v] = load_times(from, factors, k + v * LANES, LANES) * CB_HADAMARD_SCALE;
        }
        UNROLLED for (int stage = 1; stage <= 3; stage++) {
            if (VECTORS >> stage)
                butterflies(x, VECTORS, 1, VECTORS >> stage);
        }
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            UNROLLED for (int stage = 1; stage <= 4; stage++) {
                if (LANES >> stage)
                    x[v] = butterflies_within(x[v], LANES >> stage);
            }
            largest = larger_magnitude(largest, x[v]);
            store(to + k + v * LANES, x[v], LANES);
        }
    }
    for (; k < CB_ROUND_UP(depth, CB_PAD); k += LANES) {
        const floats x = k < depth ? load_times(from, factors, k, depth - k) : splat(0);
        largest = larger_magnitude(largest, x);
        store(to + k, x, LANES);
    }
    UNROLLED for (int stage = 1; stage <= 4; stage++) {
        if (LANES >> stage)
            largest = larger(largest, (flags)exchange((floats)largest, LANES >> stage));
    }
    return ((floats)largest)[0];
}

// The lowest byte of each lane is the result, and its difference from `rounder` the integer.
INLINE words round_scaled(floats x, floats inverse, floats rounder) {
    return (words)multiply_add(x, inverse, rounder);
}

static int32_t quantize_row(cb_word *to, const float *from, int count, float inverse,
                            int zero_point) {
    const floats rounder = splat(CB_ROUNDER + (float)zero_point);
    words sums = {0};
    for (int k = 0; k < count; k += LANES) {
        const words q = round_scaled(load(from + k, LANES), splat(inverse), rounder);
        store_bytes((uint8_t *)to + k, q);
        sums += q - (words)rounder;
    }
    uint32_t sum = 0;
    UNROLLED for (int i = 0; i < LANES; i++) sum += sums[i];
    return (int32_t)sum;
}

// What becomes of a vector of columns, a step at a time: it is measured, or else rounded.
typedef struct {
    flags largest;
    cb_word *to;
    int width;
    floats inverse, rounder;
    words sums;
} column_sink;

INLINE void take_step(column_sink *s, const floats x[4], bool measures) {
    words word = {0};
    UNROLLED for (int i = 0; i < 4; i++) {
        if (measures) {
            s->largest = larger_magnitude(s->largest, x[i]);
        } else {
            const words q = round_scaled(x[i], s->inverse, s->rounder);
            word |= (q & 0xff) << 8 * i;
            s->sums += q - (words)s->rounder;
        }
    }
    if (!measures) {
        store(s->to, (floats)word, LANES);
        s->to += s->width;
    }
}

// CB_HADAMARD rows of a whole vector. Three stages run on eight rows at a time, which the registers
// hold, and the last two on the rows of each step.
INLINE void take_rotated(column_sink *s, cb_view from, bool measures) {
    floats x[CB_HADAMARD];
    UNROLLED for (int first = 0; first < 4; first++) {
        UNROLLED for (int i = first; i < CB_HADAMARD; i += 4) {
            x[i] = view_load(cb_view_at(from, i, 0), 0, LANES) * CB_HADAMARD_SCALE;
        }
        butterflies(x + first, 8, 4, 4);
        butterflies(x + first, 8, 4, 2);
        butterflies(x + first, 8, 4, 1);
    }
    UNROLLED for (int i = 0; i < CB_HADAMARD; i += 4) {
        butterflies(x + i, 4, 1, 2);
        butterflies(x + i, 4, 1, 1);
        take_step(s, x + i, measures);
    }
}

// A whole vector of `rows` rows, a multiple of 4 up to CB_HADAMARD.
INLINE void take_block(column_sink *s, cb_view from, int rows, bool rotates, bool measures) {
    if (rotates) {
        take_rotated(s, from, measures);
        return;
    }
    for (int k = 0; k < rows; k += 4) {
        floats x[4];
        UNROLLED for (int i = 0; i < 4; i++) {
            __builtin_prefetch(cb_view_at(from, rows + k + i, 0).data, 0, 2);
            x[i] = view_load(cb_view_at(from, k + i, 0), 0, LANES);
        }
        take_step(s, x, measures);
    }
}

// Copies a block at the matrix's edge, with zeros around it.
static __attribute__((noinline)) cb_view padded_block(floats padded[CB_HADAMARD], cb_view from,
                                                      int rows, int columns) {
    for (int i = 0; i < CB_ROUND_UP(rows, 4); i++)
        padded[i] = i < rows ? view_load(cb_view_at(from, i, 0), 0, columns) : splat(0);
    return cb_view_of_floats((const float *)padded, LANES);
}

// The rows that are taken together: few unless they are rotated, for rows that lie far apart share
// a set of L1.
INLINE int block_rows(const cb_strip *c) {
    return c->rotates ? CB_HADAMARD : 8;
}

INLINE void take_columns(column_sink *s, const cb_strip *c, int k, int j, bool measures) {
    const int rows = CB_MIN(block_rows(c), c->depth - k), whole = CB_ROUND_UP(rows, 4);
    const bool rotates = rows == CB_HADAMARD;
    floats padded[CB_HADAMARD];
    cb_view from = cb_view_at(c->from, k, j);
    if (rows < whole || c->columns - j < LANES)
        from = padded_block(padded, from, rows, c->columns - j);
    if (from.type == CB_BF16)
        take_block(s, (cb_view){from.data, from.stride, CB_BF16}, whole, rotates, measures);
    else
        take_block(s, (cb_view){from.data, from.stride, CB_F32}, whole, rotates, measures);
}

static void measure_columns(const cb_strip *columns, float *largest) {
    const cb_strip c = *columns;
    for (int k = 0; k < c.depth; k += block_rows(&c)) {
        for (int j = 0; j < c.columns; j += LANES) {
            column_sink s = {.largest = (flags)load(largest + j, LANES)};
            take_columns(&s, &c, k, j, true);
            store(largest + j, (floats)s.largest, LANES);
        }
    }
}

// The width is that of this instruction set's micro-kernel or a later one's, so whole vectors.
static void quantize_columns(const cb_strip *columns, const float *inverses, int zero_point,
                             cb_word *panels, size_t panel_stride, int width, int32_t *sums) {
    const cb_strip c = *columns;
    for (int k = 0; k < c.depth; k += block_rows(&c)) {
        cb_word *panel = panels + k / 4 * width;
        for (int first = 0; first < c.columns; first += width, panel += panel_stride) {
            for (int j = first; j < CB_MIN(first + width, c.columns); j += LANES) {
                column_sink s = {.to = panel + (j - first),
                                 .width = width,
                                 .inverse = load(inverses + j, LANES),
                                 .rounder = splat(CB_ROUNDER + (float)zero_point),
                                 .sums = (words)load(sums + j, LANES)};
                take_columns(&s, &c, k, j, false);
                store(sums + j, (floats)s.sums, LANES);
            }
        }
    }
}

// Four words are a 4 x 4 block of bytes, which is transposed in place and moved as one.
static void transpose_bytes(cb_word *to, const cb_word *from, int steps, int width) {
    for (int step = 0; step < steps; step++) {
        for (int j = 0; j < width; j += LANES) {
            const words x = transpose_quads((words)load(from + step * width + j, LANES));
            UNROLLED for (int i = 0; i < LANES; i += 4) {
                memcpy(to + (j + i) / 4 * width + 4 * step, (const cb_word *)&x + i,
                       4 * sizeof *to);
            }
        }
    }
}

#endif
