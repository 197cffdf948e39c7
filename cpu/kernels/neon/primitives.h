// AArch64 NEON: 32 registers of 4 floats.
#ifndef CB_CPU_NEON_PRIMITIVES_H
#define CB_CPU_NEON_PRIMITIVES_H

#include <arm_neon.h>

enum { LANES = 4, TILE_ROWS = 5, TILE_VECTORS = 4, FP32_STEPS = 256 };

#include "cpu/kernels/vector/lanes.h"

INLINE floats splat(float value) {
    return vdupq_n_f32(value);
}

INLINE words splat_word(uint32_t value) {
    return vdupq_n_u32(value);
}

INLINE floats multiply_add(floats a, floats b, floats c) {
    return vfmaq_f32(c, a, b);
}

INLINE floats square_root(floats x) {
    return vsqrtq_f32(x);
}

INLINE float sum_lanes(floats x) {
    return vaddvq_f32(x);
}

INLINE float largest_lane(floats x) {
    return vmaxvq_f32(x);
}

INLINE flags larger(flags a, flags b) {
    return vmaxq_s32(a, b);
}

INLINE floats exchange(floats x, int distance) {
    return distance == 1 ? vrev64q_f32(x) : vextq_f32(x, x, 2);
}

INLINE words transpose_quads(words x) {
    return (words)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)quad_order());
}

INLINE void store_bytes(uint8_t *to, words x) {
    const uint16x4_t halves = vmovn_u32(x);
    const uint8x8_t lowest = vmovn_u16(vcombine_u16(halves, halves));
    memcpy(to, &lowest, LANES);
}

INLINE words load_halves(const uint16_t *from) {
    return vmovl_u16(vld1_u16(from));
}

INLINE void store_halves(uint16_t *to, words x) {
    vst1_u16(to, vmovn_u32(x));
}

// Arm's cores notice a stream of whole lines by themselves.
INLINE void store_streaming(cb_word *to, words x) {
    store(to, (floats)x, LANES);
}

INLINE void fence_streaming(void) {}

#endif
