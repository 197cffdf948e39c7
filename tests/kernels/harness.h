// Checks every variant of a kernel against plain C, or times them all.
//
// A check is a function that makes its choices, asks for its arrays and calls one kernel. It is run
// on plain C and on the variant with the same choices and numbers, and then every array is
// compared. NaN surrounds each array and fills the gaps between its rows, and must stay untouched.
#ifndef CB_TESTS_HARNESS_H
#define CB_TESTS_HARNESS_H

#include "cpu/kernels/kernels.h"

typedef struct {
    const char *name;
    void (*run)(const cb_kernels *kernels);
} kernel_check;

// Choices. A check is run with every combination of its each() and each_edge() results, so it
// makes the same such calls every time. When it is timed it gets the typical values.
int each(int count, int typical);
int each_edge(int typical); // a size at or beside the edge of a vector or a tile
int any(int count, int typical);
int any_edge(int typical);
cb_type any_type(void);

// How far a variant's result may be from plain C's, relative to 1 + its size. A bf16 result may
// round the other way as well, unless it must be exact.
#define EXACT 0.0

// Arrays of normally distributed numbers. Only results may change. A view has any stride and
// address; floats are contiguous and aligned to 64 bytes.
cb_view given_view(cb_type type, int rows, int columns);
cb_view result_view(cb_type type, int rows, int columns, double tolerance);
float *given_floats(int count);
float *result_floats(int count, double tolerance);
// With NaN after them up to a multiple of CB_PAD, which the kernel may overwrite.
float *padded_result_floats(int count, double tolerance);
// Marks an operand. The check is repeated with a NaN, and with each infinity, in one of its places.
void poison(cb_view view, int rows, int columns);

// Wraps the kernel's call, which is repeated when it is timed.
#define CALL(call)                                                                                 \
    while (call_again())                                                                           \
    call
bool call_again(void);

// The program: the tests, or with --time a table of nanoseconds a call.
int run_checks(const kernel_check *checks, int count, int argc, char **argv);

#endif
