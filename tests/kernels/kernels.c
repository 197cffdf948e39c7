// Every variant of every kernel against plain C. `tests/bin/kernels --time` times them instead.
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "cpu/gemm/pack.h"
#include "tests/kernels/harness.h"

#define CLOSE 2e-6  // a few roundings
#define SUMMED 2e-5 // a sum of up to some hundreds of terms, in another order

static cb_dropout any_dropout(bool is_on) {
    const cb_dropout site = cb_dropout_at(any(1000, 0), 0, 0, 0.1 + 0.2 * any(5, 0));
    return is_on ? site : (cb_dropout){0};
}

static void poison_floats(float *values, int count) {
    poison(cb_view_of_floats(values, 0), 1, count);
}

enum { BIAS = 1, DERIVATIVE = 2, FACTOR = 4, DROPOUT = 8, ADDEND = 16, OPTIONS = 32 };
typedef enum { APART, ONTO_INPUT, ONTO_ADDEND, PLACES } output_place;

// Without a curved activation the result is exact, and so are dropout's masks.
static void epilogue_block(const cb_kernels *k, cb_activation activation, int options,
                           output_place place, int width) {
    enum { MOST_ROWS = 16 };
    static const int32_t batch_rows[MOST_ROWS] = {0, 0, 1, 7, 70000, 70000};
    static const int32_t positions[MOST_ROWS] = {0, 1, 0, 511, 2, 3};
    cb_block b = {.columns = width};
    b.row = any(3, 0), b.rows = 1 + any(3, MOST_ROWS - 1), b.column = any(20, 0);
    const int rows = b.row + b.rows, columns = b.column + b.columns;
    const double tolerance = activation == CB_IDENTITY || activation == CB_RELU ? EXACT : 1e-5;

    cb_epilogue e = {.activation = activation, .dropout = any_dropout(options & DROPOUT)};
    e.tokens = &(cb_rows){.batch_row = batch_rows, .position = positions};
    e.output = result_view(any_type(), rows, columns, tolerance);
    e.input = place == ONTO_INPUT ? cb_view_at(e.output, b.row, b.column)
                                  : given_view(any_type(), b.rows, b.columns);
    if (options & BIAS)
        e.bias = given_floats(columns);
    if (options & DERIVATIVE)
        e.derivative = result_view(any_type(), rows, columns, tolerance);
    if (options & FACTOR)
        e.factor = given_view(any_type(), rows, columns);
    if (options & ADDEND)
        e.addend = place == ONTO_ADDEND ? e.output : given_view(any_type(), rows, columns);
    poison(e.input, b.rows, b.columns);
    CALL(k->epilogue(&e, b));
}

static void epilogue_options(const cb_kernels *k) {
    const cb_activation activation = each(CB_TANH + 1, CB_IDENTITY);
    const int options = each(OPTIONS, BIAS | DROPOUT | ADDEND);
    const output_place place = each(PLACES, APART);
    epilogue_block(k, activation, options, place, any_edge(128));
}

static void epilogue_edges(const cb_kernels *k) {
    const cb_activation activation = each(CB_TANH + 1, CB_GELU);
    const int width = each_edge(128);
    epilogue_block(k, activation, each(2, 0) ? OPTIONS - 1 : BIAS | DERIVATIVE, APART, width);
}

// Ties, their neighbours, the largest floats and NaNs whose payload would round to infinity.
static void narrowing(const cb_kernels *k) {
    static const uint32_t bits[] = {0x3f808000, 0x3f818000, 0x3f807fff, 0x3f808001, 0xbf818000,
                                    0x3fffffff, 0x7f7fffff, 0xff7f8000, 0x7f800001, 0xffffffff,
                                    0x7f800000, 0x00800000, 0x80000000};
    const int count = each_edge(768);
    float *from = given_floats(count);
    for (int i = 0; i < count; i++)
        memcpy(&from[i], &bits[i % CB_COUNT(bits)], sizeof *from);
    const cb_epilogue e = {.input = cb_view_of_floats(from, 0),
                           .output = result_view(CB_BF16, 1, count, EXACT)};
    CALL(k->epilogue(&e, (cb_block){.rows = 1, .columns = count}));
}

static void normalize(const cb_kernels *k) {
    const int width = each_edge(768);
    const cb_type type = each(2, 0) ? CB_BF16 : CB_F32;
    const cb_view normalized = each(2, 1) ? result_view(type, 1, width, SUMMED) : (cb_view){0};
    const cb_view output = result_view(type, 1, width, SUMMED);
    float *input = given_floats(width), *inverse = result_floats(1, SUMMED);
    const float *weight = given_floats(width), *bias = given_floats(width);
    for (int j = 0; j < width; j++)
        input[j] += 3; // a mean that the lanes past the end would not share
    poison_floats(input, width);
    CALL(*inverse = k->normalize(input, width, weight, bias, 1e-3f, normalized, output));
}

static void normalize_backward(const cb_kernels *k) {
    const int width = each_edge(768);
    const cb_view d_output = given_view(each(2, 0) ? CB_BF16 : CB_F32, 1, width);
    const cb_view normalized = given_view(each(2, 0) ? CB_BF16 : CB_F32, 1, width);
    const float *weight = given_floats(width);
    float *d_input = result_floats(width, CLOSE);
    poison(d_output, 1, width);
    CALL(k->normalize_backward(d_output, normalized, width, weight, 0.7f, d_input));
}

static void sum_columns(const cb_kernels *k) {
    const int columns = each_edge(64), rows = any_edge(256);
    const cb_view values = given_view(each(2, 0) ? CB_BF16 : CB_F32, rows, columns);
    const cb_view factor = each(2, 1) ? given_view(any_type(), rows, columns) : (cb_view){0};
    float *sums = result_floats(columns, SUMMED);
    poison(values, rows, columns);
    CALL(k->sum_columns(values, factor, rows, columns, sums));
}

static void sum_panel(const cb_kernels *k) {
    const int width = each_edge(16), steps = 1 + each(9, 209);
    const cb_type type = each(2, 0) ? CB_BF16 : CB_F32;
    const int count = steps * width * cb_depth_of_step(type);
    const cb_view panel = {given_floats(steps * width), 0, type};
    for (int i = 0; i < count; i++)
        cb_view_set(panel, 0, i, cb_random_normal(1, i));
    float *sums = result_floats(width, SUMMED);
    poison(panel, 1, count);
    CALL(k->sum_panel(panel.data, type, width, steps, sums));
}

static void sum_squares(const cb_kernels *k) {
    const int count = 1 + each(200, 4095);
    float *values = given_floats(count), *sum = result_floats(1, CLOSE);
    poison_floats(values, count);
    CALL(*sum = (float)k->sum_squares(values, count));
}

static void transpose(const cb_kernels *k) {
    const int rows = 1 + each(25, 5), columns = each_edge(768);
    const cb_view from = given_view(CB_F32, rows, columns);
    const cb_view to = result_view(CB_F32, columns, rows, EXACT);
    CALL(k->transpose(to.data, to.stride, from.data, from.stride, rows, columns));
}

static void pack_columns(const cb_kernels *k) {
    static const int widths[] = {4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 272};
    const int width = widths[each(CB_COUNT(widths), 5)];
    const int most = CB_MAX(CB_STRIP_MOST / width, 1) * width;
    const int sizes[] = {1, width - 1, width, width + 1, 3 * width, most - 1, most};
    const int columns = sizes[each(CB_COUNT(sizes), 6)];
    const cb_type type = each(2, 0) ? CB_BF16 : CB_F32;
    const int depth = 1 + each(4, 31);
    const cb_view from = given_view(each(2, 0) ? CB_BF16 : CB_F32, depth, columns);
    const int words = cb_steps_of(type, depth) * width;
    const cb_view panels = result_view(CB_F32, CB_CEIL_DIV(columns, width), words, EXACT);
    poison(from, depth, columns);
    CALL(k->pack_columns(panels.data, panels.stride, type, width, from, depth, columns));
}

static void stream(const cb_kernels *k) {
    const int count = each_edge(1024), offset = each(17, 0);
    const cb_word *from = given_view(CB_F32, 1, count).data;
    cb_word *to = (cb_word *)result_floats(offset + count, EXACT) + offset;
    CALL(k->stream(to, from, count));
    k->stream_fence();
}

// Any float is also a pair of bf16, but its low half may be huge or NaN.
static void make_pairs(cb_view words, int rows, int columns) {
    const cb_view halves = {words.data, 2 * words.stride, CB_BF16};
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            cb_view_set(halves, i, 2 * j, cb_random_normal(i, j));
}

static void multiply_small(const cb_kernels *k) {
    const int rows = 1 + each(13, 47), columns = CB_PAD * (1 + each(8, 3)), steps = any_edge(64);
    const bool is_transposed = each(2, 0), add = any(2, 0);
    const cb_type type = each(2, 0) ? CB_BF16 : CB_F32;
    const int a_rows = is_transposed ? steps : rows, a_columns = is_transposed ? rows : steps;
    const cb_view a = given_view(CB_F32, a_rows, a_columns);
    const cb_strided strided = {a.data, is_transposed ? 1 : a.stride, is_transposed ? a.stride : 1};
    float *b = given_floats(steps * columns), *c = result_floats(rows * columns, SUMMED);
    if (type == CB_BF16) {
        make_pairs(a, a_rows, a_columns);
        make_pairs(cb_view_of_floats(b, columns), steps, columns);
    }
    if (!add)
        memset(c, 0xff, sizeof *c * rows * columns);
    poison_floats(b, steps * columns);
    CALL(k->multiply_small(c, type, strided, (const cb_word *)b, rows, columns, steps, add));
}

// Scores far apart, and far from zero, overflow unless the largest is taken off.
static float *any_scores(int count, float spread, float middle) {
    float *scores = padded_result_floats(count, SUMMED);
    for (int j = 0; j < count; j++)
        scores[j] = middle + spread * scores[j];
    return scores;
}

static void softmax(const cb_kernels *k) {
    const int count = each_edge(128), element = any(5000, 0);
    const float spread = each(2, 0) ? 400 : 4, middle = 1000 * (float)(each(3, 1) - 1);
    const cb_dropout dropout = any_dropout(each(2, 1));
    float *scores = any_scores(count, spread, middle), *logsumexp = result_floats(1, CLOSE);
    if (each(2, 0)) // the padding may hold large numbers too
        for (int j = count; j % CB_PAD != 0; j++)
            scores[j] = 1e30f;
    poison_floats(scores, count);
    CALL(*logsumexp = k->softmax(scores, count, 0.25f, dropout, element));
}

static void softmax_backward(const cb_kernels *k) {
    const int count = each_edge(128), element = any(5000, 0);
    const cb_dropout dropout = any_dropout(each(2, 1));
    float *scores = any_scores(count, each(2, 0) ? 200 : 4, 0);
    float *gradient = padded_result_floats(count, CLOSE);
    const bool poisons_scores = each(2, 0);
    poison_floats(poisons_scores ? scores : gradient, count);
    double sum = 0;
    for (int j = 0; j < count; j++)
        sum += exp(0.25 * scores[j]);
    const float logsumexp = isfinite(log(sum)) ? (float)log(sum) : NAN; // as softmax gives it
    CALL(k->softmax_backward(scores, gradient, count, 0.25f, logsumexp, dropout, element));
}

// The logits take few values, so that there are ties for the rank.
static void cross_entropy(const cb_kernels *k) {
    const int count = each_edge(30522), target = any(count, 7);
    const float spread = each(2, 0) ? 100 : 1, middle = 1000 * (float)(each(3, 1) - 1);
    float *logits = result_floats(count, EXACT),
          *d_logits = each(2, 1) ? result_floats(count, CLOSE) : NULL;
    float *loss = result_floats(1, CLOSE), *rank = result_floats(1, EXACT);
    for (int j = 0; j < count; j++)
        logits[j] = middle + spread * roundf(2 * logits[j]);
    int whole_rank = 0;
    CALL(*loss = k->cross_entropy(logits, count, target, 0.7f, d_logits, &whole_rank));
    *rank = (float)whole_rank;
}

static void adam(const cb_kernels *k) {
    static const cb_adam_args args = {0.5f, 0.9f, 0.99f, 0.1f, 0.01f, 0.97f, 0.3f, 1.7f, 0.05f};
    enum { NEVER_USED, HAS_MOMENTS, HAS_GRADIENT };
    const int count = each_edge(4096), kind = each(3, HAS_GRADIENT);
    const cb_type g_type = each(2, 0) ? CB_BF16 : CB_F32, m_type = each(2, 0) ? CB_BF16 : CB_F32;
    float *w = result_floats(count, CLOSE);
    const cb_view g = kind == HAS_GRADIENT ? given_view(g_type, 1, count) : (cb_view){0};
    const cb_view m = kind == NEVER_USED ? (cb_view){0} : result_view(m_type, 1, count, CLOSE);
    float *v = kind == NEVER_USED ? NULL : result_floats(count, CLOSE);
    for (int i = 0; v && i < count; i++)
        v[i] *= v[i];
    poison(g.data ? g : cb_view_of_floats(w, 0), 1, count);
    CALL(k->adam(&args, w, g, m, v, count));
}

// Halves are compared as numbers, so that none is taken for a NaN. Joined, they give the same bits.
static void split_and_join(const cb_kernels *k) {
    static const uint32_t edges[] = {0,          0x80000000, 0x3f808000, 0x3f807fff,
                                     0xbf808000, 0x3fffffff, 0x7f7fffff, 0x00008000};
    enum { MOST = CB_MICRO_TILE_MOST * CB_MICRO_TILE_MOST };
    const int width = 16 << each(3, 2), steps = 1 + each(3, 31), count = 2 * steps * width;
    float *values = given_floats(count), *joined = result_floats(count, EXACT);
    float *numbers = result_floats(3 * count, EXACT);
    memcpy(values + any(count - CB_COUNT(edges), 0), edges, sizeof edges);
    _Alignas(64) uint16_t halves[3][MOST] = {{0}};
    while (call_again()) {
        k->split(values, (cb_word *)halves[0], (cb_word *)halves[1], halves[2], steps, width);
        k->join(joined, (cb_word *)halves[0], (cb_word *)halves[1], steps, width);
    }
    for (int part = 0; part < 3; part++)
        for (int i = 0; i < count; i++)
            numbers[part * count + i] = halves[part][i];
    if (memcmp((cb_word *)joined, (cb_word *)values, count * sizeof *values) != 0)
        abort();
}

static cb_panels pack_plainly(cb_word *words, const cb_micro_kernel *ukernel, cb_side side,
                              cb_view from, int breadth, int depth) {
    cb_kernels plain;
    cb_kernels_fill_generic(&plain);
    const cb_packing packing = {cb_panels_at(words, ukernel, side, breadth, depth), from,
                                .depth_first = true};
    for (size_t item = 0; item < cb_packing_items(&packing); item++)
        cb_packing_run(&plain, &packing, item, NULL);
    return packing.panels;
}

// Micro-kernels differ in shape, so each covers the same block, from panels that plain C packs for
// it.
static void bf16_ukernel(const cb_kernels *k) {
    enum { ROWS = 96, COLUMNS = 64, MOST_STEPS = 128 };
    static _Alignas(64) cb_word a_words[(ROWS + CB_MICRO_TILE_MOST) * MOST_STEPS],
        b_words[COLUMNS * MOST_STEPS];
    const cb_micro_kernel *ukernel = &k->bf16_ukernel;
    const int depth = each_edge(2 * MOST_STEPS);
    const bool add = each(2, 1);
    if ((ROWS % ukernel->rows != 0 && !ukernel->takes_strides) || COLUMNS % ukernel->columns != 0)
        abort();
    const cb_view left = given_view(CB_BF16, depth, ROWS);
    const cb_view right = given_view(CB_BF16, depth, COLUMNS);
    const cb_view c = result_view(CB_F32, ROWS, COLUMNS, SUMMED);
    for (int i = 0; !add && i < ROWS; i++)
        memset((float *)c.data + i * c.stride, 0xff, COLUMNS * sizeof(float));
    poison(left, depth, ROWS);

    const cb_panels a = pack_plainly(a_words, ukernel, CB_SIDE_A, left, ROWS, depth);
    const cb_panels b = pack_plainly(b_words, ukernel, CB_SIDE_B, right, COLUMNS, depth);
    while (call_again())
        for (int i = 0; i < ROWS; i += a.width)
            for (int j = 0; j < COLUMNS; j += b.width)
                ukernel->multiply(
                    ukernel, &(cb_micro_kernel_args){{a.words + i / a.width * a.stride, 1, a.width},
                                                     b.words + j / b.width * b.stride,
                                                     cb_view_at(c, i, j).data,
                                                     c.stride,
                                                     CB_MIN(a.width, ROWS - i),
                                                     a.steps,
                                                     .add = add,
                                                     .ahead = b.words});
}

int main(int argc, char **argv) {
    static const kernel_check checks[] = {
        {"epilogue options", epilogue_options},
        {"epilogue edges", epilogue_edges},
        {"narrowing", narrowing},
        {"normalize", normalize},
        {"normalize_backward", normalize_backward},
        {"sum_columns", sum_columns},
        {"sum_panel", sum_panel},
        {"sum_squares", sum_squares},
        {"transpose", transpose},
        {"pack_columns", pack_columns},
        {"stream", stream},
        {"multiply_small", multiply_small},
        {"softmax", softmax},
        {"softmax_backward", softmax_backward},
        {"cross_entropy", cross_entropy},
        {"adam", adam},
        {"split and join", split_and_join},
        {"bf16 micro-kernel", bf16_ukernel},
    };
    return run_checks(checks, CB_COUNT(checks), argc, argv);
}
