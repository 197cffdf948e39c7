// The AVX-VNNI micro-kernel's own source, over a software model of its one instruction.
#include <immintrin.h>
#include <stdint.h>

typedef uint32_t dwords __attribute__((vector_size(32)));
typedef uint8_t octets __attribute__((vector_size(32)));

static __m256i model_dpbusd(__m256i sums, __m256i unsigned_bytes, __m256i signed_bytes) {
    dwords total = (dwords)sums;
    for (int i = 0; i < 32; i++)
        total[i / 4] += (uint32_t)(((octets)unsigned_bytes)[i] * (int8_t)((octets)signed_bytes)[i]);
    return (__m256i)total;
}

#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 model_dpbusd // NOLINT(bugprone-reserved-identifier)
#define cb_kernels_fill_avxvnni fill_avxvnni_model
#include "cpu/kernels/avx2/vnni.c" // NOLINT(bugprone-suspicious-include)
