#include "core/data/pretrain/shards/output.h"

#include "core/data/pretrain/shards/folder.h"
#include "core/data/pretrain/shards/native.h"
#include "core/io/json.h"

#define INCOMPLETE_FILE "incomplete.json"
#define FILES_KEY "tokenizer_files"
#define SHARD_PATTERN "*-[0-9][0-9][0-9][0-9][0-9]*" CB_SHARD_EXTENSION "*"

bool cb_holds_shards(const char *folder) {
    return cb_has_file(folder, CB_MANIFEST_FILE) &&
           cb_has_file(folder, "train-00000" CB_SHARD_EXTENSION);
}

cb_status cb_shard_output_open(cb_shard_output *o, cb_error *err) {
    CB_TRY(cb_staging_open(&o->staging, o->path, err));
    CB_TRY(cb_check_absent(o->path, (const char *const[]){"run.json", NULL},
                           "That is a run's folder: choose another --output.", err));
    CB_TRY(
        cb_json_read_versioned(o->path, CB_MANIFEST_FILE, CB_MANIFEST_VERSION, &o->manifest, err));
    if (o->manifest && !json_object_get(o->manifest, FILES_KEY))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s/" CB_MANIFEST_FILE
            ": this file is not from `corebert prepare`. Move it, or choose another --output.",
            o->path);
    return cb_json_read_versioned(o->path, INCOMPLETE_FILE, CB_MANIFEST_VERSION, &o->incomplete,
                                  err);
}

static cb_status mark_old_shards(cb_shard_output *o, cb_error *err) {
    cb_staging *s = &o->staging;
    const json_t *old_names =
        json_object_get(o->incomplete ? o->incomplete : o->manifest, FILES_KEY);
    CB_TRY(cb_staging_replace(s, SHARD_PATTERN, err));
    if (!old_names && s->replaced.count > 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this file is not from `corebert prepare`, which would replace it. Move "
                       "it, or choose another --output.",
                       s->replaced.items[0]);
    for (size_t i = 0; i < json_array_size(old_names); i++)
        CB_TRY(
            cb_staging_replace_named(s, "", json_string_value(json_array_get(old_names, i)), err));
    CB_TRY(cb_staging_replace(s, CB_MANIFEST_FILE, err));
    return json_object_get(o->incomplete, FILES_KEY) ? cb_staging_replace(s, INCOMPLETE_FILE, err)
                                                     : CB_OK;
}

cb_status cb_shard_output_begin(cb_shard_output *o, const cb_tokenizer *tokenizer,
                                const char *tokenizer_path, const cb_paths *corpus, cb_error *err) {
    CB_TRY(mark_old_shards(o, err));
    CB_TRY(cb_staging_check_foreign(&o->staging, o->tokenizer_files, "`corebert prepare`", err));
    CB_TRY(cb_staging_check_inputs(&o->staging, &tokenizer_path, 1, err));
    CB_TRY(cb_staging_check_inputs(&o->staging, (const char *const *)corpus->items, corpus->count,
                                   err));
    CB_TRY(cb_staging_begin(&o->staging, err));
    return tokenizer->save(tokenizer, o->staging.stage, err);
}

cb_status cb_shard_output_finish(cb_shard_output *o, json_t *manifest,
                                 const cb_tokenizer *tokenizer, cb_error *err) {
    json_t *names = json_array();
    for (const char *const *name = tokenizer->saved_files; *name; name++)
        json_array_append_new(names, json_string(*name));
    json_object_set_new(manifest, FILES_KEY, names);
    CB_TRY(cb_json_write_in(o->staging.stage, CB_MANIFEST_FILE, json_incref(manifest), err));
    return cb_staging_commit(&o->staging, CB_MANIFEST_FILE, err);
}

void cb_shard_output_close(cb_shard_output *o) {
    cb_staging_close(&o->staging);
    json_decref(o->manifest);
    json_decref(o->incomplete);
}
