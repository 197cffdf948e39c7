#include "cli/model_files.h"

#include <stdlib.h>
#include <string.h>

#include "cli/terminal/console.h"
#include "core/base/memory.h"
#include "core/io/hub.h"
#include "core/train/run_folder.h"
#include "tokenizer/open.h"

const char *cb_scratch_size(const char *model) {
    static const char prefix[] = "scratch:";
    return strncmp(model, prefix, strlen(prefix)) == 0 ? model + strlen(prefix) : NULL;
}

static cb_status locate(const char *name, cb_need need, char *folder, cb_error *err) {
    if (cb_scratch_size(name))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has only random weights and no tokenizer. Train it first, and give the "
                       "run's folder.",
                       name);
    return cb_hub_locate(name, need, folder, cb_console_sink(), err);
}

cb_status cb_tokenizer_find(const char *name, cb_tokenizer **tokenizer, cb_error *err) {
    if (cb_is_file(name))
        return cb_tokenizer_open(name, tokenizer, err);
    char folder[CB_PATH_SIZE];
    CB_TRY(locate(name, CB_NEED_TOKENIZER, folder, err));
    return cb_tokenizer_open(folder, tokenizer, err);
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

static cb_status open_weights(cb_model_files *files, cb_error *err) {
    char path[CB_PATH_SIZE];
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

cb_status cb_model_files_open(cb_model_files *files, const char *model, const char *tokenizer,
                              cb_error *err) {
    CB_TRY(locate(model, CB_NEED_MODEL, files->folder, err));
    CB_TRY(cb_path_join(files->config_path, files->folder, CB_CONFIG_FILE, err));
    if (!cb_is_file(files->config_path))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: there is no " CB_CONFIG_FILE " in this folder. Give --model the folder "
                       "of a model, or of a run that has saved one.",
                       files->folder);
    CB_TRY(cb_config_read(&files->config, files->config_path, err));
    CB_TRY(open_weights(files, err));
    CB_TRY(cb_tokenizer_find(tokenizer ? tokenizer : files->folder, &files->tokenizer, err));
    if (files->tokenizer->size > files->config.vocabulary)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the vocabulary has %d tokens, but the model has embeddings for only %d "
                       "(vocab_size in %s). Use the tokenizer that belongs to this model.",
                       tokenizer ? tokenizer : files->folder, files->tokenizer->size,
                       files->config.vocabulary, files->config_path);
    return CB_OK;
}

void cb_model_files_close(cb_model_files *files) {
    if (files->tokenizer)
        files->tokenizer->destroy(files->tokenizer);
    cb_tensor_file_close(&files->weights);
    cb_config_free(&files->config);
    files->tokenizer = NULL;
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
