#include "tests/kernels/avx512_model/immintrin.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/kernels/view.h"

enum { LANES = 16 };

typedef uint32_t dwords __attribute__((vector_size(64)));
typedef int32_t ints __attribute__((vector_size(64)));
typedef int16_t shorts __attribute__((vector_size(64)));
typedef uint8_t bytes __attribute__((vector_size(64)));

__m512 _mm512_set1_ps(float value) {
    __m512 x = {0};
    for (int i = 0; i < LANES; i++)
        x[i] = value;
    return x;
}

__m512i _mm512_set1_epi32(int value) {
    return (__m512i)((dwords){0} + (uint32_t)value);
}

__m512 _mm512_fmadd_ps(__m512 a, __m512 b, __m512 c) {
    for (int i = 0; i < LANES; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

__m512 _mm512_sqrt_ps(__m512 x) {
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

float _mm512_reduce_add_ps(__m512 x) {
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            x[i] += x[i + half];
    return x[0];
}

// As VMAXPS, gives the second operand if either is NaN.
float _mm512_reduce_max_ps(__m512 x) {
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            x[i] = x[i] > x[i + half] ? x[i] : x[i + half];
    return x[0];
}

static float flushed(float x) {
    return fabsf(x) < FLT_MIN ? copysignf(0, x) : x;
}

// VDPBF16PS: two fused multiply-adds, the upper halves first. Subnormals are zero going in and
// coming out, whatever MXCSR says.
__m512 _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b) {
    for (int half = 2 * LANES - 1; half >= 0; half--)
        sums[half / 2] = flushed(fmaf(flushed(cb_bf16_widen(a[half])),
                                      flushed(cb_bf16_widen(b[half])), flushed(sums[half / 2])));
    return sums;
}

// VCVTNEPS2BF16: a NaN keeps its upper bits and becomes quiet.
__m256bh _mm512_cvtneps_pbh(__m512 x) {
    __m256bh narrow;
    for (int i = 0; i < LANES; i++)
        narrow.halves[i] =
            isnan(x[i]) ? (uint16_t)(((dwords)x)[i] >> 16 | 0x40) : cb_bf16_narrow(flushed(x[i]));
    return narrow;
}

__m512i _mm512_cvtepu16_epi32(__m256i x) {
    dwords wide = {0};
    for (int i = 0; i < LANES; i++)
        wide[i] = x.halves[i];
    return (__m512i)wide;
}

// VPMOVDW truncates; it does not saturate.
__m256i _mm512_cvtepi32_epi16(__m512i x) {
    __m256i narrow;
    for (int i = 0; i < LANES; i++)
        narrow.halves[i] = (uint16_t)((dwords)x)[i];
    return narrow;
}

// VPMOVDB truncates too.
__m128i _mm512_cvtepi32_epi8(__m512i x) {
    __m128i narrow;
    for (int i = 0; i < LANES; i++)
        narrow.bytes[i] = (uint8_t)((dwords)x)[i];
    return narrow;
}

__m512i _mm512_max_epi32(__m512i a, __m512i b) {
    const __m512i is_first = (__m512i)((ints)a > (ints)b);
    return (a & is_first) | (b & ~is_first);
}

__m512 _mm512_permutexvar_ps(__m512i lanes, __m512 x) {
    dwords moved = {0};
    for (int i = 0; i < LANES; i++)
        moved[i] = ((dwords)x)[((dwords)lanes)[i] % LANES];
    return (__m512)moved;
}

// VPSHUFB stays within each 16 bytes, and an index with its top bit set gives zero.
__m512i _mm512_shuffle_epi8(__m512i x, __m512i order) {
    bytes moved = {0};
    for (int i = 0; i < 4 * LANES; i++) {
        const int index = ((bytes)order)[i];
        moved[i] = index & 0x80 ? 0 : ((bytes)x)[i / 16 * 16 + index % 16];
    }
    return (__m512i)moved;
}

// VPMADDUBSW saturates each sum of two products.
__m512i _mm512_maddubs_epi16(__m512i unsigned_bytes, __m512i signed_bytes) {
    const bytes u = (bytes)unsigned_bytes, s = (bytes)signed_bytes;
    shorts sums = {0};
    for (int i = 0; i < 2 * LANES; i++) {
        const int sum = u[2 * i] * (int8_t)s[2 * i] + u[2 * i + 1] * (int8_t)s[2 * i + 1];
        sums[i] = (int16_t)(sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum);
    }
    return (__m512i)sums;
}

__m512i _mm512_madd_epi16(__m512i a, __m512i b) {
    dwords sums = {0};
    for (int i = 0; i < 2 * LANES; i++)
        sums[i / 2] += (uint32_t)(((shorts)a)[i] * ((shorts)b)[i]);
    return (__m512i)sums;
}

// VPDPBUSD wraps around; it does not saturate.
__m512i _mm512_dpbusd_epi32(__m512i sums, __m512i unsigned_bytes, __m512i signed_bytes) {
    dwords total = (dwords)sums;
    for (int i = 0; i < 4 * LANES; i++)
        total[i / 4] += (uint32_t)(((bytes)unsigned_bytes)[i] * (int8_t)((bytes)signed_bytes)[i]);
    return (__m512i)total;
}

__m256i _mm256_loadu_si256(const __m256i *from) {
    __m256i x;
    memcpy(&x, from, sizeof x);
    return x;
}

void _mm256_storeu_si256(__m256i *to, __m256i x) {
    memcpy(to, &x, sizeof x);
}

void _mm512_stream_si512(void *to, __m512i x) {
    if ((uintptr_t)to % 64 != 0) {
        fprintf(stderr, "VMOVNTDQ would fault: %p is not on a 64-byte boundary\n", to);
        abort();
    }
    memcpy(to, &x, sizeof x);
}

// The model's streaming stores are ordinary ones.
void _mm_sfence(void) {}
