// corebert export
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/predictor.h"
#include "cli/results.h"
#include "cli/terminal/console.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "core/train/run_folder.h"

typedef struct {
    cb_model_settings model;
    const char *output;
    bool overwrite, json;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"output", "DIR", "the folder to write", CB_STRING, AT(output)},
    {"overwrite", NULL, "replace a model that is already there", CB_SWITCH, AT(overwrite)},
    {"json", NULL, "print the folder's name as JSON", CB_SWITCH, AT(json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Model", CB_TRAINED_MODEL_OPTIONS, AT(model)},
    {"Result", OPTIONS, 0},
    {0},
};

static cb_status check_output(const command *c, const cb_model_files *files, cb_error *err) {
    static const char advice[] = "Choose another --output, or add --overwrite.";
    if (cb_is_same_file(c->output, files->folder))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is the model's own folder. Choose another --output.",
                       c->output);
    if (cb_is_file(c->output))
        return CB_FAIL(err, CB_BAD_INPUT, "%s is a file. Give --output a folder.", c->output);
    CB_TRY(cb_check_absent(c->output, (const char *const[]){CB_RUN_FILE, NULL},
                           "That is a run's folder: choose another --output.", err));
    if (c->overwrite)
        return CB_OK;
    CB_TRY(cb_check_absent(c->output, (const char *const[]){CB_WEIGHTS_FILE, CB_CONFIG_FILE, NULL},
                           advice, err));
    return cb_check_absent(c->output, files->tokenizer->saved_files, advice, err);
}

static cb_status give_values(void *file, size_t index, size_t first, size_t count, float *values,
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
    return cb_safetensors_write(path, file->tensors, kept, give_values, file, err);
}

// The config goes first and comes back last, so that a broken export never loads.
static cb_status export(const command *c, cb_model_files *files, cb_error *err) {
    char config[CB_PATH_SIZE], weights[CB_PATH_SIZE];
    CB_TRY(cb_model_files_open(files, c->model.model, c->model.tokenizer, err));
    CB_TRY(check_output(c, files, err));
    CB_TRY(cb_path_join(config, c->output, CB_CONFIG_FILE, err));
    CB_TRY(cb_path_join(weights, c->output, CB_WEIGHTS_FILE, err));
    CB_TRY(cb_folder_create(c->output, err));
    unlink(config);
    CB_TRY(cb_has_extension(files->weights.path, ".safetensors")
               ? cb_file_copy(files->weights.path, weights, err)
               : convert(&files->weights, weights, err));
    CB_TRY(files->tokenizer->save(files->tokenizer, c->output, err));
    CB_TRY(cb_file_copy(files->config_path, config, err));
    if (cb_has_extension(c->output, ".onnx"))
        cb_say(cb_console_sink(), CB_WARNING,
               "%s is a Hugging Face folder, not an ONNX file. docs/deploying.md shows how to "
               "convert it.",
               c->output);
    if (c->json)
        return cb_print_json(json_pack("{s:o}", "output", cb_json_string(c->output)), err);
    cb_console_line("Wrote the weights, the config and the tokenizer to %s.", c->output);
    return CB_OK;
}

static cb_status run(int count, char *const *words, cb_error *err) {
    command c = {0};
    CB_TRY(cb_options_parse(&CB_EXPORT.usage, count, words, &c, err));
    if (!c.model.model || !c.output)
        return CB_FAIL(err, CB_BAD_INPUT, "export needs both --model and --output. Give %s.",
                       c.output ? "--model a run's folder or a hub name" : "--output a folder");
    cb_model_files files = {0};
    const cb_status status = export(&c, &files, err);
    cb_model_files_close(&files);
    return status;
}

const cb_command CB_EXPORT = {
    {"export", "--model M --output DIR [flags]",
     "Copy a model's weights, config and tokenizer to a folder.",
     "corebert export --model google-bert/bert-base-uncased --output bert", .groups = GROUPS},
    run,
};
