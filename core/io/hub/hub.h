// Finds the folder that a model's name stands for: a local one, or a snapshot in the Hugging Face
// cache, downloaded if need be.
#ifndef CB_IO_HUB_HUB_H
#define CB_IO_HUB_HUB_H

#include <stdbool.h>

#include "core/base/error.h"
#include "core/base/log.h"

// Ends every message about a model that cannot be downloaded.
#define CB_OFFLINE_ADVICE                                                                          \
    "To work offline, run `corebert export --model NAME --output DIR` on a connected machine and " \
    "give that folder as the model, or copy its cache and set HF_HUB_OFFLINE=1."

typedef enum {
    CB_NEED_TOKENIZER, // the tokenizer's files
    CB_NEED_MODEL,     // those, config.json and the weights
} cb_need;

// `name` is a folder, or a hub name with an optional @REVISION. `folder` has CB_PATH_SIZE bytes.
// A snapshot that is whole in the cache is used without touching the network or the cache.
cb_status cb_hub_locate(const char *name, cb_need need, char *folder, cb_error *err);

// Checks a model by a folder that has its config.json and its tokenizer's files.
typedef cb_status cb_model_check(void *context, const char *folder, cb_error *err);

// The same with CB_NEED_MODEL. If there are weights to download, they wait for `check`, which sees
// the same commit's files, and whose failure is the result. Otherwise it is not called.
cb_status cb_hub_locate_model(const char *name, cb_model_check *check, void *context, char *folder,
                              cb_error *err);

// Makes one more of a model's files, such as "1_Pooling/config.json", present in its folder if the
// model has it. It comes from the commit that is cached, if one is. Where the hub would have to be
// asked and cannot be, the result is CB_OK without `is_known`, which may be NULL; with no snapshot,
// `folder` is then empty.
cb_status cb_hub_fetch(const char *name, const char *file, char *folder, bool *is_known,
                       cb_error *err);

#endif
