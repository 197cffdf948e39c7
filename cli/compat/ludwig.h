// A Ludwig model definition, of version 0.2.1 or current, as the settings of `train` or `tune`.
#ifndef CB_CLI_COMPAT_LUDWIG_H
#define CB_CLI_COMPAT_LUDWIG_H

#include "cli/arguments.h"

// Whether the config file is one.
bool cb_is_ludwig_definition(cb_arguments *arguments);

// Refuses what would be another model, and warns of each other key that it does not implement.
cb_status cb_ludwig_translate(cb_arguments *arguments, cb_error *err);

#endif
