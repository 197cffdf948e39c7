#include "core/model/modules/export.h"

#include "core/base/arithmetic.h"
#include "core/io/folder.h"
#include "core/io/hub/hub.h"
#include "core/model/modules/list.h"

static const struct {
    const char *class;
    bool has_config, has_weights;
} KINDS[] = {{"Pooling", true, false}, {"Normalize", false, false},
             {"Dense", true, true},    {"LayerNorm", true, true},
             {"Dropout", true, false}, {"WeightedLayerPooling", true, true}};

// Copies the first of the files that the module has.
static cb_status copy(cb_module_list *list, const char *module, const char *const *names,
                      bool is_needed, const char *folder, cb_error *err) {
    char file[CB_PATH_SIZE], from[CB_PATH_SIZE], to[CB_PATH_SIZE];
    CB_TRY(cb_module_fetch(list, module, names, is_needed, file, err));
    CB_TRY(cb_path_join(from, list->folder, file, err));
    CB_TRY(cb_path_join(to, folder, file, err));
    return file[0] ? cb_file_copy(from, to, err) : CB_OK;
}

static cb_status copy_module(cb_module_list *list, cb_module_entry module, const char *folder,
                             cb_error *err) {
    if (strcmp(module.class, "Transformer") == 0)
        return CB_OK;
    for (size_t i = 0; i < CB_COUNT(KINDS); i++) {
        if (strcmp(module.class, KINDS[i].class) != 0)
            continue;
        char own[CB_PATH_SIZE];
        CB_TRY(cb_path_join(own, folder, module.path, err));
        CB_TRY(cb_folder_create(own, err));
        if (KINDS[i].has_config || cb_is_folder(list->model))
            CB_TRY(copy(list, module.path, CB_MODULE_CONFIG, KINDS[i].has_config, folder, err));
        return KINDS[i].has_weights ? copy(list, module.path, CB_MODULE_WEIGHTS, true, folder, err)
                                    : CB_OK;
    }
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: " CB_MODULES_FILE
                   " lists %.100s in \"%.100s\", which corebert cannot export. "
                   "Save this model with sentence-transformers.",
                   list->model, module.type, module.path);
}

static cb_status copy_all(cb_module_list *list, const char *folder, cb_error *err) {
    CB_TRY(cb_module_list_read(list, err));
    if (!list->entries)
        return CB_OK;
    for (size_t i = 0; i < json_array_size(list->entries); i++)
        CB_TRY(copy_module(list, cb_module_entry_at(list, i), folder, err));
    CB_TRY(copy(list, "", (const char *const[]){CB_MODULES_FILE, NULL}, false, folder, err));
    CB_TRY(copy(list, "", CB_TRANSFORMER_SETTINGS, false, folder, err));
    return copy(list, "", CB_SENTENCE_SETTINGS, false, folder, err);
}

cb_status cb_modules_copy(const char *model, const cb_config *config, const char *folder,
                          cb_error *err) {
    cb_module_list list = {.model = model};
    bool is_known;
    CB_TRY(cb_hub_fetch(model, CB_MODULES_FILE, list.folder, &is_known, err));
    if (!is_known && cb_config_has_head(config, "Model"))
        cb_log(CB_WARNING,
               "%s: the hub cannot be asked whether this model has sentence-transformers' modules, "
               "so none are exported. For embeddings, export it with a connection.",
               model);
    const cb_status status = is_known ? copy_all(&list, folder, err) : CB_OK;
    json_decref(list.entries);
    return status;
}
