// A run is identified by the contents of its data and model and by its settings, never by paths.
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/io/json.h"
#include "lib/train/job.h"

// The hash of a single row would confirm a guess of it, so it is mixed with the training rows'.
static json_t *describe_data(const cb_job *job, cb_split part) {
    const cb_source *source = &job->sources[part];
    const bool is_mixed = source->rows == 1 && cb_integer_at(job->earlier.defaults, "version") != 1;
    const uint64_t hash = is_mixed ? cb_hash(job->sources[CB_TRAIN_SPLIT].fingerprint,
                                             &source->fingerprint, sizeof source->fingerprint)
                                   : source->fingerprint;
    return source->rows > 0 ? cb_contents_json(hash) : json_null();
}

static cb_status describe(cb_job *job, cb_error *err) {
    uint64_t model = 0;
    if (job->weights.file)
        CB_TRY(cb_tensor_file_hash(job->weights.file, &model, err));
    CB_TRY(cb_json_hash(job->files.config.json, &model, err));
    // clang-format off
    cb_json_merge(job->identity, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:s?}",
        "model", cb_contents_json(model),
        "tokenizer", cb_contents_json(job->files.tokenizer->fingerprint),
        "train", describe_data(job, CB_TRAIN_SPLIT),
        "dev", describe_data(job, CB_DEV_SPLIT),
        "dev-mismatched", describe_data(job, CB_MISMATCHED_SPLIT),
        "test", describe_data(job, CB_TEST_SPLIT),
        "metric", CB_METRIC_NAMES[job->scoring.metric],
        "phases", job->settings.phases));
    // clang-format on
    cb_json_merge(job->identity, job->kind->identify(job));
    cb_json_merge(job->identity, cb_recipe_json(&job->settings.recipe));
    return cb_json_memory(err);
}

// The last part of a path or a hub name, up to any of `stops`, in characters that need no quoting.
static void shorten(const char *name, const char *stops, char word[static 48]) {
    const cb_text part = cb_path_last_part(name);
    size_t size = 0;
    for (const char *c = part.bytes; c < part.bytes + part.size && size < 47 && !strchr(stops, *c);
         c++)
        if (isalnum((unsigned char)*c) || size > 0)
            word[size++] = isalnum((unsigned char)*c) ? *c : '-';
    snprintf(word + size, 48 - size, "%s", size > 0 ? "" : "run");
}

// Of the settings that are set, in any order, so that a later release's new flags rename no folder.
static cb_status hash_identity(json_t *identity, uint64_t *sum, cb_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(identity, key, value) {
        uint64_t hash = cb_hash(0, key, strlen(key));
        CB_TRY(cb_json_hash(value, &hash, err));
        *sum += json_is_null(value) ? 0 : hash;
    }
    return CB_OK;
}

// runs/DATA-MODEL-, which a hash follows.
static cb_status name_stem(const cb_train_settings *s, char *stem, cb_error *err) {
    const cb_glue_task *glue = NULL;
    const char *path = s->data.data ? s->data.data : s->data.paths[CB_TRAIN_SPLIT];
    char data[48], model[48];
    if (s->columns.task_name)
        CB_TRY(cb_glue_find(s->columns.task_name, &glue, err));
    shorten(glue ? glue->name : path ? path : "", ".", data);
    shorten(s->model, "@", model);
    return cb_path_format(stem, err, "runs/%s-%s-", data, model);
}

static cb_status name_output(cb_job *job, cb_error *err) {
    char stem[CB_PATH_SIZE];
    uint64_t hash = 0;
    if (job->earlier.defaults)
        return cb_path_format(job->output, err, "%s", job->earlier.output);
    CB_TRY(hash_identity(job->identity, &hash, err));
    CB_TRY(name_stem(&job->settings, stem, err));
    return cb_path_format(job->output, err, "%s%08" PRIx32, stem, (uint32_t)hash);
}

// The folder that the flags name; empty if they name none.
static cb_status given_output(const cb_train_settings *s, char *path, cb_error *err) {
    const cb_ludwig_settings *l = &s->ludwig;
    if (s->output || !(l->directory || l->experiment || l->model_name))
        return cb_path_format(path, err, "%s", s->output ? s->output : "");
    return cb_path_format(path, err, "%s/%s_%s", l->directory ? l->directory : "results",
                          l->experiment ? l->experiment : "experiment",
                          l->model_name ? l->model_name : "run");
}

cb_status cb_job_list_outputs(const cb_job *job, cb_paths *folders, bool *is_named, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(given_output(&job->settings, path, err));
    *is_named = path[0] != '\0';
    if (*is_named)
        return cb_paths_add(folders, path, err);
    CB_TRY(name_stem(&job->settings, path, err));
    cb_paths all = {0};
    cb_status status = cb_is_folder("runs") ? cb_paths_add_contents(&all, "runs", err) : CB_OK;
    for (size_t i = 0; i < all.count && status == CB_OK; i++)
        if (strlen(all.items[i]) == strlen(path) + 8 &&
            cb_text_starts_with(cb_text_of(all.items[i]), cb_text_of(path)))
            status = cb_paths_add(folders, all.items[i], err);
    cb_paths_free(&all);
    return status;
}

cb_status cb_job_identify(cb_job *job, json_t *more, cb_error *err) {
    json_decref(job->identity);
    json_decref(job->defaults);
    job->identity = more ? more : json_object();
    job->defaults = cb_job_defaults_json(job);
    char named[CB_PATH_SIZE];
    CB_TRY(given_output(&job->settings, named, err));
    const char *given = named[0] ? named : NULL;
    if (given && job->weights.file && cb_is_same_file(given, job->files.folder))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s is the folder of --model, which training would overwrite. Choose another "
            "--output.",
            given);
    if (given && cb_is_file(given))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is a file. Give --output a folder.", given);
    CB_TRY(describe(job, err));
    return given ? cb_path_format(job->output, err, "%s", given) : name_output(job, err);
}
