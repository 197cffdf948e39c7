// The processor's peak FLOP rate and memory bandwidth, measured on the thread pool.
#ifndef CB_CPU_PROBE_H
#define CB_CPU_PROBE_H

#include "cpu/cpu.h"

typedef struct {
    double flops;        // a second, multiplying registers on all threads
    double thread_flops; // the same on one thread alone
    double bytes;        // a second, read from memory on all threads
} cb_peak;

// Takes about `seconds`.
cb_status cb_cpu_probe(cb_isa ceiling, cb_type type, double seconds, cb_peak *peak, cb_error *err);

#endif
