// Gathers the added tokens from the four files that may declare them.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "tokenizer/files/files.h"

typedef struct {
    cb_declared_token declared;
    size_t order; // in which it was read
} entry;

typedef struct {
    entry *items;
    size_t count, capacity;
} entries;

static cb_status push(entries *list, cb_declared_token declared, cb_error *err) {
    CB_TRY(CB_RESERVE(list->items, list->capacity, list->count + 1, err));
    list->items[list->count] = (entry){declared, list->count};
    list->count++;
    return CB_OK;
}

// {"30522": {"content": "...", ...}, ...}
static cb_status gather_from_settings(const cb_json_file *file, entries *list, cb_error *err) {
    json_t *tokens = json_object_get(file->root, CB_ADDED_TOKENS_KEY), *value;
    if (!json_is_object(tokens))
        return cb_wrong_type(file->path, CB_ADDED_TOKENS_KEY, "an object", err);
    const char *key;
    json_object_foreach(tokens, key, value) {
        cb_declared_token declared;
        CB_TRY(cb_read_token(file->path, CB_ADDED_TOKENS_KEY, value, false, &declared, err));
        json_t *id = json_loads(key, JSON_DECODE_ANY, NULL);
        const cb_status status =
            cb_read_id(file->path, declared.text.bytes, id, &declared.token.id, err);
        json_decref(id);
        CB_TRY(cb_json_memory(err));
        CB_TRY(status);
        CB_TRY(push(list, declared, err));
    }
    return CB_OK;
}

// [{"id": 30522, "content": "...", ...}, ...]
static cb_status gather_from_pipeline(const cb_json_file *file, entries *list, cb_error *err) {
    const char *key = "added_tokens";
    const json_t *tokens = json_object_get(file->root, key);
    if (tokens && !json_is_array(tokens))
        return cb_wrong_type(file->path, key, "a list", err);
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *value = json_array_get(tokens, i);
        cb_declared_token declared;
        CB_TRY(cb_read_token(file->path, key, value, false, &declared, err));
        CB_TRY(cb_read_id(file->path, declared.text.bytes, json_object_get(value, "id"),
                          &declared.token.id, err));
        CB_TRY(push(list, declared, err));
    }
    return CB_OK;
}

// {"...": 30522, ...}. It has no flags, so the special tokens decide.
static cb_status gather_from_map(const cb_json_file *file, const cb_vocabulary *specials,
                                 entries *list, cb_error *err) {
    const char *text;
    json_t *id;
    json_object_foreach(file->root, text, id) {
        const bool special = cb_vocabulary_find(specials, cb_text_of(text)) != CB_NO_ID;
        cb_declared_token declared = {.path = file->path,
                                      .text = cb_text_of(text),
                                      .token = {.special = special, .normalized = !special}};
        CB_TRY(cb_read_id(file->path, text, id, &declared.token.id, err));
        if (text[0] != '\0')
            CB_TRY(push(list, declared, err));
    }
    return CB_OK;
}

// A list of tokens, or an object that gives each a name.
static cb_status gather_extra(const cb_json_file *file, const char *key, entries *list,
                              cb_error *err) {
    json_t *tokens = json_object_get(file->root, key), *value;
    cb_declared_token declared;
    size_t i;
    json_array_foreach(tokens, i, value) {
        CB_TRY(cb_read_token(file->path, key, value, true, &declared, err));
        CB_TRY(push(list, declared, err));
    }
    const char *name;
    json_object_foreach(tokens, name, value) {
        CB_TRY(cb_read_token(file->path, name, value, true, &declared, err));
        CB_TRY(push(list, declared, err));
    }
    return CB_OK;
}

static cb_status gather_special(const cb_tokenizer_files *files, entries *list, cb_error *err) {
    static const char *const named[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
    static const char *const extra[] = {"extra_special_tokens", "additional_special_tokens"};
    for (size_t i = 0; i < CB_COUNT(named); i++) {
        cb_declared_token declared;
        CB_TRY(cb_read_special_token(files, named[i], NULL, &declared, err));
        if (declared.text.bytes)
            CB_TRY(push(list, declared, err));
    }
    for (size_t i = 0; i < CB_COUNT(extra); i++) {
        CB_TRY(gather_extra(&files->settings, extra[i], list, err));
        CB_TRY(gather_extra(&files->special_map, extra[i], list, err));
    }
    return CB_OK;
}

static cb_status gather(const cb_tokenizer_files *files, entries *list, cb_error *err) {
    CB_TRY(gather_special(files, list, err));
    if (json_object_get(files->settings.root, CB_ADDED_TOKENS_KEY))
        return gather_from_settings(&files->settings, list, err);
    cb_vocabulary specials = {0};
    cb_status status = CB_OK;
    for (size_t i = 0; status == CB_OK && i < list->count; i++)
        status = cb_vocabulary_append(&specials, list->items[i].declared.text, err);
    if (status == CB_OK)
        status = gather_from_map(&files->added_map, &specials, list, err);
    cb_vocabulary_free(&specials);
    CB_TRY(status);
    return gather_from_pipeline(&files->pipeline, list, err);
}

// By id, with the tokens that have none last; then in the order of reading.
static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    const uint32_t a_id = (uint32_t)a->declared.token.id, b_id = (uint32_t)b->declared.token.id;
    if (a_id != b_id)
        return a_id < b_id ? -1 : 1;
    return CB_ORDER(a->order, b->order);
}

// As in Transformers, a token that the vocabulary has keeps the id that it has there.
static cb_status enter(cb_declared_token declared, cb_vocabulary *vocabulary,
                       cb_added_tokens *added, cb_error *err) {
    const cb_text text = declared.text;
    if (text.size > CB_LONGEST_ADDED_TOKEN)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the added token \"%.40s...\" has more than %d bytes. " CB_REPAIR,
                       declared.path, text.bytes, CB_LONGEST_ADDED_TOKEN);
    const bool has_id = declared.token.id != CB_NO_ID;
    int32_t id = cb_vocabulary_find(vocabulary, text);
    if (id == CB_NO_ID && declared.has_role)
        return CB_OK; // a model has no embedding for an invented [CLS]; the caller reports it
    if (id == CB_NO_ID) {
        id = vocabulary->count;
        if (has_id && declared.token.id != id)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: the added token \"%.100s\" has id %d, but the next free id is %d. "
                           "Check that the tokenizer's files are whole and from one model.",
                           declared.path, declared.text.bytes, declared.token.id, id);
        CB_TRY(cb_vocabulary_append(vocabulary, text, err));
    }
    if (!has_id && cb_added_tokens_find(added, id))
        return CB_OK;
    declared.token.id = id;
    return cb_added_tokens_put(added, declared.token, err);
}

cb_status cb_read_added_tokens(const cb_tokenizer_files *files, cb_vocabulary *vocabulary,
                               cb_added_tokens *added, cb_error *err) {
    entries list = {0};
    cb_status status = gather(files, &list, err);
    if (status == CB_OK && list.count > 0)
        qsort(list.items, list.count, sizeof *list.items, compare_entries);
    for (size_t i = 0; status == CB_OK && i < list.count; i++)
        status = enter(list.items[i].declared, vocabulary, added, err);
    free(list.items);
    return status;
}

cb_status cb_read_role(const cb_tokenizer_files *files, cb_role role, const char *usual,
                       const cb_vocabulary *vocabulary, cb_added_tokens *added, int32_t *id,
                       cb_error *err) {
    const cb_role_info *info = &CB_ROLES[role];
    cb_declared_token declared;
    CB_TRY(cb_read_special_token(files, info->key, usual, &declared, err));
    if (!declared.text.bytes && info->is_needed)
        return cb_wrong_type(declared.path, info->key, "a token, not null", err);
    *id = declared.text.bytes ? cb_vocabulary_find(vocabulary, declared.text) : CB_NO_ID;
    if (*id == CB_NO_ID && info->is_needed)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the vocabulary has no %.100s token. Check that it is %s, or name the "
                       "token that stands for it with \"%s\" "
                       "in " CB_SETTINGS_FILE ".",
                       cb_vocabulary_path(files), declared.text.bytes,
                       files->pipeline.root ? "an encoder's"
                                            : "a BERT vocabulary with one token a line",
                       info->key);
    if (*id == CB_NO_ID)
        return CB_OK;
    const cb_added_token *listed = cb_added_tokens_find(added, *id);
    cb_added_token token = listed ? *listed : declared.token;
    token.id = *id;
    token.special = true;
    return cb_added_tokens_put(added, token, err);
}
