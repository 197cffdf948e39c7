#include "core/io/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local cb_snapshots *current;

int cb_memory_file_create(void) {
    const int lowest = memfd_create("corebert", MFD_CLOEXEC);
    if (lowest < 0 || lowest > STDERR_FILENO)
        return lowest;
    const int descriptor = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(lowest);
    return descriptor;
}

bool cb_memory_file_append(int descriptor, cb_text bytes) {
    for (ssize_t done; bytes.size > 0; bytes.bytes += done, bytes.size -= (size_t)done)
        if ((done = write(descriptor, bytes.bytes, bytes.size)) < 0)
            return false;
    return true;
}

void cb_use_snapshots(cb_snapshots *snapshots) {
    current = snapshots;
}

void cb_snapshots_free(cb_snapshots *snapshots) {
    while (snapshots->count > 0)
        close(snapshots->items[--snapshots->count].descriptor);
}

// The path's copy, or else a new one if more are wanted; or NULL.
static cb_snapshot *find(const char *path) {
    if (!current)
        return NULL;
    for (int i = 0; i < current->count; i++)
        if (strcmp(current->items[i].path, path) == 0)
            return &current->items[i];
    if (!current->is_recording || current->count == CB_MOST_SNAPSHOTS)
        return NULL;
    cb_snapshot *copy = &current->items[current->count++];
    *copy = (cb_snapshot){.descriptor = -1};
    snprintf(copy->path, sizeof copy->path, "%s", path);
    return copy;
}

int cb_snapshot_open(const char *path, cb_snapshot **recording) {
    cb_snapshot *copy = find(path);
    *recording = NULL;
    if (copy && copy->is_whole) { // by its name, for an offset that no other reader shares
        char name[32];
        snprintf(name, sizeof name, "/proc/self/fd/%d", copy->descriptor);
        return open(name, O_RDONLY | O_CLOEXEC);
    }
    if (copy && current->is_recording) {
        if (copy->descriptor >= 0) // an earlier reader stopped short
            close(copy->descriptor);
        if ((copy->descriptor = cb_memory_file_create()) < 0)
            return -1;
        *recording = copy;
    }
    // A FIFO must not hold us here, where nothing can be cancelled: the stream polls for its
    // writer.
    return strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

cb_status cb_snapshot_append(cb_snapshot *recording, cb_text bytes, cb_error *err) {
    if (!recording)
        return CB_OK;
    recording->is_whole = bytes.size == 0;
    return cb_memory_file_append(recording->descriptor, bytes)
               ? CB_OK
               : CB_FAIL(err, CB_FAILED,
                         "%s: cannot keep a copy of it in memory: %s. Close other programs.",
                         recording->path, strerror(errno));
}
