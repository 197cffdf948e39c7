#include "lib/options/config_file.h"

#include <string.h>

#include "cli/terminal/display.h"
#include "core/base/arithmetic.h"
#include "core/io/file.h"
#include "core/io/json.h"
#include "lib/options/value.h"

// Either of a pair on the command line sets the other aside, which might otherwise overrule it.
static const char *const RIVALS[][2] = {{"epochs", "max-steps"},
                                        {"warmup-ratio", "warmup-steps"},
                                        {"header", "no-header"},
                                        {"data", "train"}};

static bool is_overruled(const cb_config_file *file, const char *name) {
    for (size_t i = 0; i < CB_COUNT(RIVALS); i++)
        for (int side = 0; side < 2; side++)
            if (strcmp(name, RIVALS[i][side]) == 0 &&
                cb_options_have(file->usage, file->options, RIVALS[i][!side]))
                return true;
    return false;
}

static cb_status find(cb_config_file *file, const yaml_node_t *node, const char *name,
                      cb_option_match *found, cb_error *err) {
    *found = cb_options_find(file->usage, cb_text_of(name + strspn(name, "-")));
    if (found->option && found->unlikeness == 0 && strcmp(found->option->name, "config") != 0)
        return CB_OK;
    if (found->option && found->unlikeness > 0)
        return cb_yaml_refuse(&file->yaml, node, err,
                              "%s has no setting \"%.100s\". Did you mean %s?", file->usage->name,
                              name, found->option->name);
    return cb_yaml_refuse(
        &file->yaml, node, err,
        "%s has no setting \"%.100s\". The keys are its flags: see corebert %s --help.",
        file->usage->name, name, file->usage->name);
}

static cb_status assign(cb_config_file *file, cb_option_match found, const char *name,
                        const char *text, cb_error *err) {
    void *field = (char *)file->settings + found.offset;
    if (found.option->type != CB_SWITCH)
        return cb_value_parse(found.option, cb_text_of(name), text, field, err);
    *(bool *)field = (strcmp(text, "true") == 0) != found.option->negates;
    return CB_OK;
}

cb_status cb_config_file_set(cb_config_file *file, const yaml_node_t *node, const char *name,
                             const char *text, cb_error *err) {
    cb_option_match found;
    CB_TRY(find(file, node, name, &found, err));
    if (is_overruled(file, found.option->name))
        return CB_OK;
    json_t *copy = json_string_nocheck(text);
    file->given = file->given ? file->given : json_object();
    if (!json_object_get(file->given, found.option->name))
        json_object_set_new(file->given, found.option->name, json_array());
    json_array_append_new(json_object_get(file->given, found.option->name), copy);
    CB_TRY(cb_json_memory(err));
    if (assign(file, found, name, json_string_value(copy), err) != CB_OK)
        return cb_yaml_refuse(&file->yaml, node, err, "%s", err->message);
    return CB_OK;
}

bool cb_config_file_gives(const cb_config_file *file, const char *name) {
    return json_object_get(file->given, name) || cb_options_have(file->usage, file->options, name);
}

cb_status cb_config_file_default(cb_config_file *file, const char *name, const char *text,
                                 cb_error *err) {
    const cb_option_match found = cb_options_find(file->usage, cb_text_of(name));
    return found.option && found.unlikeness == 0 ? assign(file, found, name, text, err) : CB_OK;
}

cb_status cb_config_file_take(cb_config_file *file, const yaml_node_t *node, const char *name,
                              cb_error *err) {
    cb_option_match found;
    if (cb_yaml_is_null(node))
        return CB_OK;
    CB_TRY(find(file, node, name, &found, err));
    bool truth = false;
    if (found.option->type == CB_SWITCH && !cb_yaml_truth(node, &truth))
        return cb_yaml_refuse(&file->yaml, node, err, "%s takes true or false.", name);
    if (found.option->type == CB_SWITCH || cb_yaml_text(node))
        return cb_config_file_set(file, node, name,
                                  found.option->type != CB_SWITCH ? cb_yaml_text(node)
                                  : truth                         ? "true"
                                                                  : "false",
                                  err);
    char list[CB_PATH_SIZE] = "";
    for (size_t i = 0; i < cb_yaml_size(node); i++) {
        const char *item = cb_yaml_text(cb_yaml_item(&file->yaml, node, i));
        if (!item || node->type != YAML_SEQUENCE_NODE)
            return cb_yaml_refuse(
                &file->yaml, node, err,
                "%s takes one value, or a list of them. Write it as its flag takes it.", name);
        cb_string_append(list, sizeof list, "%s%s", i > 0 ? "," : "", item);
    }
    return cb_config_file_set(file, node, name, list, err);
}

cb_status cb_config_file_apply(cb_config_file *file, cb_error *err) {
    cb_yaml *yaml = &file->yaml;
    for (size_t i = 0; i < cb_yaml_size(yaml->root); i++) {
        const yaml_node_t *key = cb_yaml_key(yaml, yaml->root, i);
        cb_option_match found;
        CB_TRY(find(file, key, cb_yaml_text(key), &found, err));
        CB_TRY(
            cb_config_file_take(file, cb_yaml_item(yaml, yaml->root, i), cb_yaml_text(key), err));
    }
    return CB_OK;
}

void cb_config_file_free(cb_config_file *file) {
    cb_yaml_free(&file->yaml);
    json_decref(file->given);
    file->given = NULL;
}

// Text is written as JSON has it, which YAML reads alike once every control is escaped. YAML 1.1
// wants a point in "2e-05".
static cb_status spell_value(const cb_option *option, const char *text, cb_buffer *yaml,
                             cb_error *err) {
    if (option->type == CB_STRING || option->type == CB_CHARACTER) {
        json_t *string = cb_json_string(text);
        const cb_status status = cb_display_json(string, yaml, err);
        json_decref(string);
        return status;
    }
    const char *exponent =
        option->type == CB_NUMBER && !strchr(text, '.') ? strchr(text, 'e') : NULL;
    if (exponent)
        return cb_buffer_printf(yaml, err, "%.*s.0%s\n", (int)(exponent - text), text, exponent);
    return cb_buffer_printf(yaml, err, "%s\n", text);
}

cb_status cb_config_file_format(const cb_option_group *group, const void *settings, cb_buffer *yaml,
                                cb_error *err) {
    for (const cb_option *option = group->options; option->name; option++) {
        char text[CB_PATH_SIZE];
        if (!cb_value_format(option, (const char *)settings + group->offset + option->offset, text))
            continue;
        CB_TRY(cb_buffer_printf(yaml, err, "%s: ", option->name));
        CB_TRY(spell_value(option, text, yaml, err));
    }
    return CB_OK;
}
