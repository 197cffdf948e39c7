// corebert-hdf5, the program of protocol.h.
#include "config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/pretrain/shards/hdf5/file.h"
#include "core/data/pretrain/shards/hdf5/protocol.h"
#include "core/data/pretrain/shards/set.h"

static const size_t MOST_BYTES = (size_t)2 << 30;

typedef struct {
    cb_shard shard;
    char path[CB_PATH_SIZE];
} open_file;

// The file's place if it has one, or else the oldest's.
static open_file *place_of(const char *path) {
    static open_file files[CB_MOST_OPEN_SHARDS];
    static size_t openings;
    for (open_file *file = files; file < files + CB_COUNT(files); file++)
        if (strcmp(file->path, path) == 0)
            return file;
    open_file *oldest = &files[openings++ % CB_COUNT(files)];
    cb_shard_close(&oldest->shard);
    oldest->shard = (cb_shard){oldest->path, .format = &CB_HDF5_FILE};
    snprintf(oldest->path, sizeof oldest->path, "%s", path);
    return oldest;
}

static cb_status put_row(cb_shard *shard, size_t row, cb_buffer *body, cb_error *err) {
    static int32_t ids[CB_MOST_ROW_TOKENS];
    static cb_mark marks[CB_MOST_ROW_TOKENS];
    cb_example e;
    CB_TRY(CB_HDF5_FILE.read(shard, row, (cb_example_buffer){ids, marks, CB_MOST_ROW_TOKENS}, &e,
                             err));
    const cb_hdf5_row head = {e.length, e.first_length, e.mark_count, e.target};
    CB_TRY(cb_buffer_append(body, &head, sizeof head, err));
    CB_TRY(cb_buffer_append(body, ids, e.length * sizeof *ids, err));
    return cb_buffer_append(body, marks, e.mark_count * sizeof *marks, err);
}

static cb_status put_rows(cb_shard *shard, int64_t first, cb_buffer *body, cb_error *err) {
    if (first == CB_HDF5_OPEN)
        cb_shard_close(shard);
    if (!shard->reader)
        CB_TRY(CB_HDF5_FILE.open(shard, err));
    if (first == CB_HDF5_OPEN || (size_t)first >= shard->rows)
        return CB_OK;
    size_t row = (size_t)first;
    do
        CB_TRY(put_row(shard, row++, body, err));
    while (cb_hdf5_is_loaded(shard, row));
    return CB_OK;
}

static bool answer(const cb_hdf5_request *request, cb_buffer *body) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CB_HDF5_SECONDS}, NULL);
    cb_shard *shard = &place_of(request->path)->shard;
    cb_error err;
    body->size = 0;
    const cb_status status = put_rows(shard, request->row, body, &err);
    if (status != CB_OK)
        cb_shard_close(shard);
    const cb_text text = status == CB_OK ? cb_buffer_text(body) : cb_text_of(err.message);
    const cb_hdf5_reply reply = {status,         text.size,         shard->rows,
                                 shard->longest, shard->most_marks, shard->has_pairs};
    return cb_hdf5_send(STDIN_FILENO, &reply, sizeof reply) &&
           cb_hdf5_send(STDIN_FILENO, text.bytes, text.size);
}

// A crash is an answer, and leaves no core file.
static void confine(void) {
    prctl(PR_SET_DUMPABLE, 0);
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0) {
        limit.rlim_cur = CB_MIN(limit.rlim_cur, cb_allocated_bytes() + MOST_BYTES);
        setrlimit(RLIMIT_DATA, &limit);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || strcmp(argv[1], PACKAGE_VERSION) != 0) {
        fputs("This program is a part of " PACKAGE_STRING ", which starts it.\n", stderr);
        return CB_BAD_INPUT;
    }
    confine();
    cb_hdf5_request request;
    cb_buffer body = {0};
    bool is_connected = cb_hdf5_send(STDIN_FILENO, &(cb_hdf5_reply){0}, sizeof(cb_hdf5_reply));
    while (is_connected && cb_hdf5_receive(STDIN_FILENO, &request, sizeof request))
        is_connected = answer(&request, &body);
    cb_buffer_free(&body);
    return CB_OK;
}
