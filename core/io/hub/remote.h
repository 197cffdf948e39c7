// One model on the hub: what it says about a file, and the file's bytes. Needs libcurl.
#ifndef CB_IO_HUB_REMOTE_H
#define CB_IO_HUB_REMOTE_H

#include "core/base/log.h"
#include "core/io/hub/http.h"
#include "core/io/hub/name.h"

typedef struct {
    const cb_hub_name *name;
    cb_http *http;
    // Set by the first answer that names one; every later request is for this commit.
    char commit[CB_COMMIT_SIZE];
    bool is_unreachable; // the latest failure was the network's
} cb_hub_remote;

typedef enum {
    CB_REMOTE_UNAVAILABLE, // not found, with no reason given, as by a mirror
    CB_REMOTE_ABSENT,      // the hub says that the commit has no such file
    CB_REMOTE_PRESENT,
} cb_presence;

typedef struct {
    const char *name;
    cb_presence presence;
    char etag[CB_ETAG_SIZE];
    uint64_t size;
} cb_remote_file;

// Close it whatever the result.
cb_status cb_hub_remote_open(cb_hub_remote *remote, const cb_hub_name *name, cb_error *err);
void cb_hub_remote_close(cb_hub_remote *remote);

cb_status cb_hub_remote_stat(cb_hub_remote *remote, const char *name, cb_remote_file *file,
                             cb_error *err);
// Makes `path` hold the whole file, verified by its ETag, or leaves it alone. Continues an earlier,
// broken download.
cb_status cb_hub_remote_download(cb_hub_remote *remote, const cb_remote_file *file,
                                 const char *path, cb_error *err);

#endif
