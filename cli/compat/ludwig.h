// A Ludwig model definition, of version 0.2.1 or current, as the settings of `train`.
#ifndef CB_CLI_COMPAT_LUDWIG_H
#define CB_CLI_COMPAT_LUDWIG_H

#include "lib/options/config_file.h"

bool cb_is_ludwig_definition(cb_yaml *yaml);

// Refuses what would be another model, and warns of each other key that it does not implement.
cb_status cb_ludwig_apply(cb_config_file *file, cb_error *err);

#endif
