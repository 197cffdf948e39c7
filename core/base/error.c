#include "core/base/error.h"

void cb_error_set(cb_error *err, const char *format, ...) {
    cb_error next;
    CB_FORMAT_INTO(next.message, format);
    *err = next;
}
