#include "tokenizer/spm/sentencepiece.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "tokenizer/files/originals.h"
#include "tokenizer/spm/chunks.h"
#include "tokenizer/spm/model_file.h"
#include "tokenizer/unicode.h"

const char *const CB_SPM_METHODS[] = {"unigram", "bpe", NULL};

const char *const CB_SENTENCEPIECE_FILES[] = {CB_SENTENCEPIECE_FILE, CB_SETTINGS_FILE, NULL};

typedef struct {
    cb_tokenizer interface;
    cb_buffer file;
    cb_spm *model;
    cb_vocabulary vocabulary;
    int32_t role_ids[CB_ROLE_COUNT];
    // A text must be able to hold the mask. Unless the model finds it, all special tokens are cut
    // out of a text first, since Transformers does that for all or none.
    bool finds_mask;
    cb_matcher specials;
    cb_originals originals;
} sentencepiece;

static bool continues_word(const cb_tokenizer *tokenizer, int32_t id) {
    return cb_subword_continues_word(tokenizer->id_to_token(tokenizer, id), CB_METASPACE);
}

static cb_status encode(const cb_tokenizer *tokenizer, cb_text text, cb_tokens *tokens,
                        cb_error *err) {
    const sentencepiece *self = (const sentencepiece *)tokenizer;
    CB_TRY(cb_check_text_size(text, err));
    int32_t word = -1;
    for (cb_range match = {0};;) {
        const uint32_t begin = match.end;
        const int32_t id = cb_matcher_find(&self->specials, text, begin, &match);
        size_t next = tokens->count;
        CB_TRY(cb_spm_encode_in_chunks(self->model, tokenizer->unknown_id, text,
                                       (cb_range){begin, match.begin}, tokens, err));
        for (const size_t first = next; next < tokens->count; next++) {
            cb_token *t = &tokens->items[next];
            word += next == first || !continues_word(tokenizer, t->id);
            t->word = word;
        }
        if (id == CB_NO_ID)
            return CB_OK;
        CB_TRY(cb_tokens_add(tokens, (cb_token){id, ++word, match.begin, match.end}, err));
    }
}

static const char *token_text(const cb_tokenizer *tokenizer, int32_t id) {
    return cb_vocabulary_string(&((const sentencepiece *)tokenizer)->vocabulary, id);
}

static json_t *describe_settings(const sentencepiece *self) {
    json_t *added = json_object();
    json_t *settings =
        json_pack("{s:s, s:s, s:s, s:[s, s, s], s:b}", CB_CLASS_KEY, CB_SENTENCEPIECE_CLASS,
                  "special_tokens_pattern", "cls_sep", "token_type_ids_pattern", "bert_style",
                  "model_input_names", "input_ids", "token_type_ids", "attention_mask",
                  "split_special_tokens", self->finds_mask);
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++) {
        const char *text = token_text(&self->interface, self->role_ids[role]);
        char id[16];
        snprintf(id, sizeof id, "%d", self->role_ids[role]);
        json_object_set_new(settings, CB_ROLES[role].key, cb_json_string(text));
        json_object_set_new(added, id,
                            json_pack("{s:o, s:b, s:b}", "content", cb_json_string(text), "special",
                                      true, "normalized", false));
    }
    json_object_set_new(settings, CB_ADDED_TOKENS_KEY, added);
    return settings;
}

static cb_status save(const cb_tokenizer *tokenizer, const char *folder, cb_error *err) {
    const sentencepiece *self = (const sentencepiece *)tokenizer;
    char path[CB_PATH_SIZE];
    CB_TRY(cb_originals_save(&self->originals, tokenizer, describe_settings(self), NULL, 0, folder,
                             err));
    CB_TRY(cb_path_join(path, folder, CB_SENTENCEPIECE_FILE, err));
    return cb_file_write(path, self->file.bytes, self->file.size, err);
}

static void destroy(cb_tokenizer *tokenizer) {
    sentencepiece *self = (sentencepiece *)tokenizer;
    cb_buffer_free(&self->file);
    cb_originals_free(&self->originals);
    cb_spm_free(self->model);
    cb_vocabulary_free(&self->vocabulary);
    cb_matcher_free(&self->specials);
    free(self);
}

static cb_status find_roles(sentencepiece *self, cb_error *err) {
    cb_vocabulary *vocabulary = &self->vocabulary;
    for (cb_role role = 0; role < CB_ROLE_COUNT; role++) {
        const cb_text usual = cb_text_of(CB_ROLES[role].texts[CB_AS_BERT]);
        int32_t id = role == CB_UNKNOWN ? cb_spm_unknown_id(self->model)
                                        : cb_vocabulary_find(vocabulary, usual);
        if (id == CB_NO_ID)
            id = cb_vocabulary_find(vocabulary, cb_text_of(CB_ROLES[role].texts[CB_AS_ROBERTA]));
        self->role_ids[role] = id == CB_NO_ID ? vocabulary->count : id;
        if (id == CB_NO_ID)
            CB_TRY(cb_vocabulary_append(vocabulary, usual, err));
    }
    const int32_t mask = self->role_ids[CB_MASK];
    self->finds_mask = mask < cb_spm_size(self->model) && !cb_spm_is_control(self->model, mask);
    for (cb_role role = 0; role < CB_ROLE_COUNT && !self->finds_mask; role++)
        CB_TRY(cb_matcher_add(&self->specials, cb_vocabulary_text(vocabulary, self->role_ids[role]),
                              (cb_added_token){.id = self->role_ids[role]}, err));
    return CB_OK;
}

// An error of bad input holds only the cause.
static cb_status take_file(sentencepiece *self, cb_error *err) {
    CB_TRY(cb_spm_file_load(cb_buffer_text(&self->file), &self->model, err));
    for (int32_t id = 0; id < cb_spm_size(self->model); id++)
        CB_TRY(cb_vocabulary_append(&self->vocabulary, cb_spm_piece(self->model, id), err));
    CB_TRY(find_roles(self, err));
    self->interface = (cb_tokenizer){
        .size = self->vocabulary.count,
        .fingerprint = cb_hash(0, self->file.bytes, self->file.size),
        .encode = encode,
        .id_to_token = token_text,
        .continues_word = continues_word,
        .save = save,
        .saved_files = CB_SENTENCEPIECE_FILES,
        .destroy = destroy,
    };
    cb_assign_roles(&self->interface, self->role_ids);
    return CB_OK;
}

static cb_status finish(sentencepiece *self, cb_status status, cb_tokenizer **tokenizer) {
    if (status == CB_OK)
        *tokenizer = &self->interface;
    else
        destroy(&self->interface);
    return status;
}

cb_status cb_sentencepiece_load(const char *path, cb_tokenizer **tokenizer, cb_error *err) {
    sentencepiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    cb_status status = cb_file_read(path, 256 << 20, &self->file, err);
    if (status == CB_OK && (status = take_file(self, err)) == CB_BAD_INPUT)
        cb_error_set(err,
                     "%s: this is no whole SentencePiece model: %.300s. Download or copy it again, "
                     "in binary mode.",
                     path, err->message);
    return finish(self, status, tokenizer);
}

// A token is its text, or an object with that.
static const json_t *content_of(const json_t *token) {
    return json_is_object(token) ? json_object_get(token, "content") : token;
}

// The first of our settings that these lack or contradict, or NULL.
static const char *find_difference(json_t *ours, const cb_tokenizer_files *files) {
    const char *key;
    json_t *value;
    json_object_foreach(ours, key, value) {
        const json_t *theirs = json_object_get(files->settings.root, key);
        if (json_is_object(value) ? json_object_size(theirs) > json_object_size(value)
            : json_is_boolean(value)
                ? json_is_true(theirs) != json_is_true(value)
                : json_is_string(value) && !json_equal(content_of(theirs), value))
            return key;
    }
    return NULL;
}

cb_status cb_sentencepiece_load_folder(const cb_tokenizer_files *files, cb_tokenizer **tokenizer,
                                       cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, files->folder, CB_SENTENCEPIECE_FILE, err));
    CB_TRY(cb_sentencepiece_load(path, tokenizer, err));
    sentencepiece *self = (sentencepiece *)*tokenizer;
    json_t *ours = describe_settings(self);
    const char *key = find_difference(ours, files);
    cb_status status = cb_json_memory(err);
    if (status == CB_OK && key)
        status = CB_FAIL(err, CB_BAD_INPUT,
                         "%s: \"%s\" is %s, but corebert runs this SentencePiece model with %s. "
                         "Correct it, or give --tokenizer %s to do without these settings.",
                         files->settings.path, key,
                         cb_json_format(json_object_get(files->settings.root, key)).text,
                         cb_json_format(json_object_get(ours, key)).text, path);
    json_decref(ours);
    CB_TRY(status);
    self->interface.lacks_token_types =
        !cb_json_lists(json_object_get(files->settings.root, CB_INPUTS_KEY), "token_type_ids");
    self->interface.saved_files = self->originals.names;
    return cb_originals_keep(&self->originals, files, 0, CB_FILE_BIT(CB_SPM_MODEL), err);
}

// The library's words are for its own flags, and come after the place in its source.
static void explain_training(const cb_spm_settings *settings, cb_spm_bounds bounds, cb_error *err) {
    if (bounds.most > 0)
        cb_error_set(
            err, "--size %lld: this corpus yields at most %lld pieces. Give that, or more text.",
            (long long)settings->size, bounds.most);
    else if (bounds.least > 0)
        cb_error_set(err,
                     "--size %lld: the corpus's characters alone need %lld pieces. Give more, or a "
                     "lower --coverage.",
                     (long long)settings->size, bounds.least);
    else
        cb_error_set(err,
                     "SentencePiece cannot learn from this corpus: %.500s. Check that it is plain "
                     "text, or give another --size.",
                     err->message);
}

// On text that normalises to nothing, the library would end the process.
static bool has_letter(cb_text text) {
    for (size_t at = 0; at < text.size;) {
        int32_t code;
        at += cb_char_at(text, at, &code);
        if (cb_char_is_wordlike(code) && cb_char_classify(code) == CB_CHAR_PLAIN)
            return true;
    }
    return false;
}

cb_status cb_sentencepiece_train(const cb_spm_settings *settings, cb_text lines,
                                 cb_tokenizer **tokenizer, cb_error *err) {
    if (!has_letter(lines))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "the corpus has no letter or digit to learn from. Give --corpus more text, "
                       "or a larger --sample.");
    char size[32], coverage[32], longest[32];
    snprintf(size, sizeof size, "%lld", (long long)settings->size);
    snprintf(coverage, sizeof coverage, "%.9f", settings->coverage);
    snprintf(longest, sizeof longest, "%d", CB_LONGEST_TRAINING_LINE);
    // clang-format off
    const char *const flags[] = {
        "vocab_size", size,
        "model_type", CB_SPM_METHODS[settings->method],
        "character_coverage", coverage,
        "normalization_rule_name", settings->lowercase ? "nmt_nfkc_cf" : "nmt_nfkc",
        "byte_fallback", settings->byte_fallback ? "true" : "false",
        "max_sentence_length", longest,
        "num_threads", "16", // the result depends on it
        "minloglevel", "3", // errors come back as statuses
        "pad_id", "0", "pad_piece", "[PAD]",
        "unk_id", "1", "unk_piece", "[UNK]",
        "bos_id", "2", "bos_piece", "[CLS]",
        "eos_id", "3", "eos_piece", "[SEP]",
        "user_defined_symbols", "[MASK]",
        // Without it, the library ends the process at 2^31 characters.
        lines.size > INT32_MAX / 2 ? "train_extremely_large_corpus" : NULL, "true",
        NULL};
    // clang-format on
    sentencepiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    cb_spm_bounds bounds = {0};
    cb_status status = cb_spm_train(flags, lines, &self->file, &bounds, err);
    if (status == CB_OK)
        status = take_file(self, err);
    if (status == CB_BAD_INPUT)
        explain_training(settings, bounds, err);
    return finish(self, status, tokenizer);
}
