// A command's settings in YAML, with its options as keys.
#ifndef CB_LIB_OPTIONS_CONFIG_FILE_H
#define CB_LIB_OPTIONS_CONFIG_FILE_H

#include "core/io/yaml.h"
#include "lib/options/options.h"

// Start with the first two set, and read the third.
typedef struct {
    const cb_usage *usage;
    cb_given options; // the caller's, which win
    cb_yaml yaml;
    json_t *values; // by option, a list of the texts that it gave; the settings point into these
} cb_config_file;

// Takes each key of the document as an option. Read the caller's own after it.
cb_status cb_config_file_apply(cb_config_file *file, void *settings, cb_error *err);
// Whether the file or the caller gives the option of this name.
bool cb_config_file_gives(const cb_config_file *file, const char *name);
void cb_config_file_free(cb_config_file *file);

// Appends a line that gives the option the text of cb_value_format().
cb_status cb_config_file_append(cb_buffer *yaml, const cb_option *option, const char *text,
                                cb_error *err);

#endif
