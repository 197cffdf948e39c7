// The GEMM micro-kernel, as in BLIS: it computes one MR x NR tile of c from two packed panels.
//
// A panel is [steps][width] 32-bit words. A word is one float, or two bf16 values that follow one
// another in depth, the earlier in the low half; so a step is one or two of the depth. Panels are
// padded with zeros to their full width and to a whole step.
//
// A matrix unit such as AMX takes a run of CB_RUN steps at once. Its panels are padded to whole
// runs, and in a bf16 panel a each run is transposed: [steps / CB_RUN][width][CB_RUN].
//
// In int8 a word is four bytes, and each row of a and column of b has a scale. Panel a is then
// [width][steps] at some row stride, with zeros after each row up to a whole run; so b's padding
// may hold anything. The bytes of a are signed, within CB_INT8_LIMIT. Those of b are the
// micro-kernel's zero_point plus a number within its b_limit.
#ifndef CB_CPU_KERNELS_MICRO_KERNEL_H
#define CB_CPU_KERNELS_MICRO_KERNEL_H

#include "core/backend.h"

enum {
    CB_MICRO_TILE_MOST = 64, // no tile has more rows or columns
    CB_PANEL_SLACK = 256,    // words past its panel that a kernel may load and ignore
    CB_RUN = 16,             // steps
    CB_INT8_LIMIT = 127,
};

// 32 bits of any kind, free to alias all.
typedef uint32_t __attribute__((may_alias)) cb_word;

// Words as [rows][steps], at any strides. A panel's are 1 and its width.
typedef struct {
    const cb_word *words;
    size_t row_stride, step_stride;
} cb_strided;

// c[rows][the tile's columns] = (add ? c : 0) + a * b, in fp32. A packed panel starts on a
// 64-byte boundary, and a and b lie a multiple of CB_RUN steps into theirs.
typedef struct {
    cb_strided a; // a whole panel, unless the micro-kernel takes strides
    const cb_word *b;
    float *c;
    size_t c_stride;
    int rows, steps;
    bool add;
    const cb_word *ahead; // memory that a later call will need, to be prefetched meanwhile
    int ahead_count;
    // In int8, a * b is (the exact sum - zero_point * a_sums[i]) * a_scales[i] * b_scales[j].
    const float *a_scales, *b_scales; // NULL b_scales are 1
    const int32_t *a_sums;            // NULL ones are 0
} cb_micro_kernel_args;

typedef struct cb_micro_kernel cb_micro_kernel;
struct cb_micro_kernel {
    char name[48];
    cb_type type;      // of the panels
    int rows, columns; // MR and NR, the widths of panels a and b; columns is even
    int steps;         // KC: the most in one call that suits the caches
    void (*multiply)(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call);
    bool takes_runs;           // then its columns are a whole number of runs of depth
    bool takes_strides;        // and fewer rows, so that a needs no packing
    bool spreads_prefetch;     // over its steps, so that the arithmetic hides it
    bool is_emulated;          // by other instructions, and so slower than fp32
    int b_limit, zero_point;   // in int8
    void (*blis_kernel)(void); // that `multiply` calls, if it is BLIS's
    const void *blis_context;
};

// For a micro-kernel that cannot spread the prefetching over its steps.
static inline __attribute__((always_inline)) void cb_fetch_ahead(const cb_micro_kernel_args *call) {
    for (int i = 0; i < call->ahead_count; i += 64 / sizeof(cb_word))
        __builtin_prefetch(call->ahead + i, 0, 2);
}

static inline int cb_depth_of_step(cb_type type) {
    return type == CB_I8 ? 4 : type == CB_BF16 ? 2 : 1;
}

static inline int cb_steps_of(cb_type type, int depth) {
    return (depth + cb_depth_of_step(type) - 1) / cb_depth_of_step(type);
}

#endif
