#include "core/model/config_reader.h"

#include "core/base/arithmetic.h"

cb_status cb_read_number(cb_config_reader r, const char *key, double fallback, double least,
                         double most, double *number) {
    const json_t *value = key ? json_object_get(r.json, key) : NULL;
    const bool is_set = value && !json_is_null(value);
    *number = is_set ? json_number_value(value) : fallback;
    if (is_set && !json_is_number(value))
        return CB_FAIL(r.err, CB_BAD_INPUT, "%s: \"%s\" is not a number. Correct it.", r.path, key);
    if (least == most && *number != least)
        return CB_FAIL(r.err, CB_BAD_INPUT, "%s: \"%s\" is %.9g, but must be %.9g. Correct it.",
                       r.path, key, *number, least);
    if (*number < least || *number > most)
        return CB_FAIL(r.err, CB_BAD_INPUT,
                       "%s: \"%s\" is %.9g, but must be from %.9g to %.9g. Correct it.", r.path,
                       key, *number, least, most);
    return CB_OK;
}

cb_status cb_read_count(cb_config_reader r, const char *key, int fallback, int least, int most,
                        int *count) {
    double number;
    CB_TRY(cb_read_number(r, key, fallback, least, most, &number));
    if (number != floor(number))
        return CB_FAIL(r.err, CB_BAD_INPUT, "%s: \"%s\" is %.9g, not a whole number. Correct it.",
                       r.path, key, number);
    *count = (int)number;
    return CB_OK;
}

const char *cb_read_string(cb_config_reader r, const char *key, const char *fallback) {
    const json_t *value = json_object_get(r.json, key);
    if (!value || json_is_null(value))
        return fallback;
    return json_is_string(value) ? json_string_value(value) : "(not a string)";
}

cb_status cb_read_activation(cb_config_reader r, const char *key, cb_activation *activation) {
    static const struct {
        const char *name;
        cb_activation activation;
    } known[] = {{"gelu", CB_GELU},           {"gelu_python", CB_GELU},
                 {"gelu_new", CB_GELU_TANH},  {"gelu_pytorch_tanh", CB_GELU_TANH},
                 {"gelu_fast", CB_GELU_TANH}, {"relu", CB_RELU}};
    const char *name = cb_read_string(r, key, "gelu");
    for (size_t i = 0; i < CB_COUNT(known); i++) {
        *activation = known[i].activation;
        if (strcmp(known[i].name, name) == 0)
            return CB_OK;
    }
    return CB_FAIL(r.err, CB_BAD_INPUT,
                   "%s: \"%s\" is \"%.60s\", which corebert lacks. Choose a model with "
                   "gelu, gelu_new or relu.",
                   r.path, key, name);
}

cb_status cb_read_boolean(cb_config_reader r, const char *key, bool fallback, bool *flag) {
    const json_t *value = json_object_get(r.json, key);
    *flag = json_is_boolean(value) ? json_is_true(value) : fallback;
    if (value && !json_is_null(value) && !json_is_boolean(value))
        return CB_FAIL(r.err, CB_BAD_INPUT, "%s: \"%s\" is neither true nor false. Correct it.",
                       r.path, key);
    return CB_OK;
}
