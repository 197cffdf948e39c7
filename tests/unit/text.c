#include "core/base/text.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "tests/support/unit.h"

static void texts_compare_past_nul(void **state) {
    (void)state;
    assert_true(cb_text_equal((cb_text){0}, cb_text_of("")));
    assert_true(cb_text_equal((cb_text){"abc", 2}, cb_text_of("ab")));
    assert_false(cb_text_equal((cb_text){"a\0b", 3}, (cb_text){"a\0c", 3}));
    assert_false(cb_text_equal(cb_text_of("a"), cb_text_of("ab")));
}

static void trimming_takes_only_ascii_space(void **state) {
    (void)state;
    char *copy = cb_text_copy(cb_text_trim(cb_text_of(" \t\r\na b\xc2\xa0\f\v ")), &err);
    assert_string_equal(copy, "a b\xc2\xa0");
    free(copy);
    assert_int_equal(cb_text_trim(cb_text_of(" \n ")).size, 0);
    copy = cb_text_copy(cb_text_trim((cb_text){0}), &err);
    assert_string_equal(copy, "");
    free(copy);
}

static void buffers_grow_and_end_in_nul(void **state) {
    (void)state;
    cb_buffer buffer = {0};
    assert_ok(cb_buffer_append(&buffer, NULL, 0, &err));
    assert_string_equal(buffer.bytes, "");
    for (int i = 0; i < 1000; i++) {
        assert_ok(cb_buffer_printf(&buffer, &err, "%03d", i));
        assert_ok(cb_buffer_append(&buffer, ",", 1, &err));
    }
    assert_int_equal(buffer.size, 4000);
    assert_memory_equal(buffer.bytes, "000,001,", 8);
    assert_string_equal(buffer.bytes + 3992, "998,999,");

    assert_fails(CB_RESERVE(buffer.bytes, buffer.capacity, SIZE_MAX, &err), CB_FAILED,
                 "out of memory");
    assert_string_equal(buffer.bytes + 3996, "999,");
    cb_buffer_free(&buffer);
    assert_null(buffer.bytes);
}

static void fixed_strings_are_cut(void **state) {
    (void)state;
    char string[8] = "ab";
    cb_string_append(string, sizeof string, "%d", 123456789);
    cb_string_append(string, sizeof string, "more");
    assert_string_equal(string, "ab12345");
}

static void an_error_can_quote_itself(void **state) {
    (void)state;
    cb_error_set(&err, "bad row");
    assert_fails(CB_FAIL(&err, CB_BAD_INPUT, "a.csv:3: %s.", err.message), CB_BAD_INPUT,
                 "a.csv:3: bad row.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_compare_past_nul),
        cmocka_unit_test(trimming_takes_only_ascii_space),
        cmocka_unit_test(buffers_grow_and_end_in_nul),
        cmocka_unit_test(fixed_strings_are_cut),
        cmocka_unit_test(an_error_can_quote_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
