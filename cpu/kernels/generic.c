// The kernels in plain C: their specification, and the fallback on any processor.
#include "cpu/kernels/kernels.h"

#include "core/base/arithmetic.h"

static float activate(cb_activation activation, float x, float *derivative) {
    switch (activation) {
    case CB_GELU: {
        const float cdf = 0.5f * erfcf(-x * (float)M_SQRT1_2);
        *derivative = cdf + x * expf(-0.5f * x * x) * (float)(0.5 * M_2_SQRTPI * M_SQRT1_2);
        return x * cdf;
    }
    case CB_GELU_TANH: {
        const float k = (float)(M_2_SQRTPI * M_SQRT1_2);
        const float t = tanhf(k * x * (1 + 0.044715f * x * x));
        *derivative = 0.5f * (1 + t) + 0.5f * x * (1 - t * t) * k * (1 + 3 * 0.044715f * x * x);
        return 0.5f * x * (1 + t);
    }
    case CB_RELU:
        *derivative = x > 0 ? 1 : 0;
        return x * *derivative;
    case CB_TANH: {
        const float t = tanhf(x);
        *derivative = 1 - t * t;
        return t;
    }
    case CB_IDENTITY:
        break;
    }
    *derivative = 1;
    return x;
}

static float mask(cb_dropout token, uint32_t element) {
    if (token.threshold == 0)
        return 1;
    return cb_dropout_keeps(token, element) ? token.scale : 0;
}

static void epilogue(const cb_epilogue *e, cb_block block) {
    for (int i = block.row; i < block.row + block.rows; i++) {
        cb_dropout token = e->dropout;
        if (token.threshold > 0)
            token = cb_dropout_of_token(token, e->tokens->batch_row[i], e->tokens->position[i]);
        for (int j = block.column; j < block.column + block.columns; j++) {
            float derivative, x = cb_view_get(e->input, i - block.row, j - block.column);
            x = activate(e->activation, e->bias ? x + e->bias[j] : x, &derivative);
            if (e->derivative.data)
                cb_view_set(e->derivative, i, j, derivative);
            if (e->factor.data)
                x *= cb_view_get(e->factor, i, j);
            x *= mask(token, j);
            if (e->addend.data)
                x += cb_view_get(e->addend, i, j);
            cb_view_set(e->output, i, j, x);
        }
    }
}

static float normalize(const float *input, int width, const float *weight, const float *bias,
                       float epsilon, cb_view normalized, cb_view output) {
    double sum = 0, squares = 0;
    for (int j = 0; j < width; j++)
        sum += input[j];
    const float mean = (float)(sum / width);
    for (int j = 0; j < width; j++)
        squares += (input[j] - mean) * (input[j] - mean);
    const float rstd = 1 / sqrtf((float)(squares / width) + epsilon);
    for (int j = 0; j < width; j++) {
        const float x = (input[j] - mean) * rstd;
        if (normalized.data)
            cb_view_set(normalized, 0, j, x);
        cb_view_set(output, 0, j, x * weight[j] + bias[j]);
    }
    return rstd;
}

static void normalize_backward(cb_view d_output, cb_view normalized, int width, const float *weight,
                               float rstd, float *d_input) {
    double sum = 0, dot = 0;
    for (int j = 0; j < width; j++) {
        d_input[j] = cb_view_get(d_output, 0, j) * weight[j];
        sum += d_input[j];
        dot += d_input[j] * cb_view_get(normalized, 0, j);
    }
    for (int j = 0; j < width; j++) {
        const double correction = (sum + dot * cb_view_get(normalized, 0, j)) / width;
        d_input[j] = (d_input[j] - (float)correction) * rstd;
    }
}

static void sum_columns(cb_view values, cb_view factor, int rows, int columns, float *sums) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            sums[j] += cb_view_get(values, i, j) * (factor.data ? cb_view_get(factor, i, j) : 1);
}

static void sum_panel(const cb_word *panel, cb_type type, int width, int steps, float *sums) {
    memset(sums, 0, width * sizeof *sums);
    for (int i = 0; i < steps * width; i++)
        for (int k = 0; k < cb_depth_of_step(type); k++)
            sums[i % width] += cb_view_get((cb_view){(void *)(panel + i), 0, type}, 0, k);
}

static double sum_squares(const float *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

static void transpose(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                      int rows, int columns) {
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            to[j * to_stride + i] = from[i * from_stride + j];
}

static void pack_columns(cb_word *panels, size_t panel_stride, cb_type type, int width,
                         cb_view from, int depth, int columns) {
    const int group = cb_depth_of_step(type);
    for (int k = 0; k < CB_ROUND_UP(depth, group); k++) {
        for (int j = 0; j < CB_ROUND_UP(columns, width); j++) {
            cb_word *word = panels + j / width * panel_stride + k / group * width + j % width;
            const float value = k < depth && j < columns ? cb_view_get(from, k, j) : 0;
            cb_view_set((cb_view){word, 0, type}, 0, k % group, value);
        }
    }
}

static void stream(cb_word *to, const cb_word *from, size_t count) {
    memcpy(to, from, count * sizeof *to);
}

static void stream_fence(void) {}

static float multiply_words(cb_type type, uint32_t a, uint32_t b) {
    if (type == CB_BF16)
        return cb_bf16_widen(a) * cb_bf16_widen(b) +
               cb_bf16_widen(a >> 16) * cb_bf16_widen(b >> 16);
    float x, y;
    memcpy(&x, &a, sizeof x);
    memcpy(&y, &b, sizeof y);
    return x * y;
}

static void multiply_small(float *c, cb_type type, cb_strided a, const cb_word *b, int rows,
                           int columns, int steps, bool add) {
    for (int i = 0; i < rows; i++, c += columns) {
        if (!add)
            memset(c, 0, columns * sizeof *c);
        for (int k = 0; k < steps; k++) {
            const uint32_t x = a.words[i * a.row_stride + k * a.step_stride];
            for (int j = 0; j < columns; j++)
                c[j] += multiply_words(type, x, b[k * columns + j]);
        }
    }
}

static float softmax(float *scores, int count, float scale, cb_dropout dropout, uint32_t element) {
    float largest = -INFINITY, sum = 0;
    for (int j = 0; j < count; j++)
        largest = fmaxf(largest, scores[j] * scale);
    for (int j = 0; j < count; j++)
        sum += scores[j] = expf(scores[j] * scale - largest);
    for (int j = 0; j < count; j++)
        scores[j] *= mask(dropout, element + j) / sum;
    return largest + logf(sum);
}

static void softmax_backward(float *scores, float *gradient, int count, float scale,
                             float logsumexp, cb_dropout dropout, uint32_t element) {
    float expected = 0;
    for (int j = 0; j < count; j++) {
        scores[j] = expf(scores[j] * scale - logsumexp);
        gradient[j] *= mask(dropout, element + j);
        expected += scores[j] * gradient[j];
    }
    for (int j = 0; j < count; j++) {
        gradient[j] = scores[j] * (gradient[j] - expected) * scale;
        scores[j] *= mask(dropout, element + j);
    }
}

static float cross_entropy(const float *logits, int count, int target, float weight,
                           float *d_logits, int *rank) {
    float largest = logits[0];
    *rank = 0;
    for (int j = 0; j < count; j++) {
        largest = fmaxf(largest, logits[j]);
        *rank += j < target ? logits[j] >= logits[target] : logits[j] > logits[target];
    }
    double sum = 0;
    for (int j = 0; j < count; j++)
        sum += expf(logits[j] - largest);
    for (int j = 0; d_logits && j < count; j++)
        d_logits[j] = (float)(expf(logits[j] - largest) / sum - (j == target)) * weight;
    return (float)(log(sum) - (logits[target] - largest));
}

static void adam(const cb_adam_args *args, float *w, cb_view g, cb_view m, float *v, int count) {
    for (int i = 0; i < count; i++) {
        w[i] *= args->keep;
        if (!m.data)
            continue;
        const float gradient = g.data ? cb_view_get(g, 0, i) * args->clip : 0;
        const float mean = args->beta1 * cb_view_get(m, 0, i) + args->rest1 * gradient;
        v[i] = args->beta2 * v[i] + args->rest2 * gradient * gradient;
        w[i] -= args->step * mean / (sqrtf(v[i]) * args->unbias + args->epsilon);
        cb_view_set(m, 0, i, m.type == CB_BF16 ? cb_bf16_round_stochastically(mean, v[i]) : mean);
    }
}

static void split(const float *values, cb_word *uppers, cb_word *lowers, uint16_t *rounded,
                  int steps, int width) {
    for (int k = 0; k < 2 * steps; k++) {
        for (int j = 0; j < width; j++) {
            const uint32_t bits = ((const cb_word *)values)[k * width + j];
            const int half = (k / 2 * width + j) * 2 + k % 2;
            ((uint16_t *)uppers)[half] = rounded[k * width + j] = (bits + 0x8000) >> 16;
            ((uint16_t *)lowers)[half] = (uint16_t)bits;
        }
    }
}

static void join(float *values, const cb_word *uppers, const cb_word *lowers, int steps,
                 int width) {
    for (int k = 0; k < 2 * steps; k++) {
        for (int j = 0; j < width; j++) {
            const int half = (k / 2 * width + j) * 2 + k % 2;
            ((cb_word *)values)[k * width + j] =
                ((uint32_t)((const uint16_t *)uppers)[half] << 16) +
                ((const int16_t *)lowers)[half];
        }
    }
}

// In the vectors that every processor has, as BLIS's plainest kernels are.
static double peak_loop(int rounds) {
    enum { CHAINS = 12, LANES = 4 };
    typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
    volatile float unknown = 1;
    const float x = unknown;
    floats chains[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        chains[i] = (floats){0} + unknown;
    for (int round = 0; round < rounds; round++) {
#pragma GCC unroll 16
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * x + x;
    }
    for (int i = 0; i < CHAINS * LANES; i++)
        unknown = chains[i / LANES][i % LANES];
    return 2.0 * CHAINS * LANES * rounds;
}

enum { TILE_ROWS = 4, TILE_COLUMNS = 8 };

static void multiply(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *t) {
    float sums[TILE_ROWS][TILE_COLUMNS];
    multiply_small(sums[0], ukernel->type, t->a, t->b, t->rows, TILE_COLUMNS, t->steps, false);
    float *c = t->c;
    for (int i = 0; i < t->rows; i++, c += t->c_stride)
        for (int j = 0; j < TILE_COLUMNS; j++)
            c[j] = (t->add ? c[j] : 0) + sums[i][j];
}

void cb_kernels_fill_generic(cb_kernels *kernels) {
    *kernels = (cb_kernels){
        .epilogue = epilogue,
        .normalize = normalize,
        .normalize_backward = normalize_backward,
        .sum_columns = sum_columns,
        .sum_panel = sum_panel,
        .sum_squares = sum_squares,
        .transpose = transpose,
        .pack_columns = pack_columns,
        .stream = stream,
        .stream_fence = stream_fence,
        .multiply_small = multiply_small,
        .softmax = softmax,
        .softmax_backward = softmax_backward,
        .cross_entropy = cross_entropy,
        .adam = adam,
        .split = split,
        .join = join,
        .bf16_ukernel = {"emulated bf16", CB_BF16, TILE_ROWS, TILE_COLUMNS, 256, multiply,
                         .takes_strides = true, .is_emulated = true},
        .fp32_ukernel = {"fp32", CB_F32, TILE_ROWS, TILE_COLUMNS, 256, multiply,
                         .takes_strides = true},
        .peak_loop_fp32 = peak_loop,
        .peak_loop_bf16 = peak_loop,
        .peak_loop_int8 = peak_loop,
    };
    cb_kernels_fill_generic_int8(kernels);
}
