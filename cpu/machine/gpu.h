// Whether a machine has an NVIDIA GPU and its driver, judged by files alone.
#ifndef CB_CPU_GPU_H
#define CB_CPU_GPU_H

#include "cpu/doctor/findings.h"

typedef struct {
    int devices;
    bool has_library; // the driver's libcuda.so.1
} cb_gpus;

// `sysroot` may be NULL.
cb_gpus cb_gpus_examine(const char *sysroot);

// Adds no-gpu, which is harmless. `reason` says why a GPU would not be used; `fix` may be NULL.
void cb_check_gpus(cb_findings *findings, cb_gpus gpus, const char *reason, const char *fix);

#endif
