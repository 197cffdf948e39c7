// HDF5's library trusts its files: on a garbled one it may crash, spin, or take all memory. So it
// runs only in a program of its own, which has a socket as its standard input. That program takes
// our version as its argument, greets with an empty reply, and then answers each request.
#ifndef CB_DATA_PRETRAIN_SHARDS_HDF5_PROTOCOL_H
#define CB_DATA_PRETRAIN_SHARDS_HDF5_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#include "core/io/path.h"

#define CB_HDF5_PROGRAM "corebert-hdf5"

enum {
    CB_HDF5_OPEN = -1,      // in place of a row: opens the file afresh, and reads none
    CB_HDF5_RUN_ROWS = 256, // are read at once, while rows are asked for in order
    CB_HDF5_SECONDS = 10,   // of processor time for a request, after which SIGPROF ends the program
};

typedef struct {
    int64_t row;
    char path[CB_PATH_SIZE];
} cb_hdf5_request;

// Followed by `size` bytes: an error's message, or rows from the requested one on.
typedef struct {
    uint32_t status, size;
    uint32_t rows, longest, most_marks, has_pairs; // as in cb_shard
} cb_hdf5_reply;

// Followed by its ids and its marks.
typedef struct {
    uint32_t length, first_length, mark_count;
    float target;
} cb_hdf5_row;

// Each moves all the bytes, or fails because the other end has gone.
bool cb_hdf5_send(int socket, const void *bytes, size_t size);
bool cb_hdf5_receive(int socket, void *bytes, size_t size);

#endif
