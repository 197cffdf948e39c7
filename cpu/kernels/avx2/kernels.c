#include "cpu/kernels/avx2/primitives.h"

// VPMADDUBSW saturates its sums of two products at 16 bits, so b has only 7.
#define INT8_NAME "int8 x int7"
enum { INT8_ROWS = 4, B_LIMIT = 63, ZERO_POINT = 64, IS_EMULATED = false };

INLINE flags add_quad_products(flags sums, words a, words b) {
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)b, (__m256i)a);
    return (flags)((words)sums + (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

#include "cpu/kernels/vector/all.h"
#include "cpu/kernels/vector/int8_gemm.h"

// Stores the first `count` lanes. A masked store would do, but is very slow on Zen.
INLINE void store_first(cb_word *to, __m256 x, int count) {
    if (count == 8) {
        _mm256_storeu_ps((float *)to, x);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps((float *)to, rest);
        rest = _mm256_extractf128_ps(x, 1), to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest), to += 2;
    }
    if (count & 1)
        *to = (uint32_t)_mm_cvtsi128_si32(_mm_castps_si128(rest));
}

// Up to 8 rows, 4 columns at a time: rows i and i + 4 share a register, whose halves are
// transposed side by side.
INLINE void transpose_band(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                           int rows, int columns) {
    int j = 0;
    for (; j + 4 <= columns; j += 4, to += 4 * to_stride) {
        __m256d pairs[4];
        __m256 x[4];
        UNROLLED for (int i = 0; i < 4; i++) {
            const float *low = (const float *)from + CB_MIN(i, rows - 1) * from_stride + j;
            const float *high = (const float *)from + CB_MIN(i + 4, rows - 1) * from_stride + j;
            x[i] = _mm256_loadu2_m128(high, low);
        }
        pairs[0] = (__m256d)_mm256_unpacklo_ps(x[0], x[1]);
        pairs[1] = (__m256d)_mm256_unpacklo_ps(x[2], x[3]);
        pairs[2] = (__m256d)_mm256_unpackhi_ps(x[0], x[1]);
        pairs[3] = (__m256d)_mm256_unpackhi_ps(x[2], x[3]);
        store_first(to, (__m256)_mm256_unpacklo_pd(pairs[0], pairs[1]), rows);
        store_first(to + to_stride, (__m256)_mm256_unpackhi_pd(pairs[0], pairs[1]), rows);
        store_first(to + 2 * to_stride, (__m256)_mm256_unpacklo_pd(pairs[2], pairs[3]), rows);
        store_first(to + 3 * to_stride, (__m256)_mm256_unpackhi_pd(pairs[2], pairs[3]), rows);
    }
    for (; j < columns; j++, to += to_stride)
        for (int i = 0; i < rows; i++)
            to[i] = from[i * from_stride + j];
}

static void transpose(cb_word *to, size_t to_stride, const cb_word *from, size_t from_stride,
                      int rows, int columns) {
    int i = 0;
    for (; i + 8 <= rows; i += 8)
        transpose_band(to + i, to_stride, from + i * from_stride, from_stride, 8, columns);
    if (rows - i == 6) // the usual MR
        transpose_band(to + i, to_stride, from + i * from_stride, from_stride, 6, columns);
    else if (i < rows)
        transpose_band(to + i, to_stride, from + i * from_stride, from_stride, rows - i, columns);
}

void cb_kernels_fill_avx2(cb_kernels *kernels) {
    fill_vector_kernels(kernels);
    fill_int8_kernels(kernels);
    kernels->transpose = transpose;
}
