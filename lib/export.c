// corebert export
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/data/pretrain/shards/output.h"
#include "core/io/json.h"
#include "core/run/folder.h"
#include "lib/command.h"
#include "lib/model_files.h"
#include "tokenizer/open.h"

typedef struct {
    cb_model_names model;
    const char *output;
    bool overwrite;

    cb_staging staging;
} command;

static const cb_option OPTIONS[] = {
    {"output", "DIR", "the folder to write", CB_STRING, CB_FIELD(command, output)},
    {"overwrite", NULL, "replace a model that is already there", CB_SWITCH,
     CB_FIELD(command, overwrite)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, offsetof(command, model)},
    {"Result", OPTIONS, 0},
    {0},
};

// All that a loader may read of a model, in any of its forms.
static cb_status mark_old_model(cb_staging *output, cb_error *err) {
    static const char *const others[] = {CB_CONFIG_FILE,
                                         "model-*-of-*.safetensors",
                                         "pytorch_model-*-of-*.bin",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json",
                                         NULL};
    const char *const *const lists[] = {CB_WEIGHT_FILES, CB_TOKENIZER_FILES, others};
    for (size_t i = 0; i < CB_COUNT(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            CB_TRY(cb_staging_replace(output, *name, err));
    // sentence-transformers' modules, such as 1_Pooling
    return cb_has_file(output->path, "modules.json")
               ? cb_staging_replace(output, "[0-9]_[A-Z]*/", err)
               : CB_OK;
}

static cb_status open_output(command *c, const cb_model_files *files, cb_error *err) {
    if (cb_is_same_file(c->output, files->folder))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is the model's own folder. Choose another --output.",
                       c->output);
    CB_TRY(cb_staging_open(&c->staging, c->output, err));
    CB_TRY(cb_check_absent(c->output, (const char *const[]){CB_RUN_FILE, NULL},
                           "That is a run's folder: choose another --output.", err));
    if (cb_holds_shards(c->output))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s holds shards, which need their own tokenizer. Choose another --output.",
                       c->output);
    CB_TRY(mark_old_model(&c->staging, err));
    const char *inputs[] = {files->folder, files->config_path, files->weights.path,
                            c->model.tokenizer};
    CB_TRY(cb_staging_check_inputs(&c->staging, inputs, CB_COUNT(inputs), err));
    CB_TRY(cb_staging_check_overwrite(&c->staging, c->overwrite, err));
    return cb_staging_begin(&c->staging, err);
}

static cb_status read_values(void *file, size_t index, size_t first, size_t count, float *values,
                             cb_error *err) {
    return cb_tensor_file_read(file, &((cb_tensor_file *)file)->tensors[index], first, count,
                               values, err);
}

// What is not a float is no weight, but an index of positions.
static cb_status convert(cb_tensor_file *file, const char *path, cb_error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < file->count; i++)
        if (cb_stored_tensor_is_float(&file->tensors[i]) || !strstr(file->tensors[i].name, "_ids"))
            file->tensors[kept++] = file->tensors[i];
    file->count = kept;
    return cb_safetensors_write(path, file->tensors, kept, read_values, file, err);
}

static cb_status write_model(const command *c, cb_model_files *files, cb_error *err) {
    const char *folder = c->staging.stage;
    char weights[CB_PATH_SIZE];
    CB_TRY(cb_path_join(weights, folder, CB_WEIGHTS_FILE, err));
    CB_TRY(cb_has_extension(files->weights.path, ".safetensors")
               ? cb_file_copy(files->weights.path, weights, err)
               : convert(&files->weights, weights, err));
    CB_TRY(files->tokenizer->save(files->tokenizer, folder, err));
    return cb_model_files_export(files, c->model.model, folder, err);
}

static cb_status export(command *c, cb_model_files *files, cb_error *err) {
    CB_TRY(cb_model_files_open(files, c->model.model, c->model.tokenizer, err));
    CB_TRY(open_output(c, files, err));
    CB_TRY(write_model(c, files, err));
    CB_TRY(cb_check_cancelled());
    CB_TRY(cb_staging_commit(&c->staging, CB_CONFIG_FILE, err));
    if (cb_has_extension(c->output, ".onnx"))
        cb_log(CB_WARNING,
               "%s is a Hugging Face folder, not an ONNX file. docs/deploying.md shows how to "
               "convert it.",
               c->output);
    return cb_set_result(json_pack("{s:o}", "output", cb_json_string(c->output)), err);
}

static cb_status run(cb_given given, cb_error *err) {
    command c = {0};
    CB_TRY(cb_options_parse(&CB_EXPORT.usage, given, &c, err));
    if (!c.model.model || !c.output)
        return CB_FAIL(err, CB_BAD_INPUT, "export needs both --model and --output. Give %s.",
                       c.output ? "--model a run's folder or a hub name" : "--output a folder");
    cb_model_files files = {0};
    const cb_status status = export(&c, &files, err);
    cb_staging_close(&c.staging);
    cb_model_files_close(&files);
    return status;
}

const cb_command CB_EXPORT = {{"export", .groups = GROUPS}, run};
