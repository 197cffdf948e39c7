#include "core/base/log.h"

#include <stdarg.h>
#include <stdio.h>

void cb_log(const cb_logger *sink, cb_level level, const char *format, ...) {
    if (!sink || !sink->message)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sink->message(sink->context, level, text);
}
