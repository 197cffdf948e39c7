// Copying sentence-transformers' modules into an export.
#ifndef CB_MODEL_MODULES_EXPORT_H
#define CB_MODEL_MODULES_EXPORT_H

#include "core/model/config.h"

// Copies those of `model`, a folder or a hub name, if it has any. Refuses one that it cannot copy.
cb_status cb_modules_copy(const char *model, const cb_config *config, const char *folder,
                          cb_error *err);

#endif
