// A function that can fail returns a status and fills an error for the user to read.
#ifndef CB_BASE_ERROR_H
#define CB_BASE_ERROR_H

#include <stdarg.h>
#include <stdio.h>

// As corebert_status.
typedef enum {
    CB_OK = 0,
    CB_FAILED = 1,    // the run failed: memory, disk, network
    CB_BAD_INPUT = 2, // wrong usage, or a file that cannot be used
    CB_DIVERGED = 3,  // the loss or the weights are no longer finite
    CB_STOPPED = 75,  // stopped as asked, to be continued; no error
} cb_status;

// "FILE:LINE: what is wrong, with the bad value. What to do about it."
typedef struct {
    char message[2048];
} cb_error;

#define CB_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Formats the calling function's variable arguments, which follow `format`, into an array.
#define CB_FORMAT_INTO(array, format)                                                              \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf((array), sizeof(array), (format), arguments);                                    \
        va_end(arguments);                                                                         \
    } while (0)

// The arguments may include the error's present message, to add context to it.
void cb_error_set(cb_error *err, const char *format, ...) CB_PRINTF(2);

// Fills the error and yields the status: `return CB_FAIL(err, CB_BAD_INPUT, "...", ...);`
#define CB_FAIL(err, status, ...) (cb_error_set((err), __VA_ARGS__), (status))

#define CB_OUT_OF_MEMORY(err) CB_FAIL((err), CB_FAILED, "out of memory. Close other programs.")

// Returns from the calling function if the call fails.
#define CB_TRY(call)                                                                               \
    do {                                                                                           \
        const cb_status tried_ = (call);                                                           \
        if (tried_ != CB_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

#endif
