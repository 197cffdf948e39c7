// The hub's ETags are digests: a large file's SHA-256, and git's SHA-1 of any other. Needs
// libcrypto.
#ifndef CB_IO_HUB_DIGEST_H
#define CB_IO_HUB_DIGEST_H

#include <stdbool.h>

#include "core/base/error.h"

// A mirror's ETag may be neither.
bool cb_etag_is_digest(const char *etag);
// Compares the content of a file with an ETag that is a digest.
cb_status cb_etag_compare(const char *etag, const char *path, bool *matches, cb_error *err);

#endif
