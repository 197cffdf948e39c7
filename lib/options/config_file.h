// A command's settings in YAML, with its flags as keys.
#ifndef CB_LIB_OPTIONS_CONFIG_FILE_H
#define CB_LIB_OPTIONS_CONFIG_FILE_H

#include <jansson.h>

#include "core/io/yaml.h"
#include "lib/options/options.h"

// Start with the first three set.
typedef struct {
    const cb_usage *usage;
    void *settings;
    cb_given options; // the caller's, which win

    cb_yaml yaml;
    json_t
        *given; // by name, the texts that it has given each option; the settings point into these
} cb_config_file;

// Takes each key of the document as a flag.
cb_status cb_config_file_apply(cb_config_file *file, cb_error *err);
// Sets one option to a text, or to a node's value; a list stands for its items with commas between.
// A failure is blamed on the node. The second does nothing for NULL.
cb_status cb_config_file_set(cb_config_file *file, const yaml_node_t *node, const char *name,
                             const char *text, cb_error *err);
cb_status cb_config_file_take(cb_config_file *file, const yaml_node_t *node, const char *name,
                              cb_error *err);
// Whether the file or the command line gives the option of this name.
bool cb_config_file_gives(const cb_config_file *file, const char *name);
// Sets an option that neither gives. The text must outlive the settings.
cb_status cb_config_file_default(cb_config_file *file, const char *name, const char *text,
                                 cb_error *err);
void cb_config_file_free(cb_config_file *file);

// Appends every option of the group that has a value. `settings` is the command's.
cb_status cb_config_file_format(const cb_option_group *group, const void *settings, cb_buffer *yaml,
                                cb_error *err);

#endif
