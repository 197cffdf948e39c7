// Copies in memory of the files and pipes that a thread's streams have read. A child process that
// inherits their descriptors reads the same bytes under the same paths, whatever has become of the
// originals.
#ifndef CB_IO_SNAPSHOT_H
#define CB_IO_SNAPSHOT_H

#include "core/io/path.h"

enum { CB_MOST_SNAPSHOTS = 8 };

typedef struct {
    char path[CB_PATH_SIZE];
    int descriptor;
    bool is_whole;
} cb_snapshot;

// Start from {0}. It holds no pointer, so it can be copied to that process.
typedef struct {
    cb_snapshot items[CB_MOST_SNAPSHOTS];
    int count;
    bool is_recording; // else a path that has no copy gets none
} cb_snapshots;

// For the calling thread's streams. NULL is none.
void cb_use_snapshots(cb_snapshots *snapshots);
void cb_snapshots_free(cb_snapshots *snapshots);

// Opens the path's copy, or else the path; "-" is standard input. `recording` becomes the copy to
// append to, or NULL. Returns a descriptor, or -1 with errno set.
int cb_snapshot_open(const char *path, cb_snapshot **recording);
// An empty text ends the copy. NULL is allowed.
cb_status cb_snapshot_append(cb_snapshot *recording, cb_text bytes, cb_error *err);

// A memfd that is closed on exec, and is none of the standard streams; or -1 with errno set.
int cb_memory_file_create(void);
// Returns false with errno set.
bool cb_memory_file_append(int descriptor, cb_text bytes);

#endif
