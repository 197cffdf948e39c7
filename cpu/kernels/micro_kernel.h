// The GEMM micro-kernel, as in BLIS: it computes one MR x NR tile of c from two packed panels.
//
// A panel is [steps][width] 32-bit words. A word is one float, or two bf16 values that follow one
// another in depth, the earlier in the low half; so a step is one or two of the depth. Panels are
// padded with zeros to their full width and to a whole step.
//
// A matrix unit such as AMX takes a run of CB_RUN steps at once. Its panels are padded to whole
// runs, and in panel a each run is transposed: [steps / CB_RUN][width][CB_RUN].
#ifndef CB_CPU_KERNELS_MICRO_KERNEL_H
#define CB_CPU_KERNELS_MICRO_KERNEL_H

#include "core/backend.h"

enum {
    CB_MICRO_TILE_MOST = 64, // no tile has more rows or columns
    CB_PANEL_SLACK = 256,    // words past its panel that a kernel may load and ignore
    CB_RUN = 16,             // steps
};

// 32 bits of either kind, free to alias both.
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
    void (*blis_kernel)(void); // that `multiply` calls, if it is BLIS's
    const void *blis_context;
};

// For a micro-kernel that cannot spread the prefetching over its steps.
static inline __attribute__((always_inline)) void cb_fetch_ahead(const cb_micro_kernel_args *call) {
    for (int i = 0; i < call->ahead_count; i += 64 / sizeof(cb_word))
        __builtin_prefetch(call->ahead + i, 0, 2);
}

static inline int cb_depth_of_step(cb_type type) {
    return type == CB_BF16 ? 2 : 1;
}

static inline int cb_steps_of(cb_type type, int depth) {
    return type == CB_BF16 ? (depth + 1) / 2 : depth;
}

#endif
