#include <stdlib.h>
#include <string.h>

#include "cli/compat/compat.h"
#include "cli/config.h"
#include "cli/terminal/console.h"
#include "core/base/log.h"
#include "core/io/file.h"
#include "core/io/json.h"

static const char *get_or(const cb_arguments *a, const char *name, const char *otherwise) {
    const char *value = cb_arguments_get(a, name);
    return value ? value : otherwise;
}

// ---- Ludwig

static cb_status set_logging_level(const cb_arguments *a, cb_error *err) {
    const char *level = get_or(a, "logging-level", "info");
    if (cb_edit_distance(cb_text_of(level), "critical error warning") == 0)
        cb_console_be_quiet();
    else if (cb_edit_distance(cb_text_of(level), "info debug notset") != 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--logging-level takes critical, error, warning, info, debug or notset, not "
                       "\"%.200s\".",
                       level);
    return CB_OK;
}

static cb_status translate_ludwig(cb_arguments *a, cb_error *err) {
    CB_TRY(set_logging_level(a, err));
    if (cb_arguments_is_on(a, "comet"))
        cb_log(CB_WARNING, "--comet is ignored: nothing is sent anywhere. The run's folder has "
                           "report.html and metrics.jsonl.");
    if (cb_arguments_is_on(a, "skip-save-model"))
        cb_log(CB_WARNING, "the --skip-save flags are ignored: a run saves its model and its log, "
                           "and no copy of its data.");
    const char *folder = cb_arguments_get(a, "output-directory");
    const char *experiment = cb_arguments_get(a, "experiment-name");
    const char *model = cb_arguments_get(a, "model-name");
    if (cb_arguments_get(a, "output") || !(folder || experiment || model))
        return CB_OK;
    if (folder && !folder[0])
        return CB_FAIL(err, CB_BAD_INPUT, "--output-directory takes DIR, not \"\".");
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_format(path, err, "%s/%s_%s", folder ? folder : "results",
                          experiment ? experiment : "experiment", model ? model : "run"));
    return cb_arguments_add(a, "output", path, err);
}

// ---- UER-py

static cb_status translate_config_path(cb_arguments *a, cb_error *err) {
    const char *path = cb_arguments_get(a, "config-path"), *model = cb_arguments_get(a, "model");
    if (!path)
        return CB_OK;
    if (model && !cb_text_starts_with(cb_text_of(model), cb_text_of("scratch:")))
        return CB_FAIL(err, CB_BAD_INPUT, "%s has a config of its own. Leave out --config-path.",
                       model);
    if (!cb_is_file(path))
        return CB_FAIL(err, CB_BAD_INPUT, "%s: no such file. Give --config-path a model's config.",
                       path);
    return cb_arguments_add(a, "model", path, err);
}

// UER-py's batch is for each of its processes.
static cb_status translate_world_size(cb_arguments *a, cb_error *err) {
    enum { MOST = 1024 };
    const char *text = get_or(a, "world-size", "1");
    char *rest, product[32];
    const long size = strtol(text, &rest, 10);
    if (*rest || size < 1 || size > MOST)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--world-size takes a whole number from 1 to %d, not \"%.200s\".", MOST,
                       text);
    if (size == 1)
        return CB_OK;
    // The library refuses a wrong --accumulate before it reads this one.
    snprintf(product, sizeof product, "%.0f",
             (double)size * strtod(get_or(a, "accumulate", "1"), NULL));
    return cb_arguments_add(a, "accumulate", product, err);
}

static cb_status note_target(const char *target, bool *wants_pairs, cb_error *err) {
    *wants_pairs |= strcmp(target, "sp") == 0;
    if (strcmp(target, "sp") != 0 && strcmp(target, "mlm") != 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--target %.60s is no objective of BERT's. Give mlm, or mlm sp.", target);
    return CB_OK;
}

static cb_status translate_targets(cb_arguments *a, cb_error *err) {
    const json_t *flag = cb_flags_get(a->flags, "target");
    bool wants_pairs = false;
    if (!cb_arguments_get(a, "target"))
        return CB_OK;
    CB_TRY(note_target(cb_arguments_get(a, "target"), &wants_pairs, err));
    for (size_t i = 0; i < a->count; i++)
        if (a->items[i].flag == flag)
            CB_TRY(note_target(a->items[i].value, &wants_pairs, err));
    return wants_pairs ? cb_arguments_add(a, "require-pairs", "true", err)
                       : cb_arguments_add(a, "objective", "mlm", err);
}

// Each step does nothing for a command that lacks its flags.
cb_status cb_compat_translate(cb_arguments *a, cb_error *err) {
    CB_TRY(set_logging_level(a, err)); // before a definition's notes
    CB_TRY(cb_config_open(a, err));
    CB_TRY(cb_is_ludwig_definition(a) ? cb_ludwig_translate(a, err) : cb_config_take_all(a, err));
    CB_TRY(translate_ludwig(a, err));
    CB_TRY(translate_config_path(a, err));
    CB_TRY(translate_world_size(a, err));
    return translate_targets(a, err);
}
