#include "core/io/weights/tensors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/io/file.h"
#include "core/io/json.h"

const char *const CB_WEIGHT_FILES[] = {"model.safetensors", "model.safetensors.index.json",
                                       "pytorch_model.bin", "pytorch_model.bin.index.json", NULL};

size_t cb_stored_tensor_elements(const cb_stored_tensor *tensor) {
    size_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= (size_t)tensor->shape[axis];
    return elements;
}

size_t cb_element_size(const char *dtype) {
    static const struct {
        const char *dtype;
        size_t size;
    } types[] = {{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8},
                 {"I32", 4}, {"I16", 2}, {"I8", 1},  {"U8", 1},   {"BOOL", 1}};
    for (size_t i = 0; i < CB_COUNT(types); i++)
        if (strcmp(dtype, types[i].dtype) == 0)
            return types[i].size;
    return 0;
}

cb_status cb_tensor_shard_read(const cb_tensor_shard *shard, uint64_t offset, void *bytes,
                               size_t size, cb_error *err) {
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(shard->descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return CB_FAIL(err, CB_FAILED,
                           "%s: cannot read byte %" PRIu64 ": %s. Check the disk, and that nothing "
                           "else is writing the file.",
                           shard->path, offset + done, got ? strerror(errno) : "the file shrank");
    }
    return CB_OK;
}

// ---- Opening

cb_status cb_refuse_other_format(const char *path, cb_text start, cb_error *err) {
    static const char pytorch[] =
        "a PyTorch pickle or a zip archive, not safetensors. Name it pytorch_model.bin.";
    static const struct {
        const char *start, *description;
    } formats[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the weights. Run `git lfs pull` in its "
                                    "folder, or give the model's hub name."},
        {"PK\3\4", pytorch},
        {"\x80", pytorch},
        {"<", "an HTML page, not the weights. Download the file itself (on the hub, its address "
              "has /resolve/ in place of /blob/), or give the model's hub name."},
        {"", "not a safetensors file, nor one of PyTorch's. Check that it is the right file."},
    };
    start = cb_text_trim(start);
    size_t i = 0;
    while (!cb_text_starts_with(start, cb_text_of(formats[i].start)))
        i++;
    return CB_FAIL(err, CB_BAD_INPUT, "%s: this is %s", path, formats[i].description);
}

cb_status cb_tensor_file_add(cb_tensor_file *file, cb_text name, cb_stored_tensor tensor,
                             cb_error *err) {
    json_t *copy = cb_json_text(name);
    json_array_append_new(file->names, copy);
    CB_TRY(cb_json_memory(err));
    CB_TRY(CB_RESERVE(file->tensors, file->capacity, file->count + 1, err));
    tensor.name = json_string_value(copy);
    tensor.shard = file->shard_count - 1;
    file->tensors[file->count++] = tensor;
    return CB_OK;
}

static cb_status add_shard(cb_tensor_file *file, const char *path, cb_error *err) {
    struct stat info;
    cb_tensor_shard *shard = &file->shards[file->shard_count++];
    shard->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe would block
    if (shard->descriptor < 0 || fstat(shard->descriptor, &info) != 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: cannot read it: %s. Check the path and its permissions.", path,
                       strerror(errno));
    if (!S_ISREG(info.st_mode))
        return CB_FAIL(err, CB_BAD_INPUT, "%s: not a regular file. Check the path.", path);
    shard->size = (uint64_t)info.st_size;
    shard->path = cb_text_copy(cb_text_of(path), err);
    if (!shard->path)
        return CB_FAILED;
    if (!cb_has_extension(path, ".bin") || shard->size == 0)
        return cb_safetensors_list(file, err);
    return cb_torch_list(file, err);
}

cb_status cb_shard_names(const char *index_path, json_t **names, cb_error *err) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    json_t *index, *value;
    const char *tensor;
    CB_TRY(cb_json_read(index_path, &index, err));
    *names = json_object();
    bool is_valid = json_object_size(json_object_get(index, "weight_map")) > 0;
    json_object_foreach(json_object_get(index, "weight_map"), tensor, value) {
        const char *name = json_string_value(value);
        is_valid &= name && !name[strspn(name, PLAIN)] && name[0] != '.' && strlen(name) < 200 &&
                    (cb_has_extension(name, ".safetensors") || cb_has_extension(name, ".bin"));
        if (is_valid)
            json_object_set_new(*names, name, json_null());
    }
    json_decref(index);
    if (!is_valid)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: \"weight_map\" must give each tensor the plain name of a .safetensors "
                       "or .bin file beside it. " CB_GET_FRESH_COPY,
                       index_path);
    return cb_json_memory(err);
}

static cb_status add_shards(cb_tensor_file *file, json_t *names, cb_error *err) {
    char folder[CB_PATH_SIZE], path[CB_PATH_SIZE];
    const char *name;
    json_t *nothing;
    cb_path_parent(folder, file->path);
    CB_TRY(CB_NEW(file->shards, json_object_size(names), err));
    json_object_foreach(names, name, nothing) {
        CB_TRY(cb_path_join(path, folder, name, err));
        CB_TRY(add_shard(file, path, err));
    }
    return CB_OK;
}

cb_status cb_tensor_file_open(cb_tensor_file *file, const char *path, cb_error *err) {
    *file = (cb_tensor_file){.path = cb_text_copy(cb_text_of(path), err), .names = json_array()};
    if (!file->path)
        return CB_FAILED;
    if (!cb_has_extension(path, ".json")) {
        CB_TRY(CB_NEW(file->shards, 1, err));
        return add_shard(file, path, err);
    }
    json_t *names = NULL;
    cb_status status = cb_shard_names(path, &names, err);
    if (status == CB_OK)
        status = add_shards(file, names, err);
    json_decref(names);
    return status;
}

void cb_tensor_file_close(cb_tensor_file *file) {
    for (size_t i = 0; i < file->shard_count; i++) {
        const cb_tensor_shard *shard = &file->shards[i];
        if (shard->descriptor >= 0)
            close(shard->descriptor);
        free(shard->path);
    }
    free(file->shards);
    free(file->path);
    free(file->tensors);
    json_decref(file->names);
    *file = (cb_tensor_file){0};
}

cb_status cb_tensor_file_hash(const cb_tensor_file *file, uint64_t *hash, cb_error *err) {
    for (size_t i = 0; i < file->shard_count; i++) {
        uint64_t own = 0;
        CB_TRY(cb_file_hash(file->shards[i].path, &own, err));
        *hash = i > 0 ? cb_hash(*hash, &own, sizeof own) : own;
    }
    return CB_OK;
}

// ---- Reading

static float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float widen_f16(uint32_t half) {
    const uint32_t sign = half >> 15, exponent = half >> 10 & 31, fraction = half & 1023;
    if (exponent == 0) // a subnormal half is a normal float
        return (float)fraction * (sign ? -0x1p-24F : 0x1p-24F);
    const uint32_t rebiased = exponent == 31 ? 255 : exponent - 15 + 127;
    return float_of_bits(sign << 31 | rebiased << 23 | fraction << 13);
}

bool cb_stored_tensor_is_float(const cb_stored_tensor *tensor) {
    return strcmp(tensor->dtype, "F32") == 0 || strcmp(tensor->dtype, "F16") == 0 ||
           strcmp(tensor->dtype, "BF16") == 0;
}

static uint64_t storage_index(const cb_stored_tensor *t, size_t index) {
    uint64_t place = 0;
    for (int axis = t->rank - 1; axis >= 0; index /= t->shape[axis--])
        place += index % t->shape[axis] * t->strides[axis];
    return place;
}

// Models that came from TensorFlow often have their matrices transposed. Elements are read in runs
// along the axis on which they lie closest together.
static cb_status gather(const cb_tensor_shard *shard, const cb_stored_tensor *t, size_t first,
                        size_t count, char *to, cb_error *err) {
    char run[16 << 10];
    const size_t size = cb_element_size(t->dtype);
    size_t stride = SIZE_MAX, length = 1, step = 1; // of that axis; its step is in the result
    for (size_t axis = t->rank, inner = 1; axis-- > 0; inner *= t->shape[axis])
        if (t->shape[axis] > 1 && (size_t)t->strides[axis] < stride)
            stride = t->strides[axis], length = t->shape[axis], step = inner;
    const size_t longest = CB_MAX(sizeof run / size / CB_MAX(stride, 1), 1);
    for (size_t i = 0; i < count; i++) {
        const size_t along = (first + i) / step % length;
        if (i >= step && along % longest > 0)
            continue; // it is in an earlier run
        const size_t n =
            CB_MIN(CB_MIN(length - along, longest - along % longest), CB_CEIL_DIV(count - i, step));
        CB_TRY(cb_tensor_shard_read(shard, t->offset + storage_index(t, first + i) * size, run,
                                    ((n - 1) * stride + 1) * size, err));
        for (size_t k = 0; k < n; k++)
            memcpy(to + (i + k * step) * size, run + k * stride * size, size);
    }
    return CB_OK;
}

cb_status cb_tensor_file_read(const cb_tensor_file *file, const cb_stored_tensor *tensor,
                              size_t first, size_t count, float *values, cb_error *err) {
    const bool is_f32 = strcmp(tensor->dtype, "F32") == 0;
    const bool is_bf16 = strcmp(tensor->dtype, "BF16") == 0;
    if (!cb_stored_tensor_is_float(tensor))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: tensor %.200s has type %.20s, and weights must be F32, F16 or BF16. "
                       "Save the model in one of those.",
                       file->path, tensor->name, tensor->dtype);
    const size_t elements = cb_stored_tensor_elements(tensor),
                 size = cb_element_size(tensor->dtype);
    if (first > elements || count > elements - first)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: tensor %.200s has %zu elements, too few to read %zu from element %zu. "
                       "Check that the weights belong to this model.",
                       file->path, tensor->name, elements, count, first);
    const cb_tensor_shard *shard = &file->shards[tensor->shard];
    if (tensor->is_strided)
        CB_TRY(gather(shard, tensor, first, count, (char *)values, err));
    else
        CB_TRY(
            cb_tensor_shard_read(shard, tensor->offset + first * size, values, count * size, err));
    if (is_f32)
        return CB_OK;
    // Widening from the back overwrites only halves that are done.
    for (size_t i = count; i-- > 0;) {
        uint16_t half;
        memcpy(&half, (const char *)values + i * sizeof half, sizeof half);
        values[i] = is_bf16 ? float_of_bits((uint32_t)half << 16) : widen_f16(half);
    }
    return CB_OK;
}
