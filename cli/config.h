// The program reads a config file itself, as it may hold the program's own flags and other
// trainers' settings. Each value is checked here, so that an error names its line.
#ifndef CB_CLI_CONFIG_H
#define CB_CLI_CONFIG_H

#include "cli/arguments.h"

// Reads the YAML of --config or --config-text, and starts the arguments' `config` if there is any.
cb_status cb_config_open(cb_arguments *arguments, cb_error *err);
// Takes each key of it as a flag.
cb_status cb_config_take_all(cb_arguments *arguments, cb_error *err);

// Sets a flag to a node's value, unless that is null.
cb_status cb_config_take(cb_arguments *arguments, const yaml_node_t *node, const char *name,
                         cb_error *err);
// Sets a flag to a text. A failure is blamed on the node.
cb_status cb_config_set(cb_arguments *arguments, const yaml_node_t *node, const char *name,
                        const char *text, cb_error *err);

#endif
