#include "core/io/weights/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"
#include "tests/support/unit.h"

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static cb_tensor_file file;

static cb_status open_path(const char *path) {
    cb_tensor_file_close(&file);
    return cb_tensor_file_open(&file, path, &err);
}

static const char *make_file(const char *entries, const void *data, size_t data_size) {
    cb_buffer content = {0};
    const uint64_t size = strlen(entries) + 2;
    assert_ok(cb_buffer_append(&content, &size, sizeof size, &err));
    assert_ok(cb_buffer_printf(&content, &err, "{%s}", entries));
    assert_ok(cb_buffer_append(&content, data, data_size, &err));
    const char *path = scratch_bytes("made.safetensors", content.bytes, content.size);
    cb_buffer_free(&content);
    return path;
}

static float element(size_t tensor, size_t place) {
    return (float)place - 0.25F * (float)tensor;
}

static cb_status give_rows(void *context, size_t index, size_t first, size_t count, float *values,
                           cb_error *error) {
    (void)error;
    const cb_stored_tensor *tensor = (const cb_stored_tensor *)context + index;
    const size_t row = tensor->rank ? (size_t)tensor->shape[tensor->rank - 1] : 1;
    assert_true(first % row == 0 && count % row == 0 && count < 2 << 20);
    for (size_t i = 0; i < count; i++)
        values[i] = element(index, first + i);
    return CB_OK;
}

static void what_is_written_is_read(void **state) {
    (void)state;
    cb_stored_tensor tensors[] = {{.name = "z.\"large\"", .rank = 2, .shape = {3001, 769}},
                                  {.name = "empty", .rank = 2, .shape = {0, 4}},
                                  {.name = "scalar"},
                                  {.name = "bias", .rank = 1, .shape = {5}}};
    const char *path = scratch_path("model.safetensors");
    assert_ok(cb_safetensors_write(path, tensors, CB_COUNT(tensors), give_rows, tensors, &err));
    assert_ok(open_path(path));
    assert_int_equal(file.count, CB_COUNT(tensors));
    assert_int_equal(file.tensors[0].offset % 8, 0);
    for (size_t index = 0; index < CB_COUNT(tensors); index++) {
        const cb_stored_tensor *got = &file.tensors[index];
        assert_string_equal(got->name, tensors[index].name);
        assert_int_equal(got->rank, tensors[index].rank);
        assert_memory_equal(got->shape, tensors[index].shape, sizeof got->shape);
        const size_t count = cb_stored_tensor_elements(got);
        float *values = test_malloc(count * sizeof *values);
        assert_ok(cb_tensor_file_read(&file, got, 0, count, values, &err));
        for (size_t i = 0; i < count; i++)
            assert_true(values[i] == element(index, i));
        test_free(values);
    }
}

static void a_written_file_is_marked_as_pytorchs(void **state) {
    (void)state;
    const char *path = scratch_path("none.safetensors");
    const char want[] = "\x28\0\0\0\0\0\0\0{\"__metadata__\": {\"format\": \"pt\"}}      ";
    cb_buffer content = {0};
    assert_ok(cb_safetensors_write(path, NULL, 0, NULL, NULL, &err));
    assert_ok(cb_file_read(path, 1 << 20, &content, &err));
    assert_int_equal(content.size, sizeof want - 1);
    assert_memory_equal(content.bytes, want, content.size);
    cb_buffer_free(&content);
}

static void halves_are_widened(void **state) {
    (void)state;
    const uint16_t data[] = {0x3c00, 0xc100, 0x7bff, 0x0400, 0x8001, 0x8000,
                             0xfc00, 0x7e00, 0x3f80, 0xc049, 0x7f80};
    const float f16[] = {1, -2.5F, 65504, 0x1p-14F, -0x1p-24F, -0.0F, -INFINITY};
    const float bf16[] = {-3.140625F, INFINITY};
    float values[8];
    assert_ok(open_path(make_file(
        ENTRY("b", "BF16", "3", "16,22") "," ENTRY("h", "F16", "2,4", "0,16"), data, sizeof data)));
    assert_ok(cb_tensor_file_read(&file, &file.tensors[0], 0, 8, values, &err));
    assert_memory_equal(values, f16, sizeof f16);
    assert_true(isnan(values[7]));
    assert_ok(cb_tensor_file_read(&file, &file.tensors[1], 1, 2, values, &err));
    assert_memory_equal(values, bf16, sizeof bf16);
    assert_fails(cb_tensor_file_read(&file, &file.tensors[1], 2, 2, values, &err), CB_BAD_INPUT,
                 "tensor b has 3 elements");
    assert_fails(cb_tensor_file_read(&file, &file.tensors[1], 1, SIZE_MAX, values, &err),
                 CB_BAD_INPUT, "too few");
}

static void other_types_are_listed_but_not_read(void **state) {
    (void)state;
    float value;
    assert_ok(open_path(make_file(ENTRY("ids", "I64", "1", "0,8") "," ENTRY("q", "F4", "2", "8,9"),
                                  "123456789", 9)));
    assert_string_equal(file.tensors[1].dtype, "F4");
    assert_fails(cb_tensor_file_read(&file, &file.tensors[0], 0, 1, &value, &err), CB_BAD_INPUT,
                 "ids", "I64");
}

static void every_number_is_checked(void **state) {
    (void)state;
    const struct {
        const char *entries, *message;
    } cases[] = {
        {"\"a\":1", "no dtype"},
        {"\"a\":", "not valid JSON"},
        {ENTRY("a", "F32", "-1,-1", "0,4"), "list of up to 8"},
        {ENTRY("a", "F32", "1.5", "0,4"), "list of up to 8"},
        {ENTRY("a", "F32", "1,1,1,1,1,1,1,1,1", "0,4"), "list of up to 8"},
        {ENTRY("a", "F32", "99999999999999999999", "0,4"), "list of up to 8"},
        {ENTRY("a", "F32", "1", "4"), "a start and an end"},
        {ENTRY("a", "F32", "1", "8,4"), "a start and an end"},
        {ENTRY("a", "F32", "1", "-4,0"), "a start and an end"},
        {ENTRY("a", "F32", "3", "0,8"), "do not fit"},
        {ENTRY("a", "F32", "4611686018427387905", "0,4"), "do not fit"}, // 2^64 + 4 bytes
        {ENTRY("a", "F32", "4294967296,4294967296", "0,0"), "do not fit"},
        {ENTRY("a", "NEW", "1000000", "0,4"), "do not fit"},
        {ENTRY("a", "F32", "3", "0,12"), "cut short"},
        {ENTRY("a", "F32", "1", "9223372036854775803,9223372036854775807"), "cut short"},
        {ENTRY("a", "F32", "2", "0,8") "," ENTRY("b", "F32", "1", "4,8"), "overlaps"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        assert_fails(open_path(make_file(cases[i].entries, "12345678", 8)), CB_BAD_INPUT,
                     "made.safetensors", cases[i].message);
    assert_fails(open_path(scratch_file("huge", "\xff\xff\xff\xff\xff\xff\xff\xff{}")),
                 CB_BAD_INPUT, "16 MiB");
}

static void a_cut_at_any_byte_is_noticed(void **state) {
    (void)state;
    const char *path = make_file(ENTRY("a", "F32", "2", "0,8"), "12345678", 8);
    float values[2];
    assert_ok(open_path(path));
    const off_t data_start = (off_t)file.tensors[0].offset;
    assert_return_code(truncate(path, data_start + 7), 0);
    assert_fails(cb_tensor_file_read(&file, &file.tensors[0], 0, 2, values, &err), CB_FAILED,
                 "shrank");
    for (off_t size = data_start + 7; size >= 0; size--) {
        assert_return_code(truncate(path, size), 0);
        assert_fails(open_path(path), CB_BAD_INPUT, "cut short", "again");
    }
}

static void other_files_are_named(void **state) {
    (void)state;
    const struct {
        const char *content, *message;
    } cases[] = {{"version https://git-lfs.github.com/spec/v1\noid sha256:", "git lfs pull"},
                 {"PK\3\4archive/data.pkl", "pytorch_model.bin"},
                 {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "pickle"},
                 {"\n <!doctype html><html>", "HTML page"},
                 {"             ", "not a safetensors file"}};
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        assert_fails(open_path(scratch_file("other", cases[i].content)), CB_BAD_INPUT,
                     cases[i].message);
    assert_fails(open_path(scratch_path("absent")), CB_BAD_INPUT, "absent", "cannot read");
    assert_return_code(mkfifo(scratch_path("pipe"), 0600), 0);
    assert_fails(open_path(scratch_path("pipe")), CB_BAD_INPUT, "not a regular file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(a_written_file_is_marked_as_pytorchs),
        cmocka_unit_test(halves_are_widened),
        cmocka_unit_test(other_types_are_listed_but_not_read),
        cmocka_unit_test(every_number_is_checked),
        cmocka_unit_test(a_cut_at_any_byte_is_noticed),
        cmocka_unit_test(other_files_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
