#include "core/data/split.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/unit.h"

enum { ROWS = 1000 };
static const double SHARES[CB_SPLITS] = {
    [CB_TRAIN_SPLIT] = 0.7, [CB_DEV_SPLIT] = 0.1, [CB_TEST_SPLIT] = 0.2};

static char texts[ROWS][16], names[ROWS][16];
static cb_record items[ROWS];
static cb_records records = {.path = "s.csv", .items = items, .count = ROWS};
static uint8_t splits[ROWS];

static void set_row(int row, const char *text_format, int text, double label) {
    snprintf(texts[row], sizeof *texts, text_format, text);
    snprintf(names[row], sizeof *names, "%g", label);
    items[row] = (cb_record){cb_text_of(texts[row]), .label = cb_label_of(cb_text_of(names[row]))};
}

static void draw(cb_label_type type, uint64_t seed) {
    cb_labels labels = {.type = type};
    assert_ok(cb_labels_collect(&labels, &records, &err));
    assert_ok(cb_split_draw(&records, &labels, SHARES, seed, splits, &err));
    cb_labels_free(&labels);
}

static void assert_divided(int first, int end, double slack) {
    for (int part = 0; part < CB_SPLITS; part++) {
        int count = 0;
        for (int row = first; row < end; row++)
            count += splits[row] == part;
        assert_near(count, SHARES[part] * (end - first), slack);
    }
}

// Sorted by class, as files often are: 900, 90 and 9 rows, and one that stands alone.
static int class_of(int row) {
    return (row >= 900) + (row >= 990) + (row >= 999);
}

static void each_class_is_divided_alike(void **state) {
    (void)state;
    for (int row = 0; row < ROWS; row++)
        set_row(row, "text %d", row, class_of(row));
    draw(CB_LABEL_CLASS, 1);
    assert_divided(0, ROWS, 1);
    assert_divided(0, 900, 1.5);
    assert_divided(900, 990, 1.5);
    assert_divided(990, 999, 1.5);
    assert_int_equal(splits[999], CB_TRAIN_SPLIT);
}

static void the_seed_matters_and_the_order_does_not(void **state) {
    (void)state;
    uint8_t before[ROWS];
    for (int row = 0; row < ROWS; row++)
        set_row(row, "text %d", row, class_of(row));
    draw(CB_LABEL_CLASS, 1);
    memcpy(before, splits, ROWS);
    draw(CB_LABEL_CLASS, 2);
    assert_memory_not_equal(before, splits, ROWS);
    for (int row = 0; row < ROWS; row++)
        set_row(ROWS - 1 - row, "text %d", row, class_of(row));
    draw(CB_LABEL_CLASS, 1);
    for (int row = 0; row < ROWS; row++)
        assert_int_equal(splits[ROWS - 1 - row], before[row]);
}

static void equal_texts_stay_together_whatever_their_labels(void **state) {
    (void)state;
    for (int row = 0; row < ROWS; row++)
        set_row(row, row < 500 ? "text %d" : " Text  %d", row % 250, row % 3);
    draw(CB_LABEL_CLASS, 1);
    assert_divided(0, ROWS, 4);
    for (int row = 250; row < ROWS; row++)
        assert_int_equal(splits[row], splits[row % 250]);
}

static void values_are_divided_by_their_tenths(void **state) {
    (void)state;
    for (int row = 0; row < ROWS; row++)
        set_row(row, "text %d", row, exp(row / 100.0));
    draw(CB_LABEL_NUMBER, 1);
    for (int first = 0; first < ROWS; first += 100)
        assert_divided(first, first + 100, 1.5);
}

static void shares_are_percentages_or_fractions(void **state) {
    (void)state;
    double shares[CB_SPLITS];
    assert_ok(cb_split_parse("0.8, 0.05, 0.15", shares, &err));
    assert_near(shares[CB_TEST_SPLIT], 0.15, 1e-12);
    assert_ok(cb_split_parse("90,10", shares, &err));
    assert_true(shares[CB_DEV_SPLIT] == 0.1 && shares[CB_TEST_SPLIT] == 0);
    const char *const wrong[] = {"80,10", "100", "0,50,50", "110,-10", "70,10,10,10", "a,b"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_fails(cb_split_parse(wrong[i], shares, &err), CB_BAD_INPUT, wrong[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_class_is_divided_alike),
        cmocka_unit_test(the_seed_matters_and_the_order_does_not),
        cmocka_unit_test(equal_texts_stay_together_whatever_their_labels),
        cmocka_unit_test(values_are_divided_by_their_tenths),
        cmocka_unit_test(shares_are_percentages_or_fractions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
