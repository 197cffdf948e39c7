#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void cb_error_set(cb_error *err, const char *format, ...) {
    cb_error next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *err = next;
}
