// Instruction sets, and the choice of kernels by what the processor can run.
#ifndef CB_CPU_ISA_H
#define CB_CPU_ISA_H

#include "cpu/kernels/kernels.h"

// Each names a set of the processor's features. A later one is preferred.
typedef enum {
    CB_ISA_BEST, // as a ceiling: none
    CB_ISA_GENERIC,
    CB_ISA_NEON,
    CB_ISA_NEON_DOT,
    CB_ISA_NEON_I8MM,
    CB_ISA_AVX2,
    CB_ISA_AVX_VNNI,
    CB_ISA_AVX512,
    CB_ISA_AVX512_VNNI,
    CB_ISA_AVX512_BF16,
    CB_ISA_AMX,
    CB_ISA_COUNT,
} cb_isa;

// By cb_isa; ends with NULL.
extern const char *const CB_ISA_NAMES[];

// The best one whose features the processor, the system and the ceiling all allow.
cb_isa cb_isa_choose(cb_isa ceiling);

// This one, less the features that add nothing to the kernels of this precision.
cb_isa cb_isa_for(cb_isa isa, cb_type type);

// Whether it multiplies bf16 faster than fp32 on this processor.
bool cb_isa_prefers_bf16(cb_isa isa);
// Whether int8 is known to be faster than either.
bool cb_isa_prefers_int8(cb_isa isa);

// `isa` is a result of cb_isa_choose.
void cb_kernels_fill(cb_kernels *kernels, cb_isa isa);

#endif
