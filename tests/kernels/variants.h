// The sets of kernels that can be tested on this processor.
#ifndef CB_TESTS_VARIANTS_H
#define CB_TESTS_VARIANTS_H

#include "cpu/kernels/isa.h"

typedef struct {
    const char *name;
    cb_kernels kernels;
    bool is_model; // runs on a software model, not on the real instructions
} variant;

// An exact sum, with the sum of its terms' sizes, which bounds a variant's rounding.
typedef struct {
    double value, size;
} exact_sum;

enum { MOST_VARIANTS = CB_ISA_COUNT + 5 };

// Plain C, then each instruction set that the processor has, then the software models: those
// that differ in this precision, or else in fp32 or bf16.
int list_variants_for(variant variants[MOST_VARIANTS], cb_type type);
int list_variants(variant variants[MOST_VARIANTS]);

// `isa` is CB_ISA_AVX512 or above.
variant model_of(cb_isa isa);

// An fp32 micro-kernel in plain C with the shape of BLIS's AVX-512 kernel, and as strict about
// alignment.
extern const cb_micro_kernel SKX_MODEL_UKERNEL;

#endif
