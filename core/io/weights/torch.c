// PyTorch's files: a pickled dictionary of tensors, which refer to storages outside the pickle.
// Those are entries of a zip archive, or in the older format follow the pickles. They are read
// where they lie, and libzip would not say where that is.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "core/io/weights/pickle.h"
#include "core/io/weights/tensors.h"

enum { LARGEST_LIST = 16 << 20 }; // bytes of the pickles, or of the directory; BERT's have 50 kB

// Bytes of the file.
typedef struct {
    uint64_t offset, size;
} extent;

typedef struct {
    cb_tensor_file *file;
    const cb_tensor_shard *shard;
    cb_buffer pickled, directory, scratch; // ranges of the file
    cb_pickle pickle;
    uint32_t root;
    json_t *storages; // by key: [offset, bytes]
    cb_error *err;
} reader;

#define REFUSE(r, ...) CB_FAIL((r)->err, CB_BAD_INPUT, __VA_ARGS__)

static bool is(cb_text text, const char *string) {
    return text.size > 0 && cb_text_equal(text, cb_text_of(string));
}

static const cb_pickled *item(const reader *r, const cb_pickled *value, size_t index) {
    return cb_pickled_item(&r->pickle, value, index);
}

// Keys are short strings of digits.
static cb_json_excerpt key_of(cb_text key) {
    cb_json_excerpt excerpt = {""};
    if (key.size > 0)
        memcpy(excerpt.text, key.bytes, CB_MIN(key.size, sizeof excerpt.text - 1));
    return excerpt;
}

static bool lies_in_file(const reader *r, extent e) {
    return e.offset <= r->shard->size && e.size <= r->shard->size - e.offset;
}

// Reads as much of the extent as the file has, in place of the buffer's content.
static cb_status load(const reader *r, extent e, cb_buffer *to, cb_text *bytes) {
    const uint64_t size = CB_MIN(e.size, r->shard->size - CB_MIN(e.offset, r->shard->size));
    CB_TRY(CB_RESERVE(to->bytes, to->capacity, size + 1, r->err));
    *bytes = (cb_text){to->bytes, size};
    return cb_tensor_shard_read(r->shard, e.offset, to->bytes, size, r->err);
}

static void add_storage(reader *r, cb_text key, extent e) {
    json_object_set_new_nocheck(r->storages, key_of(key).text,
                                json_pack("[I, I]", (json_int_t)e.offset, (json_int_t)e.size));
}

static const char *dtype_of(const cb_pickled *class) {
    static const char *const types[][2] = {{"FloatStorage", "F32"},     {"HalfStorage", "F16"},
                                           {"BFloat16Storage", "BF16"}, {"DoubleStorage", "F64"},
                                           {"LongStorage", "I64"},      {"IntStorage", "I32"},
                                           {"ShortStorage", "I16"},     {"CharStorage", "I8"},
                                           {"ByteStorage", "U8"},       {"BoolStorage", "BOOL"}};
    for (size_t i = 0; i < CB_COUNT(types); i++)
        if ((is(class->module, "torch") || is(class->module, "torch.cuda")) &&
            is(class->text, types[i][0]))
            return types[i][1];
    return NULL;
}

static bool is_helper(const cb_pickled *name, const char *helper) {
    return is(name->module, "torch._utils") && is(name->text, helper);
}

static cb_status read_pickle(reader *r, cb_text *bytes, uint32_t *result) {
    const size_t first = r->pickle.count;
    const cb_status status = cb_pickle_read(&r->pickle, bytes, result, r->err);
    for (size_t i = first; status != CB_FAILED && i < r->pickle.count; i++) {
        const cb_pickled *v = &r->pickle.values[i];
        if (v->kind == CB_PICKLED_NAME && !dtype_of(v) && !is_helper(v, "_rebuild_tensor_v2") &&
            !is_helper(v, "_rebuild_parameter") &&
            !(is(v->module, "collections") && is(v->text, "OrderedDict")))
            return REFUSE(r, "it names the code %s.%s, which corebert does not run",
                          key_of(v->module).text, key_of(v->text).text);
    }
    return status;
}

// ---- Zip

static cb_text from(cb_text rest, uint64_t offset) {
    return cb_take_bytes(&rest, offset).bytes ? rest : (cb_text){0};
}

static uint64_t field(cb_text record, size_t offset, size_t size) {
    return offset + size <= record.size ? cb_little_endian((cb_text){record.bytes + offset, size})
                                        : 0;
}

static bool is_record(cb_text record, const char *signature) {
    return record.size >= 4 && memcmp(record.bytes, signature, 4) == 0;
}

// Leaves `directory` alone if the file does not end as an archive does.
static cb_status load_directory(reader *r, cb_text *directory) {
    enum { END_BYTES = 22, LOCATOR_BYTES = 20, LONGEST_COMMENT = 0xffff };
    const uint64_t size = CB_MIN(r->shard->size, LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT);
    cb_text tail;
    CB_TRY(load(r, (extent){r->shard->size - size, size}, &r->scratch, &tail));
    for (size_t back = END_BYTES; back <= size; back++) {
        cb_text end = from(tail, size - back);
        const cb_text locator = from(tail, size - back - LOCATOR_BYTES);
        if (!is_record(end, "PK\5\6"))
            continue;
        const bool is_zip64 = is_record(locator, "PK\6\7");
        if (is_zip64)
            CB_TRY(load(r, (extent){field(locator, 8, 8), 56}, &r->scratch, &end));
        const uint64_t offset = is_zip64 ? field(end, 48, 8) : field(end, 16, 4);
        return load(r, (extent){offset, LARGEST_LIST}, &r->directory, directory);
    }
    return CB_OK;
}

// A number that is too large for its field stands in the extra field with id 1, in this order.
static void widen(cb_text extra, uint64_t numbers[static 3]) {
    while (extra.size >= 4) {
        const uint64_t id = field(extra, 0, 2), size = field(extra, 2, 2);
        cb_take_bytes(&extra, 4);
        cb_text data = cb_take_bytes(&extra, size);
        for (int i = 0; i < 3 && id == 1; i++)
            if (numbers[i] == UINT32_MAX)
                numbers[i] = cb_little_endian(cb_take_bytes(&data, 8));
    }
}

// Takes an entry off the directory. Its name loses the top folder.
static cb_status take_entry(reader *r, cb_text *directory, cb_text *name, extent *content) {
    const cb_text entry = cb_take_bytes(directory, 46);
    uint64_t numbers[] = {field(entry, 24, 4), field(entry, 20, 4), field(entry, 42, 4)};
    *name = cb_take_bytes(directory, field(entry, 28, 2));
    widen(cb_take_bytes(directory, field(entry, 30, 2)), numbers);
    cb_take_bytes(directory, field(entry, 32, 2));
    cb_text local;
    CB_TRY(load(r, (extent){numbers[2], 30}, &r->scratch, &local));
    *content = (extent){numbers[2] + 30 + field(local, 26, 2) + field(local, 28, 2), numbers[1]};
    if (field(entry, 10, 2) != 0)
        return REFUSE(r, "it is a compressed archive, and PyTorch's are not");
    if (!entry.bytes || !name->bytes || !is_record(local, "PK\3\4") || !lies_in_file(r, *content))
        return REFUSE(r, "its zip directory is garbled");
    const char *slash = memchr(name->bytes, '/', name->size);
    cb_take_bytes(name, slash ? (size_t)(slash - name->bytes) + 1 : 0);
    return CB_OK;
}

static cb_status read_zip(reader *r) {
    cb_text directory = {0}, pickle = {0}, name, order = {0};
    CB_TRY(load_directory(r, &directory));
    for (extent content; is_record(directory, "PK\1\2");) {
        CB_TRY(take_entry(r, &directory, &name, &content));
        if (is(name, "data.pkl") && !pickle.bytes) {
            content.size = CB_MIN(content.size, LARGEST_LIST);
            CB_TRY(load(r, content, &r->pickled, &pickle));
        } else if (is(name, "byteorder") && content.size == strlen("big")) {
            CB_TRY(load(r, content, &r->scratch, &order));
            if (is(order, "big"))
                return REFUSE(r, "its numbers are big-endian");
        } else if (cb_text_starts_with(name, cb_text_of("data/"))) {
            add_storage(r, (cb_text){name.bytes + 5, name.size - 5}, content);
        }
    }
    return pickle.bytes ? read_pickle(r, &pickle, &r->root)
                        : REFUSE(r, "it is cut short, or is some other zip archive");
}

// ---- The older format: a magic number, a version, the system, the tensors, and the storages'
// keys.

// A storage's length is in elements, and only the references to it show how large those are.
static cb_status take_storages(reader *r, uint32_t keys, json_t *sizes, uint64_t offset) {
    const cb_pickle *p = &r->pickle;
    for (const cb_pickled *v = p->values; v < p->values + p->count; v++) {
        const char *dtype = dtype_of(item(r, item(r, v, 0), 1));
        if (v->kind == CB_PICKLED_REFERENCE && dtype)
            json_object_set_new_nocheck(sizes, key_of(item(r, item(r, v, 0), 2)->text).text,
                                        json_integer((json_int_t)cb_element_size(dtype)));
    }
    CB_TRY(cb_json_memory(r->err));
    for (size_t i = 0; i < p->entry_count; i++) {
        if (p->entries[i].container != keys)
            continue;
        const cb_text key = p->values[p->entries[i].value].text;
        cb_text length;
        CB_TRY(load(r, (extent){offset, 8}, &r->scratch, &length));
        const uint64_t size = cb_integer_at(sizes, key_of(key).text);
        const extent storage = {offset + 8,
                                CB_MIN(cb_little_endian(length), r->shard->size) * size};
        if (size == 0 || !lies_in_file(r, storage))
            return REFUSE(r, "it is cut short or garbled");
        add_storage(r, key, storage);
        offset = storage.offset + storage.size;
    }
    return CB_OK;
}

static cb_status read_legacy(reader *r) {
    cb_text rest;
    CB_TRY(load(r, (extent){0, LARGEST_LIST}, &r->pickled, &rest));
    uint32_t results[5];
    for (size_t i = 0; i < CB_COUNT(results); i++)
        CB_TRY(read_pickle(r, &rest, &results[i]));
    r->root = results[3];
    json_t *sizes = json_object();
    const cb_status status =
        take_storages(r, results[4], sizes, (uint64_t)(rest.bytes - r->pickled.bytes));
    json_decref(sizes);
    return status;
}

// ---- Tensors

static bool is_size(const cb_pickled *value) {
    return value->kind == CB_PICKLED_NUMBER && value->number >= 0;
}

// From (storage, offset, shape, strides, ...). Says whether all of it lies in the storage, and is
// no larger than that.
static bool describe(const reader *r, const cb_pickled *arguments, cb_stored_tensor *t) {
    const cb_pickled *id = item(r, item(r, arguments, 0), 0), *offset = item(r, arguments, 1);
    const cb_pickled *shape = item(r, arguments, 2), *strides = item(r, arguments, 3);
    const json_t *storage = json_object_get(r->storages, key_of(item(r, id, 2)->text).text);
    *t = (cb_stored_tensor){.dtype = dtype_of(item(r, id, 1)), .rank = (int)shape->count};
    if (!t->dtype || !storage || !is_size(offset) || t->rank > CB_MAX_RANK ||
        item(r, id, 5)->kind != CB_PICKLED_OTHER)
        return false;
    const int64_t size = (int64_t)cb_element_size(t->dtype),
                  capacity = json_integer_value(json_array_get(storage, 1)) / size;
    int64_t elements = 1, last = offset->number, reach;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        t->shape[axis] = item(r, shape, axis)->number,
        t->strides[axis] = item(r, strides, axis)->number;
        t->is_strided |= t->shape[axis] > 1 && t->strides[axis] != elements;
        if (!is_size(item(r, shape, axis)) || !is_size(item(r, strides, axis)) ||
            __builtin_mul_overflow(elements, t->shape[axis], &elements) ||
            __builtin_mul_overflow(CB_MAX(t->shape[axis], 1) - 1, t->strides[axis], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    }
    t->offset =
        json_integer_value(json_array_get(storage, 0)) + CB_MIN(offset->number, capacity) * size;
    return elements == 0 || (elements <= capacity && last < capacity);
}

static cb_status list_tensors(reader *r) {
    const cb_pickle *p = &r->pickle;
    const size_t before = r->file->count;
    CB_TRY(cb_json_memory(r->err));
    for (size_t i = 0; i < p->entry_count; i++) {
        const cb_pickled *key = &p->values[p->entries[i].key],
                         *call = &p->values[p->entries[i].value];
        if (is_helper(item(r, call, 0), "_rebuild_parameter"))
            call = item(r, item(r, call, 1), 0);
        if (p->entries[i].container != r->root || key->kind != CB_PICKLED_STRING ||
            !is_helper(item(r, call, 0), "_rebuild_tensor_v2"))
            continue;
        cb_stored_tensor tensor;
        if (!describe(r, item(r, call, 1), &tensor))
            return REFUSE(r, "tensor %s does not lie within its storage", key_of(key->text).text);
        CB_TRY(cb_tensor_file_add(r->file, (cb_text){key->text.bytes, CB_MIN(key->text.size, 200)},
                                  tensor, r->err));
    }
    return r->file->count > before ? CB_OK : REFUSE(r, "it is no dictionary of tensors");
}

cb_status cb_torch_list(cb_tensor_file *file, cb_error *err) {
    const cb_tensor_shard *shard = &file->shards[file->shard_count - 1];
    char first[64];
    const cb_text start = {first, CB_MIN(shard->size, sizeof first)};
    CB_TRY(cb_tensor_shard_read(shard, 0, first, start.size, err));
    const bool is_zip = is_record(start, "PK\3\4");
    if (!is_zip && !cb_text_starts_with(start, cb_text_of("\x80")))
        return cb_refuse_other_format(shard->path, start, err);
    reader r = {file, shard, .storages = json_object(), .err = err};
    cb_status status = is_zip ? read_zip(&r) : read_legacy(&r);
    if (status == CB_OK)
        status = list_tensors(&r);
    if (status == CB_BAD_INPUT)
        cb_error_set(err,
                     "%s: %s. Download or copy it again, or save the model's state_dict() anew.",
                     shard->path, err->message);
    cb_pickle_free(&r.pickle);
    cb_buffer_free(&r.pickled);
    cb_buffer_free(&r.directory);
    cb_buffer_free(&r.scratch);
    json_decref(r.storages);
    return status;
}
