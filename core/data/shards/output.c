#include "core/data/shards/output.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "core/data/shards/folder.h"
#include "core/data/shards/own.h"
#include "core/io/folder.h"
#include "core/io/json.h"

#define NOTE_FILE "incomplete.json"
#define FILES_KEY "tokenizer_files"

cb_status cb_shard_output_open(cb_shard_output *o, cb_error *err) {
    if (cb_is_file(o->path))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is a file. Give --output a folder.", o->path);
    CB_TRY(cb_folder_create(o->path, err));
    CB_TRY(cb_folder_lock(o->path, &o->lock, err));
    CB_TRY(
        cb_json_read_versioned(o->path, CB_MANIFEST_FILE, CB_MANIFEST_VERSION, &o->manifest, err));
    if (o->manifest && !json_object_get(o->manifest, FILES_KEY))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s/" CB_MANIFEST_FILE
            ": this file is not from `corebert prepare`. Move it, or choose another --output.",
            o->path);
    return cb_json_read_versioned(o->path, NOTE_FILE, CB_MANIFEST_VERSION, &o->note, err);
}

static bool is_shard(const char *name) {
    return fnmatch("*-[0-9][0-9][0-9][0-9][0-9]*" CB_SHARD_EXTENSION "*", name, 0) == 0;
}

static json_t *names_of(const cb_tokenizer *tokenizer) {
    json_t *names = json_array();
    for (const char *const *name = tokenizer->saved_files; *name; name++)
        json_array_append_new(names, json_string(*name));
    return names;
}

static cb_status clear(const cb_shard_output *o, const cb_paths *files, json_t *new_names,
                       cb_error *err) {
    const json_t *record = o->note ? o->note : o->manifest,
                 *old_names = json_object_get(record, FILES_KEY);
    for (size_t i = 0; i < files->count; i++) {
        const char *name = cb_path_name(files->items[i]);
        if (is_shard(name) ? !record
                           : cb_json_lists(new_names, name) && !cb_json_lists(old_names, name))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: this file is not from `corebert prepare`, which would replace it. "
                           "Move it, or choose another --output.",
                           files->items[i]);
    }
    json_array_extend(new_names, (json_t *)old_names);
    CB_TRY(cb_json_write_in(
        o->path, NOTE_FILE,
        json_pack("{s:i, s:O}", "format_version", CB_MANIFEST_VERSION, FILES_KEY, new_names), err));
    char manifest[CB_PATH_SIZE];
    CB_TRY(cb_path_join(manifest, o->path, CB_MANIFEST_FILE, err));
    CB_TRY(cb_file_remove(manifest, err));
    for (size_t i = 0; i < files->count; i++) {
        const char *name = cb_path_name(files->items[i]);
        if (is_shard(name) || cb_json_lists(old_names, name))
            CB_TRY(cb_file_remove(files->items[i], err));
    }
    return CB_OK;
}

cb_status cb_shard_output_begin(const cb_shard_output *o, const cb_tokenizer *tokenizer,
                                cb_error *err) {
    cb_paths files = {0};
    json_t *names = names_of(tokenizer);
    cb_status status = cb_paths_add_contents(&files, o->path, err);
    if (status == CB_OK)
        status = clear(o, &files, names, err);
    json_decref(names);
    cb_paths_free(&files);
    return status == CB_OK ? tokenizer->save(tokenizer, o->path, err) : status;
}

cb_status cb_shard_output_finish(const cb_shard_output *o, json_t *manifest,
                                 const cb_tokenizer *tokenizer, cb_error *err) {
    char note[CB_PATH_SIZE];
    json_object_set_new(manifest, FILES_KEY, names_of(tokenizer));
    CB_TRY(cb_json_write_in(o->path, CB_MANIFEST_FILE, json_incref(manifest), err));
    CB_TRY(cb_path_join(note, o->path, NOTE_FILE, err));
    return cb_file_remove(note, err);
}

void cb_shard_output_close(cb_shard_output *o) {
    if (o->lock)
        close(o->lock);
    json_decref(o->manifest);
    json_decref(o->note);
}
