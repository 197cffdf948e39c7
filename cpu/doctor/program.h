// How another process was started, as far as that bears on its use of the cores.
#ifndef CB_CPU_DOCTOR_PROGRAM_H
#define CB_CPU_DOCTOR_PROGRAM_H

#include <stdbool.h>

#include "core/base/text.h"

typedef struct {
    cb_buffer environment; // NAME=VALUE, each with its NUL
    int unreadable;        // the errno that kept the environment from being read, or 0
    int threads;           // that its command line asks for with --threads, or 0
    bool uses_gpu;
} cb_program;

// `root` is the sysroot, or "".
cb_program cb_program_read(const char *root, int pid);
void cb_program_free(cb_program *program);

// The value, which is anybody's text; or NULL.
const char *cb_program_variable(const cb_program *program, const char *name);

#endif
