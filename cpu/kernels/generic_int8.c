// The int8 kernels in plain C: their specification, and the fallback on any processor.
#include "cpu/kernels/kernels.h"

#include "core/base/arithmetic.h"

// The fast Walsh-Hadamard transform. The order of its stages fixes the rounding.
static void rotate(float x[CB_HADAMARD]) {
    for (int i = 0; i < CB_HADAMARD; i++)
        x[i] *= CB_HADAMARD_SCALE;
    for (int distance = CB_HADAMARD / 2; distance > 0; distance /= 2) {
        for (int i = 0; i < CB_HADAMARD; i++) {
            if (i & distance)
                continue;
            const float sum = x[i] + x[i + distance];
            x[i + distance] = x[i] - x[i + distance];
            x[i] = sum;
        }
    }
}

static float larger_magnitude(float largest, float x) {
    return isnan(largest) || largest > fabsf(x) ? largest : fabsf(x);
}

// Any byte will do for a NaN, as its scale is NaN.
static int quantize(float x, float inverse) {
    const float rounded = fmaf(x, inverse, CB_ROUNDER) - CB_ROUNDER;
    return fabsf(rounded) <= CB_INT8_LIMIT ? (int)rounded : 0;
}

static float measure_row(float *to, cb_view from, const float *factors, int depth, bool rotates) {
    float largest = 0;
    for (int k = 0; k < CB_ROUND_UP(depth, CB_PAD); k++)
        to[k] = k < depth ? cb_view_get(from, 0, k) * (factors ? factors[k] : 1) : 0;
    for (int k = 0; rotates && k + CB_HADAMARD <= depth; k += CB_HADAMARD)
        rotate(to + k);
    for (int k = 0; k < depth; k++)
        largest = larger_magnitude(largest, to[k]);
    return largest;
}

static int32_t quantize_row(cb_word *to, const float *from, int count, float inverse,
                            int zero_point) {
    int32_t sum = 0;
    for (int i = 0; i < count; i++) {
        const int q = quantize(from[i], inverse);
        ((uint8_t *)to)[i] = (uint8_t)(q + zero_point);
        sum += q;
    }
    return sum;
}

// Column j from depth k on, with zeros after its end.
static void read_block(float x[CB_HADAMARD], const cb_strip *c, int k, int j) {
    for (int i = 0; i < CB_HADAMARD; i++)
        x[i] = k + i < c->depth ? cb_view_get(c->from, k + i, j) : 0;
    if (c->rotates && k + CB_HADAMARD <= c->depth)
        rotate(x);
}

static void measure_columns(const cb_strip *c, float *largest) {
    for (int k = 0; k < c->depth; k += CB_HADAMARD) {
        for (int j = 0; j < c->columns; j++) {
            float x[CB_HADAMARD];
            read_block(x, c, k, j);
            for (int i = 0; i < CB_HADAMARD; i++)
                largest[j] = larger_magnitude(largest[j], x[i]);
        }
    }
}

static void quantize_columns(const cb_strip *c, const float *inverses, int zero_point,
                             cb_word *panels, size_t panel_stride, int width, int32_t *sums) {
    for (int k = 0; k < c->depth; k += CB_HADAMARD) {
        for (int j = 0; j < c->columns; j++) {
            cb_word *column = panels + j / width * panel_stride + j % width;
            float x[CB_HADAMARD];
            read_block(x, c, k, j);
            for (int i = 0; i < CB_MIN(CB_HADAMARD, CB_ROUND_UP(c->depth - k, 4)); i++) {
                const int q = quantize(x[i], inverses[j]);
                ((uint8_t *)(column + (k + i) / 4 * width))[i % 4] = (uint8_t)(q + zero_point);
                sums[j] += q;
            }
        }
    }
}

static void transpose_bytes(cb_word *to, const cb_word *from, int steps, int width) {
    for (int k = 0; k < 4 * steps; k++)
        for (int j = 0; j < width; j++)
            ((uint8_t *)(to + j / 4 * width + k))[j % 4] =
                ((const uint8_t *)(from + k / 4 * width + j))[k % 4];
}

enum { TILE_ROWS = 4, TILE_COLUMNS = 8 };

static void multiply(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *t) {
    (void)ukernel;
    for (int i = 0; i < t->rows; i++) {
        const int8_t *a = (const int8_t *)(t->a.words + i * t->a.row_stride);
        const int8_t *b = (const int8_t *)t->b;
        int32_t sums[TILE_COLUMNS] = {0};
        for (int step = 0; step < t->steps; step++, a += 4)
            for (int j = 0; j < TILE_COLUMNS; j++, b += 4)
                sums[j] += a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
        float *c = t->c + i * t->c_stride;
        for (int j = 0; j < TILE_COLUMNS; j++)
            c[j] = (t->add ? c[j] : 0) +
                   (float)sums[j] * t->a_scales[i] * (t->b_scales ? t->b_scales[j] : 1);
    }
}

void cb_kernels_fill_generic_int8(cb_kernels *kernels) {
    kernels->measure_row = measure_row;
    kernels->quantize_row = quantize_row;
    kernels->measure_columns = measure_columns;
    kernels->quantize_columns = quantize_columns;
    kernels->transpose_bytes = transpose_bytes;
    kernels->int8_ukernel = (cb_micro_kernel){
        "emulated int8",         CB_I8, TILE_ROWS, TILE_COLUMNS, 256, multiply, .is_emulated = true,
        .b_limit = CB_INT8_LIMIT};
}
