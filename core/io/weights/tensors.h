// Stored tensors: in a safetensors file, in one of PyTorch's, or in the shards that an index lists.
#ifndef CB_IO_WEIGHTS_TENSORS_H
#define CB_IO_WEIGHTS_TENSORS_H

#include <jansson.h>
#include <stdint.h>

#include "core/base/text.h"

enum { CB_MAX_RANK = 8 };

// Writing needs only the name and the shape.
typedef struct {
    const char *name;
    const char *dtype; // "F32", "BF16", "I64", ...
    int rank;
    bool is_strided; // else it is row-major
    int64_t shape[CB_MAX_RANK];
    uint64_t offset; // of its first element, in bytes
    size_t shard;    // the file that holds it

    int64_t strides[CB_MAX_RANK]; // in elements
} cb_stored_tensor;

typedef struct {
    char *path;
    int descriptor;
    uint64_t size;
} cb_tensor_shard;

typedef struct {
    char *path;
    cb_stored_tensor *tensors;
    cb_tensor_shard *shards;
    size_t count, capacity, shard_count;
    json_t *names; // owns them
} cb_tensor_file;

// What a model's folder may keep its weights in, by preference. Ends with NULL.
extern const char *const CB_WEIGHT_FILES[];

// The name's ending decides the format. Reads the table and checks it against the files' sizes.
// Close it whatever the result; closing a zeroed one does nothing.
cb_status cb_tensor_file_open(cb_tensor_file *file, const char *path, cb_error *err);
void cb_tensor_file_close(cb_tensor_file *file);

size_t cb_stored_tensor_elements(const cb_stored_tensor *tensor);
bool cb_stored_tensor_is_float(const cb_stored_tensor *tensor); // F32, F16 or BF16

// Reads elements first .. first + count - 1 of such a tensor. Several threads may read at once.
cb_status cb_tensor_file_read(const cb_tensor_file *file, const cb_stored_tensor *tensor,
                              size_t first, size_t count, float *values, cb_error *err);
cb_status cb_tensor_file_hash(const cb_tensor_file *file, uint64_t *hash, cb_error *err);

// Gives an object whose keys are the names of an index's shards.
cb_status cb_shard_names(const char *index_path, json_t **names, cb_error *err);

// ---- For the formats' readers

#define CB_GET_FRESH_COPY "Download or copy it again."

// Each adds the tensors of the last shard.
cb_status cb_safetensors_list(cb_tensor_file *file, cb_error *err);
cb_status cb_torch_list(cb_tensor_file *file, cb_error *err);

// It gets a copy of the name.
cb_status cb_tensor_file_add(cb_tensor_file *file, cb_text name, cb_stored_tensor tensor,
                             cb_error *err);
cb_status cb_tensor_shard_read(const cb_tensor_shard *shard, uint64_t offset, void *bytes,
                               size_t size, cb_error *err);
// 0 for a type that is not known here.
size_t cb_element_size(const char *dtype);
// Says what a file is that does not begin as its name promises.
cb_status cb_refuse_other_format(const char *path, cb_text start, cb_error *err);

#endif
