#include "cli/terminal/format.h"

#include <math.h>
#include <stdlib.h>

#include "tests/support/unit.h"

static void counts_have_commas(void **state) {
    (void)state;
    assert_string_equal(cb_format_count(0).text, "0");
    assert_string_equal(cb_format_count(999).text, "999");
    assert_string_equal(cb_format_count(1000005).text, "1,000,005");
    assert_string_equal(cb_format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(cb_format_rounded(2034.4).text, "2,034");
    assert_string_equal(cb_format_rounded(2034.6).text, "2,035");
}

static void amounts_and_scores_read_well(void **state) {
    (void)state;
    assert_string_equal(cb_format_amount(1, "step").text, "1 step");
    assert_string_equal(cb_format_amount(2500, "step").text, "2,500 steps");
    assert_string_equal(cb_format_score(0.92431).text, "0.9243");
    assert_string_equal(cb_format_score(-1e60).text, "-1.0000e+60");
    assert_string_equal(cb_format_score(NAN).text, "-");
    assert_string_equal(cb_format_quantity(-1200000.4).text, "-1,200,000");
    assert_string_equal(cb_format_quantity(12.3456).text, "12.35");
    assert_string_equal(cb_format_quantity(2e-9).text, "2e-09");
    assert_string_equal(cb_format_quantity(INFINITY).text, "-");
    assert_string_equal(cb_format_metric("rmse", 3.25e-5).text, "0.00003250");
    assert_string_equal(cb_format_metric("mcc", 3.25e-5).text, "0.0000");
}

static void bytes_round_into_the_next_unit(void **state) {
    (void)state;
    assert_string_equal(cb_format_bytes(0).text, "0 B");
    assert_string_equal(cb_format_bytes(440449768).text, "440 MB");
    assert_string_equal(cb_format_bytes(999600000).text, "1.0 GB");
    assert_string_equal(cb_format_bytes(2100000000).text, "2.1 GB");
    assert_string_equal(cb_format_bytes(9960000000).text, "10 GB");
    assert_string_equal(cb_format_bytes(UINT64_MAX).text, "18 EB");
}

static void durations_round_into_the_next_unit(void **state) {
    (void)state;
    assert_string_equal(cb_format_duration(-3).text, "0.0 s");
    assert_string_equal(cb_format_duration(0.42).text, "0.4 s");
    assert_string_equal(cb_format_duration(9.97).text, "10 s");
    assert_string_equal(cb_format_duration(59.7).text, "1 min 00 s");
    assert_string_equal(cb_format_duration(200).text, "3 min 20 s");
    assert_string_equal(cb_format_duration(3599.7).text, "1 h 00 min");
    assert_string_equal(cb_format_duration(3900).text, "1 h 05 min");
    assert_string_equal(cb_format_duration(NAN).text, "unknown");
    assert_string_equal(cb_format_duration(INFINITY).text, "unknown");
}

static void text_is_escaped_and_cut_between_characters(void **state) {
    (void)state;
    char shown[64];
    assert_int_equal(cb_display(shown, sizeof shown, "\033[2J\r\x7f\xc2\x9b\xff\xe2\x80", 80), 31);
    assert_string_equal(shown, "\\x1b[2J\\r\\x7f\\u009b\\xff\\xe2\\x80");
    assert_int_equal(cb_display(shown, sizeof shown, "日本語", 5), 4);
    assert_string_equal(shown, "日本");
    assert_int_equal(cb_display(shown, 6, "日本語", CB_ANY_WIDTH), 2);
    assert_string_equal(shown, "日");
}

static void tables_align_by_display_width(void **state) {
    (void)state;
    const char *const cells[] = {"label",        "n",   "f1", "日本語版", "7", "0.50",
                                 "cafe\xcc\x81", "120", NULL, "a\tb",     "",  "1.00"};
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_non_null(stream);
    cb_format_table(stream, cells, 4, 3);
    fclose(stream);
    assert_string_equal(text, "label       n    f1\n"
                              "日本語版    7  0.50\n"
                              "cafe\xcc\x81      120\n"
                              "a\\tb           1.00\n");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_have_commas),
        cmocka_unit_test(amounts_and_scores_read_well),
        cmocka_unit_test(bytes_round_into_the_next_unit),
        cmocka_unit_test(durations_round_into_the_next_unit),
        cmocka_unit_test(text_is_escaped_and_cut_between_characters),
        cmocka_unit_test(tables_align_by_display_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
