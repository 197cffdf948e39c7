#include "cpu/kernels/neon/primitives.h"

#define INT8_NAME "emulated int8"
enum { INT8_ROWS = 4, B_LIMIT = CB_INT8_LIMIT, ZERO_POINT = 0, IS_EMULATED = true };

INLINE flags add_quad_products(flags sums, words a, words b) {
    const int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
    const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y)), high = vmull_high_s8(x, y);
    return vpadalq_s16(sums, vpaddq_s16(low, high));
}

#include "cpu/kernels/vector/all.h"
#include "cpu/kernels/vector/int8_gemm.h"

// Stores the first `count` lanes.
INLINE void store_first(cb_word *to, uint64x2_t x, int count) {
    const uint32x4_t lanes = vreinterpretq_u32_u64(x);
    if (count == 4) {
        vst1q_u32(to, lanes);
        return;
    }
    if (count & 2)
        vst1_u32(to, vget_low_u32(lanes));
    if (count & 1)
        to[count - 1] = count == 1 ? lanes[0] : lanes[2];
}

// Up to 4 rows, 4 columns at a time: neighbouring rows exchange words, and then pairs of them.
INLINE void transpose_band(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                           int rows, int columns) {
    int j = 0;
    for (; j + 4 <= columns; j += 4, to += 4 * to_stride) {
        uint32x4_t x[4];
        uint64x2_t even[2], odd[2];
        UNROLLED for (int i = 0; i < 4; i++) {
            x[i] = vld1q_u32(from + CB_MIN(i, rows - 1) * from_stride + j);
        }
        UNROLLED for (int i = 0; i < 2; i++) {
            even[i] = vreinterpretq_u64_u32(vtrn1q_u32(x[2 * i], x[2 * i + 1]));
            odd[i] = vreinterpretq_u64_u32(vtrn2q_u32(x[2 * i], x[2 * i + 1]));
        }
        store_first(to, vtrn1q_u64(even[0], even[1]), rows);
        store_first(to + to_stride, vtrn1q_u64(odd[0], odd[1]), rows);
        store_first(to + 2 * to_stride, vtrn2q_u64(even[0], even[1]), rows);
        store_first(to + 3 * to_stride, vtrn2q_u64(odd[0], odd[1]), rows);
    }
    for (; j < columns; j++, to += to_stride)
        for (int i = 0; i < rows; i++)
            to[i] = from[i * from_stride + j];
}

static void transpose(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                      int rows, int columns) {
    int i = 0;
    for (; i + 4 <= rows; i += 4)
        transpose_band(to + i, to_stride, from + i * from_stride, from_stride, 4, columns);
    if (i < rows)
        transpose_band(to + i, to_stride, from + i * from_stride, from_stride, rows - i, columns);
}

void cb_kernels_fill_neon(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
    fill_int8_kernels(kernels);
    kernels->transpose = transpose;
}
