// A run is identified by the contents of its data and model and by its settings, never by paths.
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/train/job.h"
#include "core/base/hash.h"
#include "core/io/json.h"

static json_t *describe_data(const cb_source *source) {
    return source->rows > 0 ? cb_contents_json(source->fingerprint) : json_null();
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
        "train", describe_data(&job->sources[CB_TRAIN_PART]),
        "dev", describe_data(&job->sources[CB_DEV_PART]),
        "dev-mismatched", describe_data(&job->sources[CB_MISMATCHED_PART]),
        "test", describe_data(&job->sources[CB_TEST_PART]),
        "metric", CB_METRIC_NAMES[job->metric],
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

// runs/DATA-MODEL-HASH
static cb_status name_output(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    char data[48], model[48];
    uint64_t hash = 0;
    CB_TRY(hash_identity(job->identity, &hash, err));
    shorten(job->data_name, ".", data);
    shorten(s->model, "@", model);
    return cb_path_format(job->output, err, "runs/%s-%s-%08" PRIx32, data, model, (uint32_t)hash);
}

cb_status cb_job_identify(cb_job *job, json_t *more, cb_error *err) {
    json_decref(job->identity);
    job->identity = more ? more : json_object();
    const cb_ludwig_settings *l = &job->settings.ludwig;
    char ludwigs[CB_PATH_SIZE];
    CB_TRY(cb_path_format(ludwigs, err, "%s/%s_%s", l->directory ? l->directory : "results",
                          l->experiment ? l->experiment : "experiment",
                          l->model_name ? l->model_name : "run"));
    const char *given = job->settings.output;
    if (!given && (l->directory || l->experiment || l->model_name))
        given = ludwigs;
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
