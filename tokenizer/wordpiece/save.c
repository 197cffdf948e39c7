// Saves a WordPiece tokenizer, and writes for Transformers 4 and 5 the files that it came without.
#include <stdio.h>
#include <string.h>

#include "tokenizer/wordpiece/wordpiece.h"

enum { NAME_SIZE = 32 };

static const char *text_of(const cb_wordpiece *self, int32_t id) {
    return cb_vocabulary_text(&self->lexicon.vocabulary, id).bytes;
}

// Transformers miscounts a vocabulary with blank or repeated pieces, so each gets a name of its
// own. The space keeps it unreachable.
static const char *saved_piece(const cb_wordpiece *self, int32_t id, char name[NAME_SIZE]) {
    if (cb_wordpiece_is_reachable(self, id) || cb_added_tokens_find(&self->lexicon.added, id))
        return text_of(self, id);
    snprintf(name, NAME_SIZE, "[unused %d]", id);
    return name;
}

static cb_status write_vocabulary(const cb_wordpiece *self, const char *folder, cb_error *err) {
    char path[CB_PATH_SIZE], name[NAME_SIZE];
    CB_TRY(cb_path_join(path, folder, CB_VOCABULARY_FILE, err));
    cb_buffer lines = {0};
    cb_status status = CB_OK;
    for (int32_t id = 0; status == CB_OK && id < self->lexicon.subword_count; id++) {
        const char *piece = saved_piece(self, id, name);
        status = cb_buffer_printf(&lines, err, "%.*s\n", (int)strcspn(piece, "\r\n"), piece);
    }
    if (status == CB_OK)
        status = cb_file_write(path, lines.bytes, lines.size, err);
    cb_buffer_free(&lines);
    return status;
}

static bool has_role(const cb_wordpiece *self, int32_t id) {
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++)
        if (self->lexicon.role_ids[role] == id)
            return true;
    return false;
}

static json_t *describe_settings(const cb_wordpiece *self) {
    json_t *extra = json_array();
    for (size_t i = 0; i < self->lexicon.added.count; i++) {
        const cb_added_token token = self->lexicon.added.items[i];
        if (token.special && !has_role(self, token.id))
            json_array_append_new(extra, json_string(text_of(self, token.id)));
    }
    const cb_text_rules rules = self->normalizer.rules;
    return cb_json_merge(json_pack("{s:s, s:b, s:b, s:b, s:o}", CB_CLASS_KEY, "BertTokenizer",
                                   "do_lower_case", rules.lowercase, "strip_accents",
                                   rules.strip_accents, "tokenize_chinese_chars",
                                   rules.isolate_ideographs, "additional_special_tokens", extra),
                         cb_lexicon_settings(&self->lexicon));
}

static json_t *describe_model(const cb_wordpiece *self) {
    json_t *ids = json_object();
    char name[NAME_SIZE];
    for (int32_t id = 0; id < self->lexicon.subword_count; id++)
        json_object_set_new(ids, saved_piece(self, id, name), json_integer(id));
    return json_pack("{s:s, s:s, s:s, s:i, s:o}", "type", "WordPiece", "unk_token",
                     cb_lexicon_role(&self->lexicon, CB_UNKNOWN), "continuing_subword_prefix",
                     CB_CONTINUATION, "max_input_chars_per_word", CB_LONGEST_WORD, "vocab", ids);
}

static json_t *describe_pipeline(const cb_wordpiece *self) {
    const cb_lexicon *l = &self->lexicon;
    const cb_text_rules rules = self->normalizer.rules;
    // clang-format off
    return json_pack("{s:s, s:o, s:{s:s, s:b, s:b, s:b, s:b}, s:{s:s}, s:o,"
                     " s:{s:s, s:s, s:b}, s:o}",
        "version", "1.0",
        "added_tokens", cb_lexicon_added_tokens(l),
        "normalizer", "type", "BertNormalizer", "clean_text", true,
            "handle_chinese_chars", rules.isolate_ideographs,
            "strip_accents", rules.strip_accents, "lowercase", rules.lowercase,
        "pre_tokenizer", "type", "BertPreTokenizer",
        "post_processor", cb_lexicon_post_processor(l, self->interface.doubles_sep),
        "decoder", "type", "WordPiece", "prefix", CB_CONTINUATION, "cleanup", true,
        "model", describe_model(self));
    // clang-format on
}

cb_status cb_wordpiece_save(const cb_tokenizer *tokenizer, const char *folder, cb_error *err) {
    const cb_wordpiece *self = (const cb_wordpiece *)tokenizer;
    const cb_originals *originals = &self->lexicon.originals;
    CB_TRY(cb_originals_save(originals, tokenizer, describe_settings(self), NULL, 0, folder, err));
    if (!cb_originals_have(originals, CB_PIPELINE))
        CB_TRY(cb_json_write_in(folder, CB_PIPELINE_FILE, describe_pipeline(self), err));
    return cb_originals_have(originals, CB_WORDPIECES) ? CB_OK
                                                       : write_vocabulary(self, folder, err);
}
