// Builds a WordPiece tokenizer from its files, as Transformers 5 does.
#include <string.h>

#include "core/base/memory.h"
#include "core/io/json.h"
#include "tokenizer/files/pipeline.h"
#include "tokenizer/wordpiece/wordpiece.h"

// Transformers' classes that are BertTokenizer by another name.
static const char *const bert_classes[] = {
    "BertTokenizer",     "ConvBertTokenizer",   "DistilBertTokenizer",  "ElectraTokenizer",
    "LayoutLMTokenizer", "MobileBertTokenizer", "SqueezeBertTokenizer", NULL,
};

// This one gives the model no token types.
static const char *const distilbert_class[] = {"DistilBertTokenizer", NULL};

// Nor does this one, which has RoBERTa's special tokens and template.
static const char *const mpnet_class[] = {"MPNetTokenizer", NULL};

static const char *class_of(const cb_tokenizer_files *files) {
    const char *type = cb_string_at(files->model.root, "model_type");
    return files->class                              ? files->class
           : type && strcmp(type, "distilbert") == 0 ? distilbert_class[0]
           : type && strcmp(type, "mpnet") == 0      ? mpnet_class[0]
                                                     : bert_classes[0];
}

static bool is_mpnets(const cb_tokenizer_files *files) {
    return cb_class_is_among(class_of(files), mpnet_class);
}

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

static cb_status check_pipeline(const cb_json_file *pipeline, cb_error *err) {
    static const cb_pipeline_step normalizer[] = {
        {.type = "BertNormalizer", .fields = "{\"clean_text\": [true]}"}, {0}};
    static const cb_pipeline_step pre_tokenizer[] = {{.type = "BertPreTokenizer"}, {0}};
    CB_TRY(cb_check_steps(pipeline, "normalizer", normalizer, err));
    CB_TRY(cb_check_steps(pipeline, "pre_tokenizer", pre_tokenizer, err));
    char fields[96] = "";
    cb_string_append(
        fields, sizeof fields,
        "{\"continuing_subword_prefix\": [\"%s\"], \"max_input_chars_per_word\": [%d]}",
        CB_CONTINUATION, CB_LONGEST_WORD);
    return cb_check_model(pipeline, fields, err);
}

// BertTokenizer takes its rules from tokenizer_config.json, whatever tokenizer.json says, and
// lower-cases where there is no such file.
static cb_status choose_rules(const cb_tokenizer_files *files, cb_wordpiece *self, cb_error *err) {
    const cb_json_file *settings = &files->settings, *pipeline = &files->pipeline;
    if (files->class && !files->is_generic && !cb_class_is_among(files->class, bert_classes) &&
        !is_mpnets(files))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the tokenizer is a %.100s, which is not supported. Use a model with "
                       "BERT's WordPiece tokenizer.",
                       cb_naming_file(files)->path, files->class);
    if (!pipeline->root || (settings->root && !files->is_generic))
        return read_rules(settings->path, settings->root, "do_lower_case", "tokenize_chinese_chars",
                          self, err);
    CB_TRY(read_rules(pipeline->path, cb_find_step(pipeline->root, "normalizer", "BertNormalizer"),
                      "lowercase", "handle_chinese_chars", self, err));
    const cb_text_rules rules = self->normalizer.rules;
    if (files->is_generic || cb_is_classless(files) ||
        (rules.lowercase && rules.strip_accents && rules.isolate_ideographs))
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s keeps case, accents or Chinese words, but without a " CB_SETTINGS_FILE
                   " Transformers does not. Put one beside it that says which is right, such as "
                   "{\"do_lower_case\": %s, \"strip_accents\": %s}.",
                   pipeline->path, rules.lowercase ? "true" : "false",
                   rules.strip_accents ? "true" : "false");
}

static cb_status fill(const cb_tokenizer_files *files, cb_wordpiece *self, cb_error *err) {
    CB_TRY(choose_rules(files, self, err));
    CB_TRY(files->pipeline.root ? check_pipeline(&files->pipeline, err) : CB_OK);
    CB_TRY(cb_read_vocabulary(files, &self->lexicon.vocabulary, err));
    self->lexicon.subword_count = self->lexicon.vocabulary.count;
    CB_TRY(
        cb_lexicon_read(&self->lexicon, files, is_mpnets(files) ? CB_AS_MPNET : CB_AS_BERT, err));
    const char *unknown = cb_string_at(json_object_get(files->pipeline.root, "model"), "unk_token");
    if (unknown && strcmp(unknown, cb_lexicon_role(&self->lexicon, CB_UNKNOWN)) != 0)
        return cb_wrong_type(files->pipeline.path, "model.unk_token",
                             "the \"unk_token\" of " CB_SETTINGS_FILE, err);
    return CB_OK;
}

// A vocab.txt that decides the vocabulary is written anew, as we read more kinds of it than
// Transformers does.
cb_status cb_wordpiece_load(const cb_tokenizer_files *files, cb_tokenizer **tokenizer,
                            cb_error *err) {
    cb_wordpiece *self;
    CB_TRY(CB_NEW(self, 1, err));
    CB_TRY(cb_wordpiece_finish(self, fill(files, self, err), tokenizer, err));
    self->interface.doubles_sep = is_mpnets(files);
    self->interface.lacks_token_types =
        is_mpnets(files) || cb_class_is_among(class_of(files), distilbert_class);
    return cb_lexicon_adopt(&self->lexicon, files, class_of(files),
                            files->pipeline.root ? CB_WORDPIECE_FILES : 0, CB_WORDPIECE_FILES,
                            *tokenizer, err);
}
