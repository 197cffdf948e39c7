// BLIS's fp32 micro-kernel.
#ifndef CB_CPU_BLIS_H
#define CB_CPU_BLIS_H

#include "cpu/kernels/isa.h"

// BLIS chooses one sub-configuration for the whole process, which the host may share. This sets
// `ukernel` only if that one suits the instruction set that the ceiling allows.
bool cb_blis_find_micro_kernel(cb_isa ceiling, cb_micro_kernel *ukernel);

const char *cb_blis_version(void);

#endif
