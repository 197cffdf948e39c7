// The CPU backend. Use it from thread 0 of a thread pool (core/base/thread_pool.h).
#ifndef CB_CPU_H
#define CB_CPU_H

#include "core/backend.h"
#include "cpu/kernels/isa.h"

enum { CB_CPU_TOKEN_BUDGET = 768 };

// Chooses the best kernels up to the ceiling, and unless told otherwise, bf16 where the processor
// multiplies it faster. With int8, that choice holds for the GEMMs that are not quantized, and
// activations are stored in bf16. Release the backend with its own destroy().
cb_status cb_cpu_open(cb_isa ceiling, cb_precision precision, cb_backend **backend, cb_error *err);

// The same over given kernels, for testing those that the processor would not choose.
cb_status cb_cpu_open_with(const cb_kernels *kernels, const cb_micro_kernel *ukernel, bool is_int8,
                           cb_backend **backend, cb_error *err);

#endif
