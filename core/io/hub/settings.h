// The environment variables that Hugging Face's own tools obey. An empty one counts as unset.
#ifndef CB_IO_HUB_SETTINGS_H
#define CB_IO_HUB_SETTINGS_H

#include <stdbool.h>

#include "core/base/text.h"

// `folder` has CB_PATH_SIZE bytes.
cb_status cb_hub_cache_folder(char *folder, cb_error *err);
bool cb_hub_is_offline(void);
const char *cb_hub_endpoint(void);
// Appends the user's access token, or nothing if there is none or it is not to be sent.
cb_status cb_hub_token(cb_buffer *token, cb_error *err);

// Timeouts, in seconds without data: for a file's metadata, and for its download.
double cb_hub_etag_timeout(void);
double cb_hub_download_timeout(void);

#endif
