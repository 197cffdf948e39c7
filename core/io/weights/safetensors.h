// The safetensors format: a JSON table of tensors, then their bytes.
#ifndef CB_IO_WEIGHTS_SAFETENSORS_H
#define CB_IO_WEIGHTS_SAFETENSORS_H

#include "core/io/weights/tensors.h"

// Gives elements first .. first + count - 1 of tensors[index]. Ranges are whole rows.
typedef cb_status cb_tensor_source(void *context, size_t index, size_t first, size_t count,
                                   float *values, cb_error *err);

// Writes F32 tensors atomically, a few megabytes at a time, marked as PyTorch's. NaN and infinity
// are refused, so that they never replace a good file.
cb_status cb_safetensors_write(const char *path, const cb_stored_tensor *tensors, size_t count,
                               cb_tensor_source *source, void *context, cb_error *err);

#endif
