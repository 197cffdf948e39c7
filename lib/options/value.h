// The value of one option, from its text.
#ifndef CB_LIB_OPTIONS_VALUE_H
#define CB_LIB_OPTIONS_VALUE_H

#include "core/base/text.h"
#include "lib/options/options.h"

// Fills the option's field. An error starts with `flag`, the option as typed.
cb_status cb_value_parse(const cb_option *option, cb_text flag, const char *text, void *field,
                         cb_error *err);

// The reverse, in CB_PATH_SIZE bytes. Returns false if the field holds no value
// that the option could have given it. A path is made absolute.
bool cb_value_format(const cb_option *option, const void *field, char *text);

// Appends what the option takes: "a whole number from 1 to 512", "auto, cpu or cuda".
void cb_value_describe(const cb_option *option, char *string, size_t capacity);

#endif
