// The vector kernels are written once, over the compiler's vector types, and compiled for each
// instruction set. An instruction set's folder defines LANES, the micro-kernel's TILE_ROWS and
// TILE_VECTORS and its KC in fp32, FP32_STEPS. It then includes this file and supplies the
// primitives declared here.
#ifndef CB_CPU_VECTOR_LANES_H
#define CB_CPU_VECTOR_LANES_H

#include "core/base/arithmetic.h"
#include "cpu/kernels/kernels.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 24")
// Counts v up to `vectors`. The bound is a constant because clang unrolls a loop before it knows
// `vectors`, and would then keep the arrays in memory.
#define EACH_VECTOR UNROLLED for (int v = 0; v < TILE_VECTORS; v++) if (v < vectors)

enum { SPAN = TILE_VECTORS * LANES }; // the columns of a tile

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef int32_t flags __attribute__((vector_size(4 * LANES))); // from comparisons: 0 or -1

INLINE floats splat(float value);
INLINE words splat_word(uint32_t value);
INLINE floats multiply_add(floats a, floats b, floats c); // a * b + c, rounded once
INLINE floats square_root(floats x);
INLINE float sum_lanes(floats x);
INLINE float largest_lane(floats x);
INLINE flags larger(flags a, flags b);             // as integers
INLINE floats exchange(floats x, int distance);    // lane i gets lane i ^ distance, a power of two
INLINE words transpose_quads(words x);             // the 4 x 4 bytes of each four lanes
INLINE void store_bytes(uint8_t *to, words x);     // the lowest of each lane
INLINE words load_halves(const uint16_t *from);    // LANES of them, zero-extended
INLINE void store_halves(uint16_t *to, words x);   // each below 65536
INLINE void store_streaming(cb_word *to, words x); // `to` is aligned to the vector's size
INLINE void fence_streaming(void);
// An instruction set that defines NATIVE_BF16 supplies these too.
INLINE floats add_pair_products(floats sums, words a, words b); // a lane is two bf16 values
INLINE words narrow(floats x); // to the nearest bf16, in the low half of each lane
INLINE void store_narrowed(uint16_t *to, floats x);

INLINE words lane_numbers(void) {
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    words lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

// For transpose_quads(): the byte of its four lanes that each byte comes from.
INLINE words quad_order(void) {
    return 0x0c080400 + (lane_numbers() & 3) * 0x01010101;
}

INLINE flags first_lanes(int count) {
    return (flags)lane_numbers() < count;
}

INLINE floats choose(flags which, floats yes, floats no) {
    return (floats)((which & (flags)yes) | (~which & (flags)no));
}

INLINE floats zero_unless(flags which, floats x) {
    return (floats)(which & (flags)x);
}

// `count` lanes are moved, or all if it is more; the others load as zero. Short moves go through
// a function of their own, which keeps the whole ones in registers.
static __attribute__((noinline, unused)) floats load_few(const void *from, size_t bytes) {
    floats x = {0};
    memcpy(&x, from, bytes);
    return x;
}

static __attribute__((noinline, unused)) void store_few(void *to, floats x, size_t bytes) {
    memcpy(to, &x, bytes);
}

INLINE floats load(const void *from, int count) {
    if (__builtin_expect(count < LANES, 0))
        return load_few(from, count * sizeof(float));
    floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(void *to, floats x, int count) {
    if (__builtin_expect(count < LANES, 0))
        store_few(to, x, count * sizeof(float));
    else
        memcpy(to, &x, sizeof x);
}

#ifndef NATIVE_BF16
INLINE floats add_pair_products(floats sums, words a, words b) {
    sums = multiply_add((floats)(a & 0xffff0000U), (floats)(b & 0xffff0000U), sums);
    return multiply_add((floats)(a << 16), (floats)(b << 16), sums);
}

INLINE words narrow(floats x) {
    const words bits = (words)x;
    const words rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    const flags is_nan = (flags)(bits & 0x7fffffff) > 0x7f800000;
    return (words)choose(is_nan, (floats)splat_word(0x7fc0), (floats)rounded);
}

INLINE void store_narrowed(uint16_t *to, floats x) {
    store_halves(to, narrow(x));
}
#endif

// From the view's first row.
INLINE floats view_load(cb_view view, int column, int count) {
    if (view.type != CB_BF16)
        return load((const float *)view.data + column, count);
    const uint16_t *from = (const uint16_t *)view.data + column;
    if (__builtin_expect(count >= LANES, 1))
        return (floats)(load_halves(from) << 16);
    uint16_t few[LANES] = {0};
    memcpy(few, from, count * sizeof *few);
    return (floats)(load_halves(few) << 16);
}

// From the low half of each lane.
INLINE void store_bf16(uint16_t *to, words x, int count) {
    if (__builtin_expect(count >= LANES, 1)) {
        store_halves(to, x);
        return;
    }
    uint16_t few[LANES];
    store_halves(few, x);
    memcpy(to, few, count * sizeof *few);
}

INLINE void view_store(cb_view view, int column, floats x, int count) {
    if (view.type != CB_BF16)
        store((float *)view.data + column, x, count);
    else if (__builtin_expect(count >= LANES, 1))
        store_narrowed((uint16_t *)view.data + column, x);
    else
        store_bf16((uint16_t *)view.data + column, narrow(x), count);
}

#endif
