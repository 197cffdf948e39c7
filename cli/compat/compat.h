// The command lines of Ludwig, UER-py and Ray Tune, translated into the library's options.
#ifndef CB_CLI_COMPAT_COMPAT_H
#define CB_CLI_COMPAT_COMPAT_H

#include "cli/arguments.h"

// flags.c: adds their flags, and their spellings of ours, to the list of cb_flags_load().
cb_status cb_compat_add_flags(const char *command, json_t *flags, cb_error *err);

// translate.c: reads the config file, ours or Ludwig's, and turns their flags into ours.
cb_status cb_compat_translate(cb_arguments *arguments, cb_error *err);

// ludwig.c: whether the config file is a Ludwig model definition, of version 0.2.1 or current.
bool cb_is_ludwig_definition(cb_arguments *arguments);

// Refuses what would be another model, and warns of each other key that it does not implement.
cb_status cb_ludwig_translate(cb_arguments *arguments, cb_error *err);

#endif
