// The fp32 tile, which is BLIS's micro-kernel.
#ifndef CB_CPU_BLIS_H
#define CB_CPU_BLIS_H

#include "cpu/kernels/isa.h"

// The tile of the best sub-configuration that the processor's features and the ceiling allow.
// BLIS can be configured once in a process, so the first call's ceiling holds for later ones.
cb_micro_kernel cb_blis_micro_kernel(cb_isa ceiling);

// A tile over bli_sgemm, which cb_blis_micro_kernel gives for a BLIS whose insides it cannot trust.
cb_micro_kernel cb_blis_fallback_micro_kernel(void);

bool cb_blis_find_micro_kernel(cb_isa ceiling, cb_micro_kernel *kernel);

const char *cb_blis_version(void);

#endif
