// A search's space, from YAML:
//
//     lr: {log-uniform: [1e-5, 1e-4]}
//     batch-size: {choice: [16, 32]}    # or just [16, 32]
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/options/options.h"
#include "lib/tune/tuner.h"

static const char FOR_SMOKE_TEST[] = "lr: {log-uniform: [1e-4, 3e-3]}\nbatch-size: [16, 32, 64]\n"
                                     "epochs: [2, 3, 4, 5]\nweight-decay: {uniform: [0, 0.3]}\n";

cb_json_excerpt cb_value_text(const json_t *value) {
    cb_json_excerpt excerpt = {""};
    if (json_is_string(value))
        cb_string_append(excerpt.text, sizeof excerpt.text, "%s", json_string_value(value));
    else if (json_is_integer(value))
        snprintf(excerpt.text, sizeof excerpt.text, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        snprintf(excerpt.text, sizeof excerpt.text, "%.9g", json_real_value(value));
    return excerpt;
}

// Appends each of the list's values, which the flag must take.
static cb_status read_values(cb_yaml *yaml, const yaml_node_t *list, const cb_option *option,
                             json_t *values, cb_error *err) {
    for (size_t i = 0; i < cb_yaml_size(list); i++) {
        const yaml_node_t *item = cb_yaml_item(yaml, list, i);
        const char *text = cb_yaml_text(item) ? cb_yaml_text(item) : "";
        cb_recipe recipe = {0};
        char canonical[CB_PATH_SIZE];
        if (cb_recipe_flag_set(&recipe, option, text, err) != CB_OK)
            return cb_yaml_refuse(yaml, item, err, "%s", err->message);
        if (option->type == CB_NUMBER) // with as many digits as the search's file keeps
            snprintf(canonical, sizeof canonical, "%.9g", strtod(text, NULL));
        else if (!cb_value_format(option, (char *)&recipe + option->offset, canonical))
            snprintf(canonical, sizeof canonical, "false");
        json_array_append_new(values, option->type == CB_NUMBER ? json_real(strtod(canonical, NULL))
                                      : option->type == CB_INTEGER
                                          ? json_integer(strtoll(canonical, NULL, 10))
                                          : json_string(canonical));
    }
    return cb_json_memory(err);
}

static cb_status take_range(cb_yaml *yaml, const yaml_node_t *node, cb_dimension *d,
                            cb_error *err) {
    d->low = json_number_value(json_array_get(d->choices, 0));
    d->high = json_number_value(json_array_get(d->choices, 1));
    if (json_array_size(d->choices) != 2 || !(d->low < d->high) || d->high - d->low > 1e15 ||
        (d->distribution == CB_LOG_UNIFORM && d->low <= 0))
        return cb_yaml_refuse(
            yaml, node, err,
            "%s: %s takes two numbers%s, the smaller first. For anything else, use choice.",
            d->name, CB_DISTRIBUTIONS[d->distribution],
            d->distribution == CB_LOG_UNIFORM ? " above 0" : "");
    json_decref(d->choices);
    d->choices = NULL;
    return CB_OK;
}

static cb_status read_dimension(cb_yaml *yaml, const yaml_node_t *node, const cb_option *option,
                                cb_dimension *d, cb_error *err) {
    const bool is_named = node->type == YAML_MAPPING_NODE && cb_yaml_size(node) == 1;
    const yaml_node_t *list = is_named ? cb_yaml_item(yaml, node, 0) : node;
    const char *name =
        is_named ? cb_yaml_text(cb_yaml_key(yaml, node, 0)) : CB_DISTRIBUTIONS[CB_CHOICES];
    name = name && strcmp(name, "loguniform") == 0 ? CB_DISTRIBUTIONS[CB_LOG_UNIFORM] : name;
    *d = (cb_dimension){option->name, .least = option->least, .most = option->most,
                        .is_integer = option->type == CB_INTEGER, .choices = json_array()};
    while (name && CB_DISTRIBUTIONS[d->distribution] &&
           cb_edit_distance(cb_text_of(name), CB_DISTRIBUTIONS[d->distribution]) != 0)
        d->distribution++;
    if (!name || !CB_DISTRIBUTIONS[d->distribution] || list->type != YAML_SEQUENCE_NODE ||
        cb_yaml_size(list) == 0)
        return cb_yaml_refuse(yaml, node, err,
                              "%s needs {uniform: [LOW, HIGH]}, {log-uniform: [LOW, HIGH]} or "
                              "{choice: [A, B, ...]}. Give a fixed value as a flag.",
                              option->name);
    CB_TRY(read_values(yaml, list, option, d->choices, err));
    return d->distribution == CB_CHOICES ? CB_OK : take_range(yaml, list, d, err);
}

static cb_status read_dimensions(cb_tuner *t, cb_yaml *yaml, cb_error *err) {
    const cb_train_settings *s = &t->settings;
    for (size_t i = 0; i < cb_yaml_size(yaml->root); i++) {
        const yaml_node_t *key = cb_yaml_key(yaml, yaml->root, i);
        const cb_option *option;
        if (cb_recipe_flag_find(cb_text_of(cb_yaml_text(key) ? cb_yaml_text(key) : ""), &option,
                                err) != CB_OK)
            return cb_yaml_refuse(yaml, key, err, "%s", err->message);
        const bool is_idle = strcmp(option->name, "epochs") == 0 && s->recipe.max_steps != CB_UNSET;
        if (!s->tuning.space && (is_idle || cb_config_file_gives(&s->source, option->name)))
            continue;
        if (is_idle || cb_options_have(s->source.usage, s->source.options, option->name))
            return cb_yaml_refuse(yaml, key, err,
                                  "%s is searched, but --%s fixes it. Leave one out.", option->name,
                                  is_idle ? "max-steps" : option->name);
        for (int other = 0; other < t->space.count; other++)
            if (t->space.dimensions[other].name == option->name)
                return cb_yaml_refuse(yaml, key, err, "%s is there twice. Remove one.",
                                      option->name);
        CB_TRY(read_dimension(yaml, cb_yaml_item(yaml, yaml->root, i), option,
                              &t->space.dimensions[t->space.count++], err));
    }
    return t->space.count > 0 ? CB_OK
                              : CB_FAIL(err, CB_BAD_INPUT,
                                        "there is nothing to search. Give --space a file that "
                                        "names some flags, or use `corebert train`.");
}

static void find_mutable(cb_tuner *t) {
    cb_dimension *first = t->space.dimensions, *end = first + t->space.count;
    bool counts_steps = cb_recipe_counts_steps(&t->settings.recipe);
    for (const cb_dimension *d = first; d < end; d++)
        counts_steps |= strcmp(d->name, "max-steps") == 0 || strcmp(d->name, "warmup-steps") == 0;
    for (cb_dimension *d = first; d < end; d++)
        d->is_mutable = cb_recipe_flag_can_change(d->name, counts_steps);
}

// From a file, or else from a text.
static cb_status read_space(cb_tuner *t, const char *path, const char *text, cb_error *err) {
    cb_yaml yaml = {0};
    cb_status status = path ? cb_yaml_read(&yaml, path, err)
                            : cb_yaml_parse(&yaml, cb_text_of(text), "the default space", err);
    if (status == CB_OK)
        status = read_dimensions(t, &yaml, err);
    cb_yaml_free(&yaml);
    find_mutable(t);
    return status;
}

// search.json has the space as JSON, which is YAML too.
static cb_status recall_space(cb_tuner *t, const char *folder, cb_error *err) {
    json_t *stored = NULL;
    cb_buffer text = {0};
    cb_status status =
        cb_json_read_versioned(folder, CB_SEARCH_FILE, CB_SEARCH_VERSION, &stored, err);
    if (status == CB_OK && json_is_object(json_object_get(stored, "space")))
        status = cb_json_line(json_object_get(stored, "space"), &text, err);
    if (status == CB_OK && text.size > 0)
        status = read_space(t, NULL, text.bytes, err);
    cb_buffer_free(&text);
    json_decref(stored);
    return status;
}

cb_status cb_tuner_read_space(cb_tuner *t, cb_error *err) {
    cb_train_settings *s = &t->settings;
    if (s->tuning.space || s->tuning.is_smoke_test)
        CB_TRY(read_space(t, s->tuning.space, FOR_SMOKE_TEST, err));
    for (const cb_dimension *d = t->space.dimensions; d < t->space.dimensions + t->space.count; d++)
        if (s->recipe.epochs == CB_UNSET &&
            (strcmp(d->name, "epochs") == 0 || strcmp(d->name, "max-steps") == 0))
            s->recipe.epochs = CB_USUAL_EPOCHS; // the trials' lengths are not ours to choose
    return CB_OK;
}

// It has the default recipe at its centre.
static cb_status make_default_space(cb_tuner *t, const cb_recipe *r, cb_error *err) {
    const double RATE_FACTOR = 2.5;
    const double spread = round(r->epochs / 3);
    char text[512];
    snprintf(
        text, sizeof text,
        "lr: {log-uniform: [%.9g, %.9g]}\nbatch-size: [%lld, %lld, %lld]\nepochs: [%g, %g, %g]\n",
        r->rate / RATE_FACTOR, r->rate * RATE_FACTOR, (long long)r->batch_size / 2,
        (long long)r->batch_size, (long long)r->batch_size * 2, r->epochs - spread, r->epochs,
        r->epochs + spread);
    if (t->settings.tuning.method != CB_GRID_SEARCH)
        cb_string_append(text, sizeof text, "weight-decay: {log-uniform: [%.9g, %.9g]}\n",
                         r->weight_decay / 10, r->weight_decay * 10);
    t->space.tries_centre = true;
    return read_space(t, NULL, text, err);
}

cb_status cb_tuner_complete_space(cb_tuner *t, const char *earlier_folder, cb_error *err) {
    const cb_recipe *chosen = &t->inputs.settings.recipe;
    t->recipe = t->settings.recipe;
    t->recipe.epochs = chosen->epochs, t->recipe.eval_interval = chosen->eval_interval;
    t->recipe.dropout = chosen->dropout;
    if (chosen->selection == CB_SELECT_BEST) // or else a trial with --early-stop may differ
        t->recipe.selection = CB_SELECT_BEST;
    if (t->settings.tuning.space || t->settings.tuning.is_smoke_test)
        return CB_OK;
    cb_space_free(&t->space);
    if (earlier_folder)
        CB_TRY(recall_space(t, earlier_folder, err));
    return t->space.count > 0 ? CB_OK : make_default_space(t, chosen, err);
}

cb_status cb_tuner_configure(const cb_tuner *t, const json_t *config, cb_recipe *recipe,
                             cb_error *err) {
    for (int i = 0; i < t->space.count; i++) {
        const char *name = t->space.dimensions[i].name;
        const cb_option *option;
        CB_TRY(cb_recipe_flag_find(cb_text_of(name), &option, err));
        CB_TRY(cb_recipe_flag_set(recipe, option, cb_value_text(json_object_get(config, name)).text,
                                  err));
    }
    return CB_OK;
}
