// A software model of the intrinsics that cpu/kernels/avx512 and amx use, after Intel's instruction
// reference. It stands in for the compiler's header, so that those kernels' own source can be
// tested on a processor without AVX-512. It says nothing of the code that a compiler makes of them.
#ifndef CB_TESTS_AVX512_MODEL_H
#define CB_TESTS_AVX512_MODEL_H

typedef float __m512 __attribute__((vector_size(64)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef unsigned short __m512bh __attribute__((vector_size(64)));
// A structure, because the address of one need not be aligned.
typedef struct {
    unsigned short halves[16];
} __m256i;
typedef __m256i __m256bh;
typedef struct {
    unsigned char bytes[16];
} __m128i;

// Compilers know some of the real names as built-ins.
#define _mm_sfence model_sfence

__m512 _mm512_set1_ps(float value);
__m512i _mm512_set1_epi32(int value);
__m512 _mm512_fmadd_ps(__m512 a, __m512 b, __m512 c);
__m512 _mm512_sqrt_ps(__m512 x);
float _mm512_reduce_add_ps(__m512 x);
float _mm512_reduce_max_ps(__m512 x);
__m512 _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b);
__m256bh _mm512_cvtneps_pbh(__m512 x);
__m512i _mm512_cvtepu16_epi32(__m256i x);
__m256i _mm512_cvtepi32_epi16(__m512i x);
__m128i _mm512_cvtepi32_epi8(__m512i x);
__m512i _mm512_max_epi32(__m512i a, __m512i b);
__m512 _mm512_permutexvar_ps(__m512i lanes, __m512 x);
__m512i _mm512_shuffle_epi8(__m512i x, __m512i order);
__m512i _mm512_maddubs_epi16(__m512i unsigned_bytes, __m512i signed_bytes);
__m512i _mm512_madd_epi16(__m512i a, __m512i b);
__m512i _mm512_dpbusd_epi32(__m512i sums, __m512i unsigned_bytes, __m512i signed_bytes);
__m256i _mm256_loadu_si256(const __m256i *from);
void _mm256_storeu_si256(__m256i *to, __m256i x);
void _mm512_stream_si512(void *to, __m512i x);
void _mm_sfence(void);

void _tile_loadconfig(const void *config);
void _tile_zero(int tile);
void _tile_loadd(int tile, const void *from, unsigned long stride);
#define _tile_stream_loadd _tile_loadd
void _tile_stored(int tile, void *to, unsigned long stride);
void _tile_dpbf16ps(int sums, int a, int b);
void _tile_dpbssd(int sums, int a, int b);

#endif
