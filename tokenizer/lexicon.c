#include "tokenizer/lexicon.h"

#include <stdlib.h>

#include "tokenizer/files/pipeline.h"

cb_status cb_lexicon_read(cb_lexicon *l, const cb_tokenizer_files *files, cb_role_spelling spelling,
                          cb_error *err) {
    const cb_json_file *settings = &files->settings;
    CB_TRY(cb_read_flag(settings->path, settings->root, "split_special_tokens",
                        &l->split_special_tokens, err));
    CB_TRY(cb_read_added_tokens(files, &l->vocabulary, &l->added, err));
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++) {
        const char *usual = CB_ROLES[role].texts[spelling];
        CB_TRY(
            cb_read_role(files, role, usual, &l->vocabulary, &l->added, &l->role_ids[role], err));
    }
    return CB_OK;
}

cb_status cb_lexicon_adopt(cb_lexicon *l, const cb_tokenizer_files *files, const char *class,
                           unsigned wanted, unsigned made, cb_tokenizer *tokenizer, cb_error *err) {
    CB_TRY(cb_read_template(files, tokenizer, err));
    if (!cb_pipeline_has_template(files->pipeline.root)) // Transformers 4 would add no [CLS]
        wanted &= ~CB_FILE_BIT(CB_PIPELINE);
    if (files->pipeline.ignored && files->pipeline.ignored[0]) // it would run the dropped steps
        wanted &= ~CB_FILE_BIT(CB_PIPELINE);
    CB_TRY(cb_originals_keep(&l->originals, files, wanted, made, err));
    cb_originals_imply(&l->originals, CB_CLASS_KEY,
                       json_string(files->class ? files->class : class));
    if (files->is_generic && !tokenizer->doubles_sep) // Transformers 4 and 5 differ in the default
        cb_originals_imply(&l->originals, CB_INPUTS_KEY,
                           cb_input_names(!tokenizer->lacks_token_types));
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++)
        if (l->role_ids[role] == CB_NO_ID)
            cb_originals_imply(&l->originals, CB_ROLES[role].key, json_null());
    return cb_json_memory(err);
}

void cb_lexicon_free(cb_lexicon *l) {
    cb_originals_free(&l->originals);
    cb_vocabulary_free(&l->vocabulary);
    cb_matcher_free(&l->in_source);
    cb_matcher_free(&l->in_normal);
    free(l->added.items);
}

bool cb_lexicon_matches(const cb_lexicon *l, cb_added_token token) {
    return !(token.special && l->split_special_tokens);
}

static cb_status add_pattern(cb_lexicon *l, cb_added_token token, cb_normalize_function *normalize,
                             const void *owner, cb_error *err) {
    const cb_text text = cb_vocabulary_text(&l->vocabulary, token.id);
    if (!token.normalized)
        return cb_matcher_add(&l->in_source, text, token, err);
    cb_normalized_text normal = {0};
    cb_status status = normalize(owner, text, &normal, err);
    if (status == CB_OK)
        status = cb_matcher_add(&l->in_normal, (cb_text){normal.bytes, normal.size}, token, err);
    cb_normalized_text_free(&normal);
    return status;
}

cb_status cb_lexicon_build_matchers(cb_lexicon *l, cb_normalize_function *normalize,
                                    const void *owner, cb_error *err) {
    for (size_t i = 0; i < l->added.count; i++)
        if (cb_lexicon_matches(l, l->added.items[i]))
            CB_TRY(add_pattern(l, l->added.items[i], normalize, owner, err));
    return CB_OK;
}

const char *cb_lexicon_role(const cb_lexicon *l, cb_role role) {
    return l->role_ids[role] == CB_NO_ID ? NULL
                                         : cb_vocabulary_string(&l->vocabulary, l->role_ids[role]);
}

static json_t *describe(const cb_lexicon *l, cb_added_token token) {
    const cb_text text = cb_vocabulary_text(&l->vocabulary, token.id);
    return json_pack("{s:s%, s:b, s:b, s:b, s:b, s:b}", "content", text.bytes, text.size,
                     "single_word", token.single_word, "lstrip", token.lstrip, "rstrip",
                     token.rstrip, "normalized", token.normalized, "special", token.special);
}

json_t *cb_lexicon_settings(const cb_lexicon *l) {
    json_t *added = json_object();
    for (size_t i = 0; i < l->added.count; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", l->added.items[i].id);
        json_object_set_new(added, id, describe(l, l->added.items[i]));
    }
    json_t *settings = json_pack("{s:b, s:o}", "split_special_tokens", l->split_special_tokens,
                                 CB_ADDED_TOKENS_KEY, added);
    // Without a null for an empty role, Transformers would add the usual token.
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++)
        json_object_set_new(settings, CB_ROLES[role].key,
                            json_pack("s?", cb_lexicon_role(l, role)));
    return settings;
}

json_t *cb_lexicon_added_tokens(const cb_lexicon *l) {
    json_t *list = json_array();
    for (size_t i = 0; i < l->added.count; i++)
        json_array_append_new(list, cb_json_merge(describe(l, l->added.items[i]),
                                                  json_pack("{s:i}", "id", l->added.items[i].id)));
    return list;
}

json_t *cb_lexicon_post_processor(const cb_lexicon *l, bool doubles_sep) {
    return json_pack(
        "{s:s, s:[s, i], s:[s, i], s:o*, s:o*}", "type",
        doubles_sep ? "RobertaProcessing" : "BertProcessing", "sep", cb_lexicon_role(l, CB_SEP),
        l->role_ids[CB_SEP], "cls", cb_lexicon_role(l, CB_CLS), l->role_ids[CB_CLS], "trim_offsets",
        doubles_sep ? json_true() : NULL, "add_prefix_space", doubles_sep ? json_false() : NULL);
}
