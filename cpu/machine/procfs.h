// The kernel's small text files. Any of them may be missing or garbled, which is never an error:
// the result is then just "not known".
#ifndef CB_CPU_PROCFS_H
#define CB_CPU_PROCFS_H

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/io/file.h"

typedef struct {
    char path[CB_PATH_SIZE];
} cb_procfs_folder;

// A process's folder under `root`, which is the sysroot or "". A `pid` of 0 is the caller.
cb_procfs_folder cb_procfs_process(const char *root, int pid);

// The text of folder/name, to free(); or NULL.
char *cb_procfs_text(const char *folder, const char *name);
// The same for a file that may hold NUL. `content` starts empty, and on failure stays so.
bool cb_procfs_bytes(const char *folder, const char *name, cb_buffer *content);

// These read what follows `key` on the line that starts with it ("MemTotal:", "inactive_file"), or
// with a NULL key, the start of the file. They leave the result alone when they return false.
bool cb_procfs_number(const char *folder, const char *name, const char *key, uint64_t *number);
// A list such as "0-3,8", which may not be empty.
bool cb_procfs_cpus(const char *folder, const char *name, const char *key, hwloc_bitmap_t cpus);

// A count of threads as OpenMP's variables give it, where a list is for nested teams; or 0.
int cb_scan_thread_count(const char *text);
// Reads the digits at `*text`, after any blanks, and moves past them.
bool cb_scan_number(const char **text, uint64_t *number);

// Far more than Linux supports; it bounds what a garbled list can allocate.
enum { CB_MAX_CPUS = 1 << 16 };

#endif
