// AVX-512: 32 registers of 16 floats.
#ifndef CB_CPU_AVX512_PRIMITIVES_H
#define CB_CPU_AVX512_PRIMITIVES_H

#include <immintrin.h>

enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4 };
enum { FP32_STEPS = 128 }; // a slice of b is then 32 KB, and stays in a 48 KB L1

#include "cpu/kernels/vector/lanes.h"

INLINE floats splat(float value) {
    return _mm512_set1_ps(value);
}

INLINE words splat_word(uint32_t value) {
    return (words)_mm512_set1_epi32((int)value);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats square_root(floats x) {
    return _mm512_sqrt_ps(x);
}

INLINE float sum_lanes(floats x) {
    return _mm512_reduce_add_ps(x);
}

INLINE float largest_lane(floats x) {
    return _mm512_reduce_max_ps(x);
}

INLINE flags larger(flags a, flags b) {
    return (flags)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE floats exchange(floats x, int distance) {
    return _mm512_permutexvar_ps((__m512i)(lane_numbers() ^ distance), x);
}

INLINE words transpose_quads(words x) {
    return (words)_mm512_shuffle_epi8((__m512i)x, (__m512i)quad_order());
}

INLINE void store_bytes(uint8_t *to, words x) {
    const __m128i lowest = _mm512_cvtepi32_epi8((__m512i)x);
    memcpy(to, &lowest, sizeof lowest);
}

INLINE words load_halves(const uint16_t *from) {
    return (words)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from));
}

INLINE void store_halves(uint16_t *to, words x) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16((__m512i)x));
}

INLINE void store_streaming(cb_word *to, words x) {
    _mm512_stream_si512((__m512i *)to, (__m512i)x);
}

INLINE void fence_streaming(void) {
    _mm_sfence();
}

#endif
