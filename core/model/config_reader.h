// The values in a config.json, checked. A key that is missing or null takes the fallback, which is
// Transformers' default.
#ifndef CB_MODEL_CONFIG_READER_H
#define CB_MODEL_CONFIG_READER_H

#include "core/backend.h"
#include "core/io/json.h"

typedef struct {
    const json_t *json;
    const char *path;
    cb_error *err;
} cb_config_reader;

// These two also take a NULL key.
cb_status cb_read_number(cb_config_reader r, const char *key, double fallback, double least,
                         double most, double *number);
cb_status cb_read_count(cb_config_reader r, const char *key, int fallback, int least, int most,
                        int *count);
cb_status cb_read_boolean(cb_config_reader r, const char *key, bool fallback, bool *flag);
const char *cb_read_string(cb_config_reader r, const char *key, const char *fallback);
cb_status cb_read_activation(cb_config_reader r, const char *key, cb_activation *activation);

#endif
