#include "core/model/modules.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/folder.h"
#include "core/io/hub/hub.h"
#include "core/io/json.h"

#define LIST_FILE "modules.json"

typedef struct {
    const char *model, *to;
    char from[CB_PATH_SIZE];
} copying;

// `*is_there` tells whether the model has the file.
static cb_status copy(copying *c, const char *file, bool *is_there, cb_error *err) {
    char from[CB_PATH_SIZE], to[CB_PATH_SIZE];
    bool is_known;
    CB_TRY(cb_hub_fetch(c->model, file, c->from, &is_known, err));
    if (!is_known)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the cache cannot tell whether this model has a %s, and the hub cannot "
                       "be asked. Export it once with a connection and without HF_HUB_OFFLINE.",
                       c->model, file);
    CB_TRY(cb_path_join(from, c->from, file, err));
    CB_TRY(cb_path_join(to, c->to, file, err));
    *is_there = cb_is_file(from);
    return *is_there ? cb_file_copy(from, to, err) : CB_OK;
}

static const struct {
    const char *class;
    bool has_config, has_weights;
} KINDS[] = {{"Pooling", true, false}, {"Normalize", false, false},
             {"Dense", true, true},    {"LayerNorm", true, true},
             {"Dropout", true, false}, {"WeightedLayerPooling", true, true}};

// Copies the first of the files that the module has.
static cb_status copy_one_of(copying *c, const char *module, const char *const *files,
                             bool is_needed, cb_error *err) {
    bool is_there = false;
    for (const char *const *name = files; *name && !is_there; name++) {
        char file[CB_PATH_SIZE];
        CB_TRY(cb_path_join(file, module, *name, err));
        CB_TRY(copy(c, file, &is_there, err));
    }
    if (is_needed && !is_there)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: " LIST_FILE " lists %s, which has no %s. Get the model again.",
                       c->model, module, files[0]);
    return CB_OK;
}

static cb_status copy_module(copying *c, const json_t *module, cb_error *err) {
    static const char *const config[] = {"config.json", NULL};
    static const char *const weights[] = {"model.safetensors", "pytorch_model.bin", NULL};
    const char *type = cb_string_at(module, "type"), *path = cb_string_at(module, "path");
    const bool is_theirs =
        type && path && cb_text_starts_with(cb_text_of(type), cb_text_of("sentence_transformers."));
    const char *class = is_theirs ? strrchr(type, '.') + 1 : "";
    if (is_theirs && path[0] == '\0' && strcmp(class, "Transformer") == 0)
        return CB_OK;
    for (size_t i = 0; is_theirs && i < CB_COUNT(KINDS); i++) {
        if (strcmp(class, KINDS[i].class) != 0 || strchr("./", path[0]) || strchr(path, '/'))
            continue;
        char folder[CB_PATH_SIZE];
        CB_TRY(cb_path_join(folder, c->to, path, err));
        CB_TRY(cb_folder_create(folder, err));
        if (KINDS[i].has_config || cb_is_folder(c->model))
            CB_TRY(copy_one_of(c, path, config, KINDS[i].has_config, err));
        return KINDS[i].has_weights ? copy_one_of(c, path, weights, true, err) : CB_OK;
    }
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: " LIST_FILE " lists %.100s in \"%.100s\", which corebert cannot export. "
                   "Save this model with sentence-transformers.",
                   c->model, type ? type : "a module", path ? path : "");
}

static cb_status read_list(const char *folder, json_t **list, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, folder, LIST_FILE, err));
    *list = json_load_file(path, 0, NULL);
    CB_TRY(cb_json_memory(err));
    if (!json_is_array(*list))
        return CB_FAIL(err, CB_BAD_INPUT, "%s: this is no JSON list of modules. Get a fresh copy.",
                       path);
    return CB_OK;
}

cb_status cb_modules_copy(const char *model, const cb_config *config, const char *folder,
                          cb_error *err) {
    static const char *const files[] = {LIST_FILE, "sentence_bert_config.json",
                                        "config_sentence_transformers.json"};
    copying c = {.model = model, .to = folder};
    bool is_known, is_there;
    CB_TRY(cb_hub_fetch(model, LIST_FILE, c.from, &is_known, err));
    if (!is_known && cb_config_has_head(config, "Model"))
        cb_log(CB_WARNING,
               "%s: the hub cannot be asked whether this model has sentence-transformers' modules, "
               "so none are exported. For embeddings, export it with a connection.",
               model);
    if (!is_known || !cb_has_file(c.from, LIST_FILE))
        return CB_OK;
    json_t *list = NULL;
    cb_status status = read_list(c.from, &list, err);
    for (size_t i = 0; status == CB_OK && i < json_array_size(list); i++)
        status = copy_module(&c, json_array_get(list, i), err);
    for (size_t i = 0; status == CB_OK && i < CB_COUNT(files); i++)
        status = copy(&c, files[i], &is_there, err);
    json_decref(list);
    return status;
}
