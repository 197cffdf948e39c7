// Builds a WordPiece tokenizer from its files, as Transformers 5 does.
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/io/json.h"
#include "tokenizer/wordpiece.h"

// Transformers' classes that are BertTokenizer by another name.
static const char *const bert_classes[] = {
    "BertTokenizer",     "ConvBertTokenizer",   "DistilBertTokenizer",  "ElectraTokenizer",
    "LayoutLMTokenizer", "MobileBertTokenizer", "SqueezeBertTokenizer", NULL,
};

// A missing strip_accents follows lower-casing.
static cb_status read_rules(const char *path, const json_t *object, const char *lowercase_key,
                            const char *ideographs_key, cb_wordpiece *self, cb_error *err) {
    cb_text_rules rules = {.lowercase = true, .isolate_ideographs = true};
    CB_TRY(cb_read_flag(path, object, lowercase_key, &rules.lowercase, err));
    CB_TRY(cb_read_flag(path, object, ideographs_key, &rules.isolate_ideographs, err));
    rules.strip_accents = rules.lowercase;
    CB_TRY(cb_read_flag(path, object, "strip_accents", &rules.strip_accents, err));
    self->normalizer = cb_normalizer_of(rules);
    return CB_OK;
}

static cb_status require(const cb_json_file *pipeline, const char *step, const char *key,
                         const char *wanted_json, cb_error *err) {
    const json_t *value = json_object_get(json_object_get(pipeline->root, step), key);
    const cb_json_excerpt found = cb_json_spell(value);
    if (strcmp(found.text, wanted_json) == 0)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: \"%s.%s\" is %s, and only BERT's %s is supported. Use a model with BERT's "
                   "tokenizer.",
                   pipeline->path, step, key, value ? found.text : "missing", wanted_json);
}

static cb_status read_pipeline_rules(const cb_json_file *pipeline, cb_wordpiece *self,
                                     cb_error *err) {
    char longest_word[16];
    snprintf(longest_word, sizeof longest_word, "%d", CB_LONGEST_WORD);
    CB_TRY(require(pipeline, "normalizer", "type", "\"BertNormalizer\"", err));
    CB_TRY(require(pipeline, "normalizer", "clean_text", "true", err));
    CB_TRY(require(pipeline, "pre_tokenizer", "type", "\"BertPreTokenizer\"", err));
    CB_TRY(require(pipeline, "model", "continuing_subword_prefix", "\"" CB_CONTINUATION "\"", err));
    CB_TRY(require(pipeline, "model", "max_input_chars_per_word", longest_word, err));
    return read_rules(pipeline->path, json_object_get(pipeline->root, "normalizer"), "lowercase",
                      "handle_chinese_chars", self, err);
}

// BertTokenizer takes its rules from tokenizer_config.json, whatever tokenizer.json says.
static cb_status choose_rules(const cb_tokenizer_files *files, cb_wordpiece *self, cb_error *err) {
    const cb_json_file *settings = &files->settings;
    const cb_json_file *naming = cb_naming_file(files);
    const char *class = cb_string_at(naming->root, CB_CLASS_KEY);
    const bool is_generic = class && cb_class_is_among(class, CB_GENERIC_CLASSES);
    if (class && !is_generic && !cb_class_is_among(class, bert_classes))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the tokenizer is a %.100s, which is not supported. Use a model with "
                       "BERT's WordPiece tokenizer.",
                       naming->path, class);
    if (files->pipeline.root && (is_generic || !settings->root))
        return read_pipeline_rules(&files->pipeline, self, err);
    return read_rules(settings->path, settings->root, "do_lower_case", "tokenize_chinese_chars",
                      self, err);
}

static cb_status fill(const cb_tokenizer_files *files, cb_wordpiece *self, cb_error *err) {
    CB_TRY(choose_rules(files, self, err));
    CB_TRY(cb_read_vocabulary(files, &self->lexicon.vocabulary, err));
    self->lexicon.piece_count = self->lexicon.vocabulary.count;
    return cb_lexicon_read(&self->lexicon, files, false, err);
}

cb_status cb_wordpiece_load(const cb_tokenizer_files *files, cb_tokenizer **tokenizer,
                            cb_error *err) {
    cb_wordpiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    return cb_wordpiece_finish(self, fill(files, self, err), tokenizer, err);
}
