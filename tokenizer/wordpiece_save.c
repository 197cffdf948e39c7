// Writes a WordPiece tokenizer for Transformers 4 and 5. tokenizer.json and a list of added tokens
// in the settings are always written, so files left in the folder by another tokenizer have no say.
#include <stdio.h>
#include <string.h>

#include "tokenizer/wordpiece.h"

const char *const cb_wordpiece_saved_files[] = {CB_VOCABULARY_FILE, CB_SETTINGS_FILE,
                                                CB_PIPELINE_FILE, NULL};

enum { NAME_SIZE = 32 };

static const char *spelling_of(const cb_wordpiece *self, int32_t id) {
    return cb_vocabulary_spell(&self->vocabulary, id).bytes;
}

static const char *role_spelling(const cb_wordpiece *self, cb_role role) {
    return self->role_ids[role] == CB_NO_ID ? NULL : spelling_of(self, self->role_ids[role]);
}

// Transformers miscounts a vocabulary with blank or repeated pieces, so each gets a name of its
// own. The space keeps it unreachable.
static const char *saved_piece(const cb_wordpiece *self, int32_t id, char name[NAME_SIZE]) {
    if (cb_wordpiece_is_reachable(self, id) || cb_added_tokens_find(&self->added, id))
        return spelling_of(self, id);
    snprintf(name, NAME_SIZE, "[unused %d]", id);
    return name;
}

static cb_status write_vocabulary(const cb_wordpiece *self, const char *folder, cb_error *err) {
    char path[CB_PATH_SIZE], name[NAME_SIZE];
    CB_TRY(cb_path_join(path, folder, CB_VOCABULARY_FILE, err));
    cb_buffer lines = {0};
    cb_status status = CB_OK;
    for (int32_t id = 0; status == CB_OK && id < self->piece_count; id++) {
        const char *piece = saved_piece(self, id, name);
        status = cb_buffer_printf(&lines, err, "%.*s\n", (int)strcspn(piece, "\r\n"), piece);
    }
    if (status == CB_OK)
        status = cb_file_write(path, lines.bytes, lines.size, err);
    cb_buffer_free(&lines);
    return status;
}

// These two take over `value`. Like Jansson's constructors they give NULL without memory, and pass
// a NULL on.
static json_t *with_member(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *with_item(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static bool has_role(const cb_wordpiece *self, int32_t id) {
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++)
        if (self->role_ids[role] == id)
            return true;
    return false;
}

static json_t *describe_settings(const cb_wordpiece *self) {
    json_t *extra = json_array();
    for (size_t i = 0; i < self->added.count; i++) {
        const cb_added_token token = self->added.items[i];
        if (token.special && !has_role(self, token.id))
            extra = with_item(extra, json_string(spelling_of(self, token.id)));
    }
    const cb_text_rules rules = self->normalizer.rules;
    json_t *settings =
        json_pack("{ss sb sb sb sb}", CB_CLASS_KEY, "BertTokenizer", "do_lower_case",
                  rules.lowercase, "strip_accents", rules.strip_accents, "tokenize_chinese_chars",
                  rules.isolate_ideographs, "split_special_tokens", self->split_special_tokens);
    if (self->model_max_length > 0)
        settings = with_member(settings, "model_max_length", json_integer(self->model_max_length));
    // Without a null for an empty role, Transformers would add the usual token.
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++)
        settings =
            with_member(settings, CB_ROLES[role].key, json_pack("s?", role_spelling(self, role)));
    settings = with_member(settings, "additional_special_tokens", extra);
    return with_member(settings, CB_ADDED_TOKENS_KEY,
                       cb_added_tokens_by_id(&self->vocabulary, &self->added));
}

static json_t *describe_model(const cb_wordpiece *self) {
    json_t *ids = json_object();
    char name[NAME_SIZE];
    for (int32_t id = 0; id < self->piece_count; id++)
        ids = with_member(ids, saved_piece(self, id, name), json_integer(id));
    return json_pack("{ss ss ss si so}", "type", "WordPiece", "unk_token",
                     role_spelling(self, CB_UNKNOWN), "continuing_subword_prefix", CB_CONTINUATION,
                     "max_input_chars_per_word", CB_LONGEST_WORD, "vocab", ids);
}

static json_t *describe_pipeline(const cb_wordpiece *self) {
    json_t *added = cb_added_tokens_listed(&self->vocabulary, &self->added);
    const cb_text_rules rules = self->normalizer.rules;
    json_t *pipeline = json_pack("{ss so}", "version", "1.0", "added_tokens", added);
    pipeline =
        with_member(pipeline, "normalizer",
                    json_pack("{ss sb sb sb sb}", "type", "BertNormalizer", "clean_text", true,
                              "handle_chinese_chars", rules.isolate_ideographs, "strip_accents",
                              rules.strip_accents, "lowercase", rules.lowercase));
    pipeline =
        with_member(pipeline, "pre_tokenizer", json_pack("{ss}", "type", "BertPreTokenizer"));
    pipeline = with_member(pipeline, "post_processor",
                           json_pack("{ss s[si] s[si]}", "type", "BertProcessing", "sep",
                                     role_spelling(self, CB_CLOSE), self->role_ids[CB_CLOSE], "cls",
                                     role_spelling(self, CB_OPEN), self->role_ids[CB_OPEN]));
    pipeline = with_member(
        pipeline, "decoder",
        json_pack("{ss ss sb}", "type", "WordPiece", "prefix", CB_CONTINUATION, "cleanup", true));
    return with_member(pipeline, "model", describe_model(self));
}

// The settings come first: a vocabulary without them would load, but as uncased.
cb_status cb_wordpiece_save(const cb_tokenizer *tokenizer, const char *folder, cb_error *err) {
    const cb_wordpiece *self = (const cb_wordpiece *)tokenizer;
    CB_TRY(cb_folder_create(folder, err));
    CB_TRY(cb_json_write_in(folder, CB_SETTINGS_FILE, describe_settings(self), err));
    CB_TRY(cb_json_write_in(folder, CB_PIPELINE_FILE, describe_pipeline(self), err));
    return write_vocabulary(self, folder, err);
}
