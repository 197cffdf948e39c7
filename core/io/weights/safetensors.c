// A file is the header's size in 8 little-endian bytes, the header, and the tensors' bytes.
#include "core/io/weights/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/file.h"
#include "core/io/json.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are used as they are stored");

enum {
    PREFIX_SIZE = sizeof(uint64_t),
    LARGEST_HEADER = 16 << 20, // BERT-large's has about 50 kB
    WRITE_FLOATS = 1 << 20,
};

// ---- Reading

static cb_status cut_short(const char *path, uint64_t size, uint64_t needed, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: the file is cut short: it has %" PRIu64 " bytes and needs at least %" PRIu64
                   ". " CB_GET_FRESH_COPY,
                   path, size, needed);
}

static cb_status read_header_size(const cb_tensor_shard *shard, uint64_t *size, cb_error *err) {
    char start[64];
    const size_t start_size = CB_MIN(shard->size, sizeof start);
    if (shard->size <= PREFIX_SIZE)
        return cut_short(shard->path, shard->size, PREFIX_SIZE + strlen("{}"), err);
    CB_TRY(cb_tensor_shard_read(shard, 0, start, start_size, err));
    memcpy(size, start, PREFIX_SIZE);
    if (start[PREFIX_SIZE] != '{')
        return cb_refuse_other_format(shard->path, (cb_text){start, start_size}, err);
    if (*size > LARGEST_HEADER)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: its header claims %" PRIu64
                       " bytes, and may have %d MiB. " CB_GET_FRESH_COPY,
                       shard->path, *size, LARGEST_HEADER >> 20);
    if (PREFIX_SIZE + *size > shard->size)
        return cut_short(shard->path, shard->size, PREFIX_SIZE + *size, err);
    return CB_OK;
}

static cb_status read_header(const cb_tensor_shard *shard, size_t size, json_t **header,
                             cb_error *err) {
    char *text;
    CB_TRY(CB_NEW(text, size + 1, err));
    cb_status status = cb_tensor_shard_read(shard, PREFIX_SIZE, text, size, err);
    if (status == CB_OK)
        status = cb_json_parse((cb_text){text, size}, shard->path, header, err);
    free(text);
    return status;
}

// Fails unless `array` is a list of at most `capacity` whole numbers, none negative.
static bool read_sizes(const json_t *array, int64_t *sizes, size_t capacity) {
    if (!json_is_array(array) || json_array_size(array) > capacity)
        return false;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        sizes[i] = json_integer_value(item);
        if (!json_is_integer(item) || sizes[i] < 0)
            return false;
    }
    return true;
}

static bool shape_fits(const cb_stored_tensor *tensor, uint64_t bytes) {
    const size_t size = cb_element_size(tensor->dtype);
    size_t needed = CB_MAX(size, 1);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (__builtin_mul_overflow(needed, tensor->shape[axis], &needed))
            return false;
    // An unknown type takes at least a bit per element.
    return size ? needed == bytes : needed / 8 <= bytes;
}

// Fills the tensor from its entry in the header, or returns what is wrong with the entry.
static const char *read_entry(const json_t *entry, uint64_t data_start, cb_stored_tensor *tensor,
                              uint64_t *end) {
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t range[2] = {0};
    tensor->dtype = cb_string_at(entry, "dtype");
    if (!tensor->dtype)
        return "it has no dtype";
    if (!read_sizes(shape, tensor->shape, CB_MAX_RANK))
        return "its shape is not a list of up to 8 sizes";
    tensor->rank = (int)json_array_size(shape);
    if (json_array_size(offsets) != 2 || !read_sizes(offsets, range, 2) || range[0] > range[1])
        return "its data_offsets are not a start and an end";
    if (!shape_fits(tensor, (uint64_t)(range[1] - range[0])))
        return "its shape and dtype do not fit its data_offsets";
    tensor->offset = data_start + (uint64_t)range[0];
    *end = data_start + (uint64_t)range[1];
    return NULL;
}

static cb_status damaged(const cb_tensor_shard *shard, const char *name, const char *fault,
                         cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT, "%s: tensor %.200s is damaged: %s. " CB_GET_FRESH_COPY,
                   shard->path, name, fault);
}

static cb_status read_entries(cb_tensor_file *file, json_t *header, uint64_t data_start,
                              cb_error *err) {
    const cb_tensor_shard *shard = &file->shards[file->shard_count - 1];
    json_object_del(header, "__metadata__");
    uint64_t last_end = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        cb_stored_tensor tensor = {0};
        uint64_t end;
        const char *fault = read_entry(entry, data_start, &tensor, &end);
        if (fault)
            return damaged(shard, name, fault, err);
        json_array_append(file->names, json_object_get(entry, "dtype"));
        CB_TRY(cb_tensor_file_add(file, cb_text_of(name), tensor, err));
        last_end = CB_MAX(last_end, end);
    }
    return last_end <= shard->size ? CB_OK : cut_short(shard->path, shard->size, last_end, err);
}

// An empty tensor may share its offset with the next one.
static int compare_offsets(const void *left, const void *right) {
    const cb_stored_tensor *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (cb_stored_tensor_elements(a) > 0) - (cb_stored_tensor_elements(b) > 0);
}

// With no bytes shared, the file's size bounds the memory that its tensors can ask for.
static cb_status sort_entries(const cb_tensor_shard *shard, cb_stored_tensor *tensors, size_t count,
                              cb_error *err) {
    qsort(tensors, count, sizeof *tensors, compare_offsets);
    for (const cb_stored_tensor *t = tensors; t + 1 < tensors + count; t++)
        if (t->offset + cb_stored_tensor_elements(t) * cb_element_size(t->dtype) > t[1].offset)
            return damaged(shard, t->name, "it overlaps the next one", err);
    return CB_OK;
}

cb_status cb_safetensors_list(cb_tensor_file *file, cb_error *err) {
    const cb_tensor_shard *shard = &file->shards[file->shard_count - 1];
    const size_t first = file->count;
    uint64_t size;
    json_t *header;
    CB_TRY(read_header_size(shard, &size, err));
    CB_TRY(read_header(shard, size, &header, err));
    const cb_status status = read_entries(file, header, PREFIX_SIZE + size, err);
    json_decref(header);
    CB_TRY(status);
    return file->count > first
               ? sort_entries(shard, file->tensors + first, file->count - first, err)
               : CB_OK;
}

// ---- Writing

static json_t *describe(const cb_stored_tensor *tensors, size_t count) {
    json_t *header = json_pack("{s:{s:s}}", "__metadata__", "format", "pt");
    json_int_t start = 0;
    for (const cb_stored_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        json_t *shape = json_array();
        for (int axis = 0; axis < tensor->rank; axis++)
            json_array_append_new(shape, json_integer(tensor->shape[axis]));
        const json_int_t end =
            start + (json_int_t)(cb_stored_tensor_elements(tensor) * sizeof(float));
        json_object_set_new(header, tensor->name,
                            json_pack("{s:s, s:o, s:[I,I]}", "dtype", "F32", "shape", shape,
                                      "data_offsets", start, end));
        start = end;
    }
    return header;
}

static cb_status put_header(cb_writer *writer, const cb_buffer *line, cb_error *err) {
    const size_t text_size = line->size - strlen("\n");
    const uint64_t size = CB_ROUND_UP(text_size, 8);
    CB_TRY(cb_writer_put(writer, &size, sizeof size, err));
    CB_TRY(cb_writer_put(writer, line->bytes, text_size, err));
    return cb_writer_put(writer, "       ", size - text_size, err);
}

static cb_status write_header(cb_writer *writer, const cb_stored_tensor *tensors, size_t count,
                              cb_error *err) {
    json_t *header = describe(tensors, count);
    cb_buffer line = {0};
    cb_status status = cb_json_line(header, &line, err);
    if (status == CB_OK)
        status = put_header(writer, &line, err);
    cb_buffer_free(&line);
    json_decref(header);
    return status;
}

static cb_status write_tensor(cb_writer *writer, const cb_stored_tensor *tensors, size_t index,
                              cb_tensor_source *source, void *context, cb_error *err) {
    const size_t elements = cb_stored_tensor_elements(&tensors[index]);
    if (elements == 0)
        return CB_OK;
    const size_t rows = tensors[index].rank > 1 ? (size_t)tensors[index].shape[0] : 1;
    const size_t row = elements / rows, step = CB_MIN(CB_CEIL_DIV(WRITE_FLOATS, row), rows) * row;
    float *values;
    cb_status status = CB_NEW(values, step, err);
    for (size_t first = 0; first < elements && status == CB_OK; first += step) {
        const size_t count = CB_MIN(step, elements - first);
        status = source(context, index, first, count, values, err);
        if (status != CB_OK)
            break;
        status = cb_are_finite(values, count)
                     ? cb_writer_put(writer, values, count * sizeof *values, err)
                     : CB_FAIL(err, CB_DIVERGED,
                               "%s was not written: training diverged, and %s is no longer finite. "
                               "Lower --lr.",
                               writer->path, tensors[index].name);
    }
    free(values);
    return status;
}

cb_status cb_safetensors_write(const char *path, const cb_stored_tensor *tensors, size_t count,
                               cb_tensor_source *source, void *context, cb_error *err) {
    cb_writer writer;
    CB_TRY(cb_writer_open(&writer, path, err));
    cb_status status = write_header(&writer, tensors, count, err);
    for (size_t index = 0; index < count && status == CB_OK; index++)
        status = write_tensor(&writer, tensors, index, source, context, err);
    return cb_writer_close(&writer, status, err);
}
