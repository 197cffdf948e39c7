// PyTorch's two containers. The fuzzer's seeds are torch.save's own output.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/random.h"
#include "core/io/file.h"
#include "core/io/weights/tensors.h"
#include "tests/support/unit.h"

static const char *const SEEDS[] = {"tests/fuzz/inputs/torch/zip",
                                    "tests/fuzz/inputs/torch/legacy"};
static cb_tensor_file file;
static cb_buffer content;

static void read_seed(size_t which) {
    cb_buffer_free(&content);
    assert_ok(cb_file_read(source_path(SEEDS[which]), 1 << 16, &content, &err));
}

static cb_status open_start(size_t size) {
    cb_tensor_file_close(&file);
    return cb_tensor_file_open(&file, scratch_bytes("pytorch_model.bin", content.bytes, size),
                               &err);
}

static void check_tensor(size_t index, const char *name, size_t count, const float *want) {
    float got[8];
    assert_string_equal(file.tensors[index].name, name);
    assert_int_equal(cb_stored_tensor_elements(&file.tensors[index]), count);
    assert_ok(cb_tensor_file_read(&file, &file.tensors[index], 0, count, got, &err));
    assert_memory_equal(got, want, count * sizeof *got);
}

static void views_and_narrow_types_are_read(void **state) {
    (void)state;
    for (size_t i = 0; i < CB_COUNT(SEEDS); i++) {
        read_seed(i);
        assert_ok(open_start(content.size));
        assert_int_equal(file.count, 5);
        check_tensor(0, "a", 6, (float[]){0, 1, 2, 3, 4, 5});
        check_tensor(1, "b", 6, (float[]){2, 5, 3, 6, 4, 7}); // a's storage, shifted and transposed
        check_tensor(2, "c", 2, (float[]){1.5F, -2});
        check_tensor(3, "d", 1, (float[]){3});
        assert_false(cb_stored_tensor_is_float(&file.tensors[4]));
    }
}

static void a_file_that_is_cut_anywhere_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < CB_COUNT(SEEDS); i++) {
        read_seed(i);
        for (size_t size = 0; size < content.size; size += 7)
            assert_fails(open_start(size), CB_BAD_INPUT, "pytorch_model.bin");
    }
}

static void a_file_that_shrinks_while_open_is_named(void **state) {
    (void)state;
    read_seed(0);
    assert_ok(open_start(content.size));
    assert_return_code(truncate(file.path, 0), 0);
    float got[6];
    assert_fails(cb_tensor_file_read(&file, &file.tensors[1], 0, 6, got, &err), CB_FAILED,
                 "pytorch_model.bin", "shrank");
}

// Each element of the storage holds its own place.
static void any_part_of_any_view_is_read(void **state) {
    (void)state;
    enum { SIDE = 12, STRIDE = 1500, ELEMENTS = 3 * SIDE * STRIDE };
    static float storage[ELEMENTS], got[SIDE * SIDE * SIDE];
    for (int i = 0; i < ELEMENTS; i++)
        storage[i] = (float)i;
    cb_tensor_shard shard = {
        .descriptor = open(scratch_bytes("storage", (char *)storage, sizeof storage), O_RDONLY)};
    for (uint64_t key = 0; key < 300; key++) {
        cb_stored_tensor t = {.dtype = "F32", .rank = 3, .is_strided = true};
        for (int axis = 0; axis < 3; axis++) {
            t.shape[axis] = 1 + (int64_t)(cb_random(key, axis) % SIDE);
            t.strides[axis] = (int64_t)(cb_random(key, 3 + axis) % (key % 2 ? STRIDE : 4));
        }
        const int64_t *n = t.shape, *s = t.strides, all = n[0] * n[1] * n[2];
        const int64_t first = (int64_t)(cb_random(key, 6) % all);
        const int64_t count = 1 + (int64_t)(cb_random(key, 7) % (all - first));
        memset(got, 0xff, sizeof got);
        assert_ok(
            cb_tensor_file_read(&(cb_tensor_file){.shards = &shard}, &t, first, count, got, &err));
        for (int64_t i = first; i < first + count; i++)
            assert_true(got[i - first] ==
                        storage[i / n[2] / n[1] * s[0] + i / n[2] % n[1] * s[1] + i % n[2] * s[2]]);
    }
    close(shard.descriptor);
}

static void a_call_of_anything_else_is_refused_by_name(void **state) {
    (void)state;
    static const char usual[] = "collections\nOrderedDict", other[] = "collections\ndefaultdict";
    for (size_t i = 0; i < CB_COUNT(SEEDS); i++) {
        read_seed(i);
        char *call = memmem(content.bytes, content.size, usual, strlen(usual));
        assert_non_null(call);
        memcpy(call, other, sizeof other - 1);
        assert_fails(open_start(content.size), CB_BAD_INPUT, "pytorch_model.bin", "defaultdict");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_and_narrow_types_are_read),
        cmocka_unit_test(a_file_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(a_file_that_shrinks_while_open_is_named),
        cmocka_unit_test(any_part_of_any_view_is_read),
        cmocka_unit_test(a_call_of_anything_else_is_refused_by_name),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_tensor_file_close(&file);
    cb_buffer_free(&content);
    return failures;
}
