#include "tokenizer/files/originals.h"

#include "core/io/folder.h"

enum { LARGEST_FILE = 256 << 20 };

void cb_originals_list(cb_originals *o, unsigned made) {
    size_t count = 0;
    for (cb_tokenizer_file file = 0; file < CB_TOKENIZER_FILE_COUNT; file++)
        if (file == CB_SETTINGS || cb_originals_have(o, file) || made & CB_FILE_BIT(file))
            o->names[count++] = CB_TOKENIZER_FILES[file];
}

static cb_status keep(const cb_tokenizer_files *files, cb_tokenizer_file file, cb_buffer *content,
                      cb_error *err) {
    const bool is_setting = file == CB_SETTINGS || file == CB_SPECIAL_MAP || file == CB_ADDED_MAP;
    char path[CB_PATH_SIZE];
    if (files->is_folder || is_setting)
        CB_TRY(cb_path_join(path, files->folder, CB_TOKENIZER_FILES[file], err));
    else if (file == CB_PIPELINE)
        CB_TRY(cb_path_format(path, err, "%s", files->pipeline.path));
    else
        return CB_OK;
    return cb_is_file(path) ? cb_file_read(path, LARGEST_FILE, content, err) : CB_OK;
}

cb_status cb_originals_keep(cb_originals *o, const cb_tokenizer_files *files, unsigned wanted,
                            unsigned made, cb_error *err) {
    wanted |= CB_FILE_BIT(CB_SETTINGS) | CB_FILE_BIT(CB_SPECIAL_MAP) | CB_FILE_BIT(CB_ADDED_MAP);
    for (cb_tokenizer_file file = 0; file < CB_TOKENIZER_FILE_COUNT; file++)
        if (wanted & CB_FILE_BIT(file))
            CB_TRY(keep(files, file, &o->contents[file], err));
    cb_originals_list(o, made);
    o->settings = json_incref(files->settings.root);
    o->implied = json_object();
    return cb_json_memory(err);
}

void cb_originals_free(cb_originals *o) {
    for (cb_tokenizer_file file = 0; file < CB_TOKENIZER_FILE_COUNT; file++)
        cb_buffer_free(&o->contents[file]);
    json_decref(o->settings);
    json_decref(o->implied);
}

void cb_originals_imply(cb_originals *o, const char *key, json_t *value) {
    const json_t *stated = json_object_get(o->settings, key);
    if (!stated || json_is_null(stated))
        json_object_set(o->implied, key, value);
    json_decref(value);
}

// Python, unlike us, takes no byte-order mark in JSON.
static cb_status write_original(const cb_originals *o, cb_tokenizer_file file, const char *folder,
                                cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, folder, CB_TOKENIZER_FILES[file], err));
    const cb_text content = cb_buffer_text(&o->contents[file]), mark = CB_LITERAL("\xEF\xBB\xBF");
    const size_t start = cb_text_starts_with(content, mark) ? mark.size : 0;
    return cb_file_write(path, content.bytes + start, content.size - start, err);
}

cb_status cb_originals_save(const cb_originals *o, const cb_tokenizer *tokenizer, json_t *described,
                            json_t *changes, unsigned outdated, const char *folder, cb_error *err) {
    json_t *settings = json_copy(o->settings ? o->settings : described);
    json_decref(described);
    json_object_update(settings, o->implied);
    cb_json_merge(settings, changes);
    if (tokenizer->hides_token_types)
        json_object_set_new(settings, CB_INPUTS_KEY, cb_input_names(false));
    cb_status status = cb_folder_create(folder, err);
    if (status == CB_OK)
        status = json_equal(settings, o->settings)
                     ? write_original(o, CB_SETTINGS, folder, err)
                     : cb_json_write_in(folder, CB_SETTINGS_FILE, json_incref(settings), err);
    json_decref(settings);
    for (cb_tokenizer_file file = 0; status == CB_OK && file < CB_TOKENIZER_FILE_COUNT; file++)
        if (file != CB_SETTINGS && cb_originals_have(o, file) && !(outdated & CB_FILE_BIT(file)))
            status = write_original(o, file, folder, err);
    return status;
}
