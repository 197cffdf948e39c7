// A run keeps the defaults that it was started with. Its run.json lists the settings that its
// command left to us, so the same command still finds it after a release has changed them.
#include <string.h>

#include "core/base/log.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "lib/options/value.h"
#include "lib/train/job.h"

json_t *cb_job_defaults_json(const cb_job *job) {
    if (job->earlier.defaults)
        return json_incref(job->earlier.defaults);
    char path[CB_PATH_SIZE], text[CB_PATH_SIZE];
    cb_train_settings settings = job->settings;
    cb_job_resolve_settings(job, &settings, path);
    settings.recipe.accumulate = job->given_recipe.accumulate;
    json_t *chosen = json_object();
    const cb_option_group *groups = job->kind->usage->groups;
    for (const cb_option_group *g = groups; g < groups + job->kind->saved_groups; g++)
        for (const cb_option *o = g->options; o->name; o++)
            if (!o->is_path && !cb_config_file_gives(&job->config, o->name) &&
                cb_value_format(o, (char *)&settings + g->offset + o->offset, text))
                json_object_set_new(chosen, o->name, cb_json_string(text));
    return json_pack("{s:i, s:o}", "version", CB_DEFAULTS_VERSION, "settings", chosen);
}

// ---- Version 1 of run.json has no such list

static cb_status recall_columns(const char *folder, json_t *chosen, cb_error *err) {
    static const char *const keys[] = {"text", "label", "task", "label-separator", NULL};
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_format(path, err, "%s/%s" CB_SETTINGS_YAML, folder,
                          cb_has_file(folder, CB_SETTINGS_YAML) ? "" : CB_TRIALS_FOLDER "/0/"));
    cb_yaml yaml = {0};
    const cb_status status = cb_is_file(path) ? cb_yaml_read(&yaml, path, err) : CB_OK;
    for (const char *const *key = keys; status == CB_OK && *key; key++) {
        const char *text = cb_yaml_text(cb_yaml_get(&yaml, yaml.root, *key));
        if (text)
            json_object_set_new(chosen, *key, cb_json_string(text));
    }
    cb_yaml_free(&yaml);
    return status == CB_FAILED ? status : CB_OK;
}

// A setting counts as left to us if it has the value that was the default.
static cb_status migrate_defaults(const char *folder, json_t *record, cb_error *err) {
    const json_t *stored = json_object_get(record, "settings");
    const char *task = cb_string_at(stored, "task"), *metric = cb_string_at(stored, "metric");
    json_t *chosen = json_pack("{s:s}", "select", "best");
    json_object_set_new(record, "defaults",
                        json_pack("{s:i, s:o}", "version", 1, "settings", chosen));
    CB_TRY(cb_json_memory(err));
    if (!task || strcmp(task, "pretrain") == 0)
        return CB_OK;
    if (cb_number_at(stored, "epochs") == 3)
        json_object_set_new(chosen, "epochs", json_string("3"));
    if (cb_integer_at(stored, "max-length") == (strcmp(task, "qa") == 0 ? 384 : 128))
        json_object_set_new(
            chosen, "max-length",
            json_string(cb_json_format(json_object_get(stored, "max-length")).text));
    if (metric && strcmp(metric, "pearson") == 0)
        json_object_set_new(chosen, "metric", json_string(metric));
    if (strcmp(task, "regress") == 0)
        json_object_set_new(chosen, "raw-targets", json_string("true"));
    return recall_columns(folder, chosen, err);
}

// Nor does it say whether a mark such as -1 was a class, or the text was read as Windows-1252. Each
// way is tried, and the data's hash tells which it was. Returns false after the last.
static bool vary_reading(json_t *defaults) {
    json_t *chosen = json_object_get(defaults, "settings");
    if (cb_integer_at(defaults, "version") != 1 || !json_object_get(chosen, "task"))
        return false;
    if (json_object_del(chosen, "exact-labels") != 0)
        return json_object_set_new(chosen, "exact-labels", json_string("true")) == 0;
    return !json_object_get(chosen, "encoding") &&
           json_object_set_new(chosen, "encoding", json_string("windows-1252")) == 0;
}

// ---- Looking for the run

// A finished run is worth keeping only where the command names its folder, and would be refused.
static cb_status is_wanted(const cb_job *job, const char *folder, bool is_named, bool *wanted,
                           cb_error *err) {
    json_t *summary = NULL;
    const cb_status status =
        cb_json_read_versioned(folder, CB_SUMMARY_FILE, CB_RUN_VERSION, &summary, err);
    *wanted = !cb_summary_is_finished(summary) ||
              (is_named && !job->settings.overwrite && cb_has_file(folder, CB_WEIGHTS_FILE));
    json_decref(summary);
    return status == CB_FAILED ? status : CB_OK;
}

// Leaves NULL unless the folder holds a run with earlier defaults. What is wrong with its files is
// for opening the folder to say.
static cb_status read_record(const char *folder, json_t **record, cb_error *err) {
    cb_status status = cb_json_read_versioned(folder, CB_RUN_FILE, CB_RUN_VERSION, record, err);
    if (status == CB_OK && cb_integer_at(*record, "format_version") == 1)
        status = migrate_defaults(folder, *record, err);
    const json_int_t version = cb_integer_at(json_object_get(*record, "defaults"), "version");
    if (status != CB_OK || version < 1 || version >= CB_DEFAULTS_VERSION) {
        json_decref(*record);
        *record = NULL;
    }
    return status == CB_FAILED ? status : CB_OK;
}

static cb_status take_defaults(cb_job *job, json_t *defaults, cb_error *err) {
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(defaults, "settings"), name, value) {
        if (json_is_string(value) && !cb_config_file_gives(&job->config, name))
            CB_TRY(cb_config_file_default(&job->config, name, json_string_value(value), err));
    }
    job->given_recipe = job->settings.recipe;
    return CB_OK;
}

static bool differs(const json_t *record, const json_t *settings) {
    char differences[64];
    cb_list_differences(json_object_get(record, "settings"), settings, (cb_wording){"", ""},
                        differences, sizeof differences);
    return differences[0] != '\0';
}

// As far as it is known before the data is read.
static bool has_other_recipe(const cb_recipe *recipe, const json_t *record) {
    const char *key;
    json_t *value, *known = json_object(), *all = cb_recipe_json(recipe);
    json_object_foreach(all, key, value) {
        if (json_number_value(value) > 0)
            json_object_set(known, key, value);
    }
    json_object_del(known, "accumulate"); // --world-size has yet to multiply it
    const bool is_other = differs(record, known);
    json_decref(known);
    json_decref(all);
    return is_other;
}

static cb_status check_rereadable(const cb_train_settings *s, const char *folder, cb_error *err) {
    const char *const paths[] = {s->data.data, s->data.paths[CB_TRAIN_SPLIT],
                                 s->data.paths[CB_DEV_SPLIT], s->data.paths[CB_TEST_SPLIT]};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i] && cb_is_pipe(paths[i]))
            return CB_FAIL(
                err, CB_BAD_INPUT,
                "%s holds a run from an earlier corebert, but not this one, and a pipe cannot be "
                "read a second time. Choose another --output, or give the data as a file.",
                folder);
    return CB_OK;
}

// Reads the inputs under the run's defaults, and undoes that if it turns out to be another run.
static cb_status try_run(cb_job *job, json_t *record, cb_job_reader *read, void *context,
                         cb_error *err) {
    const cb_train_settings given = job->settings;
    const cb_recipe given_recipe = job->given_recipe;
    job->earlier.defaults = json_incref(json_object_get(record, "defaults"));
    cb_status status = take_defaults(job, job->earlier.defaults, err);
    const bool may_be_it = status == CB_OK && !has_other_recipe(&job->settings.recipe, record);
    if (may_be_it && (status = read(context)) == CB_OK && !differs(record, job->identity))
        return CB_OK;
    cb_job_free_inputs(job);
    job->settings = given, job->given_recipe = given_recipe;
    if (status == CB_FAILED)
        return status;
    return may_be_it ? check_rereadable(&given, job->earlier.output, err) : CB_OK;
}

static cb_status try_folder(cb_job *job, const char *output, bool is_named, cb_job_reader *read,
                            void *context, cb_error *err) {
    cb_earlier_run *earlier = &job->earlier;
    bool wanted;
    json_t *record = NULL;
    CB_TRY(cb_path_format(earlier->output, err, "%s", output));
    CB_TRY(cb_run_folder_locate(earlier->folder, output, job->settings.overwrite, err));
    CB_TRY(is_wanted(job, earlier->folder, is_named, &wanted, err));
    if (wanted)
        CB_TRY(read_record(earlier->folder, &record, err));
    cb_status status = record ? try_run(job, record, read, context, err) : CB_OK;
    while (status == CB_OK && !earlier->defaults &&
           vary_reading(json_object_get(record, "defaults")))
        status = try_run(job, record, read, context, err);
    json_decref(record);
    return status;
}

cb_status cb_job_read_with_defaults(cb_job *job, cb_job_reader *read, void *context,
                                    cb_error *err) {
    cb_paths folders = {0};
    bool is_named;
    cb_status status = cb_job_list_outputs(job, &folders, &is_named, err);
    for (size_t i = 0; i < folders.count && status == CB_OK && !job->earlier.defaults; i++)
        status = try_folder(job, folders.items[i], is_named, read, context, err);
    cb_paths_free(&folders);
    CB_TRY(status);
    if (!job->earlier.defaults)
        return read(context);
    cb_log(CB_NOTE,
           "%s was started by an earlier corebert, and keeps the defaults of then. Another "
           "--output gets today's.",
           job->output);
    return CB_OK;
}
