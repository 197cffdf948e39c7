#include "lib/model_files.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/io/hub/hub.h"
#include "core/io/staging.h"
#include "core/model/modules/export.h"
#include "core/model/weights.h"
#include "core/run/folder.h"
#include "tokenizer/open.h"

const cb_option CB_TRAINED_MODEL_OPTIONS[] = {
    {"model", "M",
     "a run's folder, a Hugging Face folder, or a hub name with an optional @REVISION", CB_STRING,
     CB_FIELD(cb_model_names, model)},
    {"tokenizer", "T",
     "a folder, a hub name, a vocab.txt or a SentencePiece model (default: the model's)", CB_STRING,
     CB_FIELD(cb_model_names, tokenizer)},
    {0},
};

const char *cb_scratch_size(const char *model) {
    static const char prefix[] = "scratch:";
    return strncmp(model, prefix, strlen(prefix)) == 0 ? model + strlen(prefix) : NULL;
}

static cb_status refuse_scratch(const char *name, cb_error *err) {
    if (cb_scratch_size(name))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has only random weights and no tokenizer. Train it first, and give the "
                       "run's folder.",
                       name);
    return CB_OK;
}

static void warn_of_ignored(const char *name, const char *ignored) {
    if (ignored[0])
        cb_log(CB_WARNING, "%s: these settings are ignored, as they were when it was made: %s.",
               name, ignored);
}

static cb_status find_tokenizer(const char *name, cb_tokenizer **tokenizer, char *ignored,
                                cb_error *err) {
    if (cb_is_file(name))
        return cb_tokenizer_open_stored(name, tokenizer, ignored, err);
    char folder[CB_PATH_SIZE];
    CB_TRY(refuse_scratch(name, err));
    CB_TRY(cb_hub_locate(name, CB_NEED_TOKENIZER, folder, err));
    return cb_tokenizer_open_stored(folder, tokenizer, ignored, err);
}

cb_status cb_tokenizer_find(const char *name, cb_tokenizer **tokenizer, cb_error *err) {
    char ignored[CB_IGNORED_SIZE] = "";
    CB_TRY(find_tokenizer(name, tokenizer, ignored, err));
    warn_of_ignored(name, ignored);
    return CB_OK;
}

cb_status cb_config_find(const char *model, cb_config *config, cb_error *err) {
    enum { BERT_VOCABULARY = 30522 };
    if (cb_scratch_size(model))
        return cb_config_of_size(config, cb_scratch_size(model), BERT_VOCABULARY, 0, err);
    char folder[CB_PATH_SIZE], path[CB_PATH_SIZE];
    CB_TRY(cb_hub_locate(model, CB_NEED_TOKENIZER, folder, err));
    CB_TRY(cb_path_join(path, folder, CB_CONFIG_FILE, err));
    return cb_config_read(config, path, err);
}

cb_status cb_tokenizer_of_records(const cb_records *records, cb_tokenizer **tokenizer,
                                  cb_error *err) {
    enum { LEARNT_VOCABULARY = 16000 };
    cb_text *texts;
    CB_TRY(CB_NEW(texts, 2 * records->count, err));
    for (size_t i = 0; i < records->count; i++) {
        texts[2 * i] = records->items[i].first;
        texts[2 * i + 1] = records->is_pair ? records->items[i].second : cb_text_of("");
    }
    const cb_status status = CB_WITHIN_MEMORY(
        records->path, cb_tokenizer_learn(texts, records->count, LEARNT_VOCABULARY, tokenizer, err),
        err);
    free(texts);
    return status;
}

static cb_status open_weights(cb_model_files *files, const char *model, cb_error *err) {
    char path[CB_PATH_SIZE];
    const char *named = cb_config_weights_file(&files->config);
    if (named) {
        CB_TRY(cb_hub_fetch(model, named, path, NULL, err));
        CB_TRY(cb_path_join(path, files->folder, named, err));
        if (!cb_is_file(path))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: \"transformers_weights\" names %s, which is not there. Remove the "
                           "key if the weights are in " CB_WEIGHTS_FILE ".",
                           files->config_path, named);
        return cb_tensor_file_open(&files->weights, path, err);
    }
    for (const char *const *name = CB_WEIGHT_FILES; *name; name++) {
        CB_TRY(cb_path_join(path, files->folder, *name, err));
        if (cb_is_file(path))
            return cb_tensor_file_open(&files->weights, path, err);
    }
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: there is no " CB_WEIGHTS_FILE
                   " or pytorch_model.bin in this folder. If its weights are in "
                   "another form, load it in Transformers and call save_pretrained().",
                   files->folder);
}

static cb_status read_config(cb_model_files *files, cb_error *err) {
    CB_TRY(cb_path_join(files->config_path, files->folder, CB_CONFIG_FILE, err));
    if (cb_is_file(files->config_path))
        return cb_config_read(&files->config, files->config_path, err);
    if (cb_staging_is_swapping(files->folder))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: a command was stopped while it put its result in this folder. Run it "
                       "again to finish that.",
                       files->folder);
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: there is no " CB_CONFIG_FILE " in this folder. Give --model the folder "
                   "of a model, or of a run that has saved one.",
                   files->folder);
}

// On CB_BAD_INPUT the error holds only the difference. If the model's own tokenizer cannot be read,
// RoBERTa's config still gives the padding id to compare.
static cb_status compare_with_own(const cb_model_files *files, cb_error *err) {
    cb_tokenizer *own;
    cb_status status = cb_tokenizer_open(files->folder, &own, err);
    if (status == CB_OK) {
        status = cb_tokenizer_compare(own, files->tokenizer, err);
        own->destroy(own);
        return status;
    }
    if (status != CB_BAD_INPUT)
        return status;
    if (files->config.family->counts_from_padding &&
        files->tokenizer->pad_id != files->config.padding_id)
        return CB_FAIL(err, CB_BAD_INPUT, "it pads with id %d, and the model with %d",
                       files->tokenizer->pad_id, files->config.padding_id);
    return CB_OK;
}

static cb_status open_tokenizer(cb_model_files *files, cb_model_names given, cb_error *err) {
    const char *name = given.tokenizer ? given.tokenizer : files->folder;
    CB_TRY(find_tokenizer(name, &files->tokenizer, files->config.ignored, err));
    if (files->tokenizer->size > files->config.vocabulary)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the vocabulary has %d tokens, but the model has embeddings for only %d "
                       "(vocab_size in %s). Use the tokenizer that belongs to this model.",
                       name, files->tokenizer->size, files->config.vocabulary, files->config_path);
    const cb_status status = given.tokenizer ? compare_with_own(files, err) : CB_OK;
    if (status == CB_BAD_INPUT)
        return CB_FAIL(err, status,
                       "--tokenizer %s is another tokenizer than that of %s: %.300s. Use the one "
                       "that belongs to this model.",
                       name, given.model, err->message);
    return status;
}

// Refuses a model before its weights are downloaded. --tokenizer is checked later, as finding it
// may need the hub cache too.
static cb_status check_before_download(void *context, const char *folder, cb_error *err) {
    const cb_model_names *given = context;
    cb_model_files files = {0};
    cb_status status = cb_path_format(files.folder, err, "%s", folder);
    if (status == CB_OK)
        status = read_config(&files, err);
    if (status == CB_OK && !given->tokenizer)
        status = open_tokenizer(&files, *given, err);
    cb_model_files_close(&files);
    return status;
}

cb_status cb_model_files_open(cb_model_files *files, const char *model, const char *tokenizer,
                              cb_error *err) {
    cb_model_names given = {model, tokenizer};
    CB_TRY(refuse_scratch(model, err));
    CB_TRY(cb_hub_locate_model(model, check_before_download, &given, files->folder, err));
    CB_TRY(read_config(files, err));
    CB_TRY(open_weights(files, model, err));
    files->config.stored_head = cb_weights_head(&files->weights, &files->config);
    CB_TRY(open_tokenizer(files, given, err));
    warn_of_ignored(model, files->config.ignored);
    cb_model_files_fit_tokenizer(files);
    return CB_OK;
}

// Such a model reads no segments, so a run's identity must not depend on the tokenizer's class.
void cb_model_files_fit_tokenizer(cb_model_files *files) {
    cb_tokenizer *t = files->tokenizer;
    if (files->config.types > 1)
        return;
    t->hides_token_types = !t->lacks_token_types;
    t->lacks_token_types = t->doubles_sep;
}

cb_status cb_model_files_export(const cb_model_files *files, const char *model, const char *folder,
                                cb_error *err) {
    char config[CB_PATH_SIZE];
    CB_TRY(cb_modules_copy(model, &files->config, folder, err));
    CB_TRY(cb_path_join(config, folder, CB_CONFIG_FILE, err));
    return cb_config_copy(&files->config, files->config_path, config, err);
}

void cb_model_files_close(cb_model_files *files) {
    if (files->tokenizer)
        files->tokenizer->destroy(files->tokenizer);
    cb_tensor_file_close(&files->weights);
    cb_config_free(&files->config);
    files->tokenizer = NULL;
}

int cb_model_files_longest(const cb_model_files *files) {
    const int positions = cb_config_longest(&files->config), stated = files->tokenizer->max_length;
    return stated > 0 && stated < positions ? stated : positions;
}

cb_status cb_model_files_check_length(const cb_model_files *files, int64_t length, cb_error *err) {
    const int longest = cb_config_longest(&files->config);
    if (length > longest)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--max-length %lld is beyond the model's position table, which holds %d "
                       "tokens. Give at most %d.",
                       (long long)length, longest, longest);
    return CB_OK;
}
