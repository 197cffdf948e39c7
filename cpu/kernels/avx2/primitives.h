// AVX2 with FMA: 16 registers of 8 floats.
#ifndef CB_CPU_AVX2_PRIMITIVES_H
#define CB_CPU_AVX2_PRIMITIVES_H

#include <immintrin.h>

enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };
enum { FP32_STEPS = 256 }; // the shape and the depth of BLIS's micro-kernel, and so its bits

#include "cpu/kernels/vector/lanes.h"

INLINE floats splat(float value) {
    return _mm256_set1_ps(value);
}

INLINE words splat_word(uint32_t value) {
    return (words)_mm256_set1_epi32((int)value);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats square_root(floats x) {
    return _mm256_sqrt_ps(x);
}

INLINE float sum_lanes(floats x) {
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

INLINE float largest_lane(floats x) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return CB_MAX(half[0], half[1]);
}

INLINE flags larger(flags a, flags b) {
    return (flags)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE floats exchange(floats x, int distance) {
    return distance == 1   ? _mm256_permute_ps(x, 0xb1)
           : distance == 2 ? _mm256_permute_ps(x, 0x4e)
                           : _mm256_permute2f128_ps(x, x, 1);
}

INLINE words transpose_quads(words x) {
    return (words)_mm256_shuffle_epi8((__m256i)x, (__m256i)quad_order());
}

INLINE void store_bytes(uint8_t *to, words x) {
    const __m256i lowest = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(lowest),
                                           _mm256_extracti128_si256(lowest, 1)));
}

INLINE words load_halves(const uint16_t *from) {
    return (words)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)from));
}

INLINE void store_halves(uint16_t *to, words x) {
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                                     _mm256_extracti128_si256((__m256i)x, 1)));
}

INLINE void store_streaming(cb_word *to, words x) {
    _mm256_stream_si256((__m256i *)to, (__m256i)x);
}

INLINE void fence_streaming(void) {
    _mm_sfence();
}

#endif
