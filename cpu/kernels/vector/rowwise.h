// The vector kernels that walk along rows: the epilogue, LayerNorm, sums, softmax, loss and Adam.
#ifndef CB_CPU_VECTOR_ROWWISE_H
#define CB_CPU_VECTOR_ROWWISE_H

#include "cpu/kernels/vector/functions.h"

// The epilogue on `vectors` of one row from column j on, each of `count` lanes. Taking several at
// once overlaps their dependency chains, and tests each option once. `row` starts at the block.
INLINE void epilogue_span(const cb_epilogue *row, cb_activation activation, int first_column, int j,
                          int vectors, int count) {
    floats x[TILE_VECTORS], derivative[TILE_VECTORS];
    EACH_VECTOR x[v] = view_load(row->input, j + v * LANES, count);
    if (row->bias) {
        EACH_VECTOR x[v] += load(row->bias + first_column + j + v * LANES, count);
    }
    EACH_VECTOR x[v] = activate(activation, x[v], &derivative[v]);
    if (row->derivative.data) {
        EACH_VECTOR view_store(row->derivative, j + v * LANES, derivative[v], count);
    }
    if (row->factor.data) {
        EACH_VECTOR x[v] *= view_load(row->factor, j + v * LANES, count);
    }
    if (row->dropout.threshold > 0) {
        EACH_VECTOR x[v] *= mask(row->dropout, first_column + j + v * LANES);
    }
    if (row->addend.data) {
        EACH_VECTOR x[v] += view_load(row->addend, j + v * LANES, count);
    }
    EACH_VECTOR view_store(row->output, j + v * LANES, x[v], count);
}

INLINE void epilogue_with(const cb_epilogue *e, cb_block block, cb_activation activation,
                          int vectors) {
    for (int i = block.row; i < block.row + block.rows; i++) {
        cb_epilogue row = {.input = cb_view_at(e->input, i - block.row, 0),
                           .bias = e->bias,
                           .derivative = cb_view_at(e->derivative, i, block.column),
                           .factor = cb_view_at(e->factor, i, block.column),
                           .dropout = e->dropout,
                           .addend = cb_view_at(e->addend, i, block.column),
                           .output = cb_view_at(e->output, i, block.column)};
        if (row.dropout.threshold > 0)
            row.dropout =
                cb_dropout_of_token(row.dropout, e->tokens->batch_row[i], e->tokens->position[i]);
        int j = 0;
        for (; j + vectors * LANES <= block.columns; j += vectors * LANES)
            epilogue_span(&row, activation, block.column, j, vectors, LANES);
        for (; j < block.columns; j += LANES)
            epilogue_span(&row, activation, block.column, j, 1, block.columns - j);
    }
}

INLINE void copy_as(const cb_epilogue *e, cb_block block, cb_type from_type, cb_type to_type) {
    cb_view from = e->input, to = cb_view_at(e->output, block.row, block.column);
    from.type = from_type, to.type = to_type;
    const int whole = block.columns / LANES * LANES, rest = block.columns - whole;
    for (int i = 0; i < block.rows; i++, from = cb_view_at(from, 1, 0), to = cb_view_at(to, 1, 0)) {
        for (int j = 0; j < whole; j += LANES)
            view_store(to, j, view_load(from, j, LANES), LANES);
        if (rest > 0)
            view_store(to, whole, view_load(from, whole, rest), rest);
    }
}

// The common cases get loops of their own.
static void epilogue(const cb_epilogue *e, cb_block block) {
    const bool is_copy = e->activation == CB_IDENTITY && !e->bias && !e->derivative.data &&
                         !e->factor.data && e->dropout.threshold == 0 && !e->addend.data;
    if (is_copy && e->input.type == CB_BF16)
        copy_as(e, block, CB_BF16, e->output.type);
    else if (is_copy && e->output.type == CB_BF16)
        copy_as(e, block, CB_F32, CB_BF16);
    else if (is_copy)
        copy_as(e, block, CB_F32, CB_F32);
    else if (e->activation == CB_IDENTITY)
        epilogue_with(e, block, CB_IDENTITY, TILE_VECTORS);
    else if (e->activation == CB_GELU)
        epilogue_with(e, block, CB_GELU, TILE_VECTORS);
    else
        epilogue_with(e, block, e->activation, 1);
}

static float normalize(const float *input, int width, const float *weight, const float *bias,
                       float epsilon, cb_view normalized, cb_view output) {
    floats sums = {0}, squares = {0};
    for (int j = 0; j < width; j += LANES)
        sums += load(input + j, width - j);
    const float mean = sum_lanes(sums) / (float)width;
    for (int j = 0; j < width; j += LANES) {
        const floats x = zero_unless(first_lanes(width - j), load(input + j, width - j) - mean);
        squares = multiply_add(x, x, squares);
    }
    const float rstd = 1 / sqrtf(sum_lanes(squares) / (float)width + epsilon);
    for (int j = 0; j < width; j += LANES) {
        const int left = width - j;
        const floats x = (load(input + j, left) - mean) * rstd;
        if (normalized.data)
            view_store(normalized, j, x, left);
        view_store(output, j, multiply_add(x, load(weight + j, left), load(bias + j, left)), left);
    }
    return rstd;
}

static void normalize_backward(cb_view d_output, cb_view normalized, int width, const float *weight,
                               float rstd, float *d_input) {
    floats sums = {0}, dots = {0};
    for (int j = 0; j < width; j += LANES) {
        const int left = width - j;
        const floats d = view_load(d_output, j, left) * load(weight + j, left);
        sums += d;
        dots = multiply_add(d, view_load(normalized, j, left), dots);
        store(d_input + j, d, left);
    }
    const floats mean = splat(sum_lanes(sums) / (float)width);
    const floats dot = splat(sum_lanes(dots) / (float)width);
    for (int j = 0; j < width; j += LANES) {
        const int left = width - j;
        const floats correction = multiply_add(dot, view_load(normalized, j, left), mean);
        store(d_input + j, (load(d_input + j, left) - correction) * rstd, left);
    }
}

INLINE void sum_span(cb_view values, cb_view factor, int rows, float *sums, int vectors,
                     int count) {
    enum { AHEAD = 16 }; // rows, which lie too far apart for the hardware prefetcher
    floats total[TILE_VECTORS], x[TILE_VECTORS];
    EACH_VECTOR total[v] = load(sums + v * LANES, count);
    for (int i = 0; i < rows; i++) {
        if (i + AHEAD < rows) {
            cb_view_prefetch(cb_view_at(values, i + AHEAD, 0), 1, vectors * LANES);
            cb_view_prefetch(cb_view_at(factor, i + AHEAD, 0), factor.data ? 1 : 0,
                             vectors * LANES);
        }
        EACH_VECTOR x[v] = view_load(cb_view_at(values, i, 0), v * LANES, count);
        if (factor.data) {
            EACH_VECTOR x[v] *= view_load(cb_view_at(factor, i, 0), v * LANES, count);
        }
        EACH_VECTOR total[v] += x[v];
    }
    EACH_VECTOR store(sums + v * LANES, total[v], count);
}

static void sum_columns(cb_view values, cb_view factor, int rows, int columns, float *sums) {
    int j = 0;
    for (; j + SPAN <= columns; j += SPAN)
        sum_span(cb_view_at(values, 0, j), cb_view_at(factor, 0, j), rows, sums + j, TILE_VECTORS,
                 LANES);
    for (; j < columns; j += LANES)
        sum_span(cb_view_at(values, 0, j), cb_view_at(factor, 0, j), rows, sums + j, 1,
                 columns - j);
}

static double sum_squares(const float *values, size_t count) {
    enum { CHAINS = 4, ROUND = CHAINS * LANES }; // independent sums hide the latency of adding
    floats sums[CHAINS] = {{0}};
    for (; count >= ROUND; count -= ROUND, values += ROUND) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
            const floats x = load(values + chain * LANES, LANES);
            sums[chain] = multiply_add(x, x, sums[chain]);
        }
    }
    floats total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (int j = 0; j < (int)count; j += LANES) {
        const floats x = load(values + j, (int)count - j);
        total = multiply_add(x, x, total);
    }
    return sum_lanes(total);
}

static float softmax(float *scores, int count, float scale, cb_dropout dropout, uint32_t element) {
    floats largest_yet = splat(-INFINITY), sums = {0};
    for (int j = 0; j < count; j += LANES) {
        const floats x = load(scores + j, LANES);
        largest_yet = choose(first_lanes(count - j) & (x > largest_yet), x, largest_yet);
    }
    const float largest = largest_lane(largest_yet) * scale;
    for (int j = 0; j < count; j += LANES) {
        const floats e = exponential(load(scores + j, LANES) * scale - largest);
        sums += zero_unless(first_lanes(count - j), e);
        store(scores + j, dropout.threshold > 0 ? e * mask(dropout, element + j) : e, LANES);
    }
    const float sum = sum_lanes(sums), share = 1 / sum;
    for (int j = 0; j < count; j += LANES)
        store(scores + j, load(scores + j, LANES) * share, LANES);
    return largest + logf(sum);
}

// With p the softmax and q what dropout leaves of it, the gradient is (q g - p sum(q g)) * scale.
static void softmax_backward(float *scores, float *gradient, int count, float scale,
                             float logsumexp, cb_dropout dropout, uint32_t element) {
    floats sums = {0};
    for (int j = 0; j < count; j += LANES) {
        const floats p = exponential(load(scores + j, LANES) * scale - logsumexp);
        const floats factor = dropout.threshold > 0 ? mask(dropout, element + j) : splat(1);
        const floats qg = p * factor * load(gradient + j, LANES);
        sums += zero_unless(first_lanes(count - j), qg);
        store(gradient + j, qg, LANES);
        // p is never negative, so its sign can carry the mask to the second pass.
        store(scores + j, choose(factor > 0.0f, p, -p), LANES);
    }
    const float expected = sum_lanes(sums), kept = dropout.threshold > 0 ? dropout.scale : 1;
    for (int j = 0; j < count; j += LANES) {
        const floats p = load(scores + j, LANES);
        store(gradient + j, (load(gradient + j, LANES) - magnitude(p) * expected) * scale, LANES);
        store(scores + j, zero_unless(~(p < 0.0f), p * kept), LANES);
    }
}

// The target's own term stays out of the lanes' sums, so that a sure answer's small loss and
// gradient are not lost to rounding.
static float cross_entropy(const float *logits, int count, int target, float weight,
                           float *d_logits, int *rank) {
    const float own = logits[target];
    floats largest_yet = splat(own), above = {0}, sums = {0};
    for (int j = 0; j < count; j += LANES) {
        const floats x =
            choose(first_lanes(count - j), load(logits + j, count - j), splat(-INFINITY));
        largest_yet = choose(x > largest_yet, x, largest_yet);
        above += zero_unless((x > own) | ((x == own) & first_lanes(target - j)), splat(1));
    }
    *rank = (int)sum_lanes(above);
    const float largest = largest_lane(largest_yet);
    for (int j = 0; j < count; j += LANES) {
        const floats e = exponential(load(logits + j, count - j) - largest);
        sums += zero_unless(first_lanes(count - j) & ((flags)lane_numbers() != target - j), e);
        if (d_logits)
            store(d_logits + j, e, count - j);
    }
    const double others = sum_lanes(sums), sum = others + exp((double)own - largest);
    for (int j = 0; d_logits && j < count; j += LANES)
        store(d_logits + j, load(d_logits + j, count - j) * (float)(weight / sum), count - j);
    if (d_logits)
        d_logits[target] = (float)(-others / sum) * weight;
    return (float)(log(sum) - ((double)own - largest));
}

// Further ahead than the hardware prefetcher, which leaves bandwidth unused.
INLINE void prefetch_state(cb_view state, int i) {
    enum { AHEAD = 768 };
    __builtin_prefetch(cb_view_at(state, 0, i + AHEAD).data, 0, 2);
}

// Elements [first, end), `count` at a time.
INLINE void adam_range(cb_adam_args r, float *w, cb_view g, cb_view m, float *v, int first, int end,
                       int count) {
    for (int i = first; i < end; i += count) {
        prefetch_state(m, i);
        prefetch_state(cb_view_of_floats(v, 0), i);
        if (g.data)
            prefetch_state(g, i);
        const floats gradient = g.data ? view_load(g, i, count) * r.clip : splat(0);
        const floats mean =
            multiply_add(splat(r.beta1), view_load(m, i, count), r.rest1 * gradient);
        const floats square =
            multiply_add(splat(r.beta2), load(v + i, count), r.rest2 * gradient * gradient);
        if (m.type == CB_BF16) // as cb_bf16_round_stochastically()
            store_bf16((uint16_t *)m.data + i, ((words)mean + ((words)square & 0xffff)) >> 16,
                       count);
        else
            store((float *)m.data + i, mean, count);
        store(v + i, square, count);
        const floats change =
            r.step * mean / multiply_add(square_root(square), splat(r.unbias), splat(r.epsilon));
        store(w + i, load(w + i, count) * r.keep - change, count);
    }
}

// The usual cases have loops of their own, with no branch and the arguments in registers.
static void adam(const cb_adam_args *args, float *w, cb_view g, cb_view m, float *v, int count) {
    if (!m.data) {
        for (int i = 0; i < count; i += LANES)
            store(w + i, load(w + i, count - i) * args->keep, count - i);
        return;
    }
    const int whole = count / LANES * LANES;
    if (g.data && g.type == CB_F32 && m.type == CB_F32)
        adam_range(*args, w, (cb_view){g.data, 0, CB_F32}, (cb_view){m.data, 0, CB_F32}, v, 0,
                   whole, LANES);
    else if (g.data && g.type == CB_BF16 && m.type == CB_BF16)
        adam_range(*args, w, (cb_view){g.data, 0, CB_BF16}, (cb_view){m.data, 0, CB_BF16}, v, 0,
                   whole, LANES);
    else
        adam_range(*args, w, g, m, v, 0, whole, LANES);
    if (whole < count)
        adam_range(*args, w, g, m, v, whole, count, count - whole);
}

#endif
