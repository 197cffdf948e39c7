#include "core/data/schema/labels/labels.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/unit.h"

enum { MAX_ROWS = CB_MAX_CLASSES + 1 };

static cb_record items[MAX_ROWS];
static cb_records records = {.path = "l.csv", .items = items};
static cb_labels labels;

// One row for each word, from line 1.
static void fill(const char *words) {
    for (records.count = 0; *words; records.count++) {
        const size_t size = strcspn(words, " ");
        items[records.count] =
            (cb_record){.label = cb_label_of((cb_text){words, size}), .line = records.count + 1};
        words += size + (words[size] == ' ');
    }
}

static cb_status collect(const char *words, cb_label_type type) {
    fill(words);
    cb_labels_free(&labels);
    labels.type = type;
    return cb_labels_collect(&labels, &records, &err);
}

static cb_status detect(const char *words) {
    return collect(words, CB_LABEL_DETECT);
}

static cb_status collect_distinct(int count, cb_label_type type) {
    static char words[MAX_ROWS * 8];
    for (int i = 0, used = 0; i < count; i++)
        used += snprintf(words + used, sizeof words - (size_t)used, "%d ", count - 1 - i);
    return collect(words, type);
}

static void check_classes(const char *words, cb_label_type type, const char *want) {
    char shown[256] = "";
    assert_ok(collect(words, type));
    assert_int_equal(labels.type, CB_LABEL_CLASS);
    for (int id = 0; id < labels.count; id++) {
        cb_string_append(shown, sizeof shown, "%s%s", id > 0 ? " " : "", labels.names[id]);
        assert_int_equal(cb_labels_find(&labels, cb_text_of(labels.names[id])), id);
    }
    assert_string_equal(shown, want);
}

static void classes_are_sorted_by_value_or_bytes(void **state) {
    (void)state;
    check_classes("pos neg Zero none pos", CB_LABEL_DETECT, "Zero neg none pos");
    check_classes("10 2.0 -3 2 -0.00 0 10.", CB_LABEL_DETECT, "-3 -0 2 10");
    assert_int_equal(cb_labels_find(&labels, cb_text_of("+10.00")), 3);
    assert_int_equal(cb_labels_find(&labels, cb_text_of("1e1")), -1);
    assert_int_equal(cb_labels_find(&labels, cb_text_of("0xa")), -1);
    check_classes("10 2 other 2 other", CB_LABEL_DETECT, "10 2 other");
    check_classes("1.5 0.5 1.50", CB_LABEL_CLASS, "0.5 1.5 1.50");
    check_classes("9007199254740993 9007199254740992", CB_LABEL_DETECT,
                  "9007199254740992 9007199254740993");
}

static void fractions_regress(void **state) {
    (void)state;
    float target;
    assert_ok(detect("1 2.5 -3e-1"));
    assert_int_equal(labels.type, CB_LABEL_NUMBER);
    assert_int_equal(labels.count, 0);
    assert_ok(cb_label_value(&records, 2, &target, &err));
    assert_near(target, -0.3, 1e-7);
    assert_ok(collect("1 2", CB_LABEL_NUMBER));
    assert_int_equal(labels.type, CB_LABEL_NUMBER);
    assert_fails(detect("1 2.5 much"), CB_BAD_INPUT, "l.csv:3:", "'much'");
    assert_fails(collect("1 inf", CB_LABEL_NUMBER), CB_BAD_INPUT, "l.csv:2:", "finite");
    assert_fails(collect("1 1e39", CB_LABEL_NUMBER), CB_BAD_INPUT, "l.csv:2:", "finite");
}

static void mistakes_become_classes_only_on_request(void **state) {
    (void)state;
    assert_fails(detect("a b #REF! #REF!"), CB_BAD_INPUT, "l.csv:3:", "not a value");
    assert_fails(detect("0 1 0 inf inf"), CB_BAD_INPUT, "l.csv:4:", "not a value");
    assert_fails(detect("Mood 0 1 0"), CB_BAD_INPUT, "l.csv:1:", "only once");
    assert_fails(detect("yes no yes."), CB_BAD_INPUT, "l.csv:3:");
    check_classes("a a. inf", CB_LABEL_CLASS, "a a. inf");
}

static void spellings_that_are_alike_are_one_class(void **state) {
    (void)state;
    check_classes("Yes yes NO yes no no", CB_LABEL_DETECT, "no yes");
    assert_int_equal(cb_labels_find(&labels, cb_text_of("YES")), 1);
    check_classes("\xc3\xa9 e\xcc\x81 \xc3\xa9 a\tbc a\tbc A\t\tbc", CB_LABEL_DETECT,
                  "a\tbc \xc3\xa9");
    fill("a A b 1.1 1.10");
    cb_labels_free(&labels);
    labels.is_exact = true, labels.type = CB_LABEL_CLASS;
    assert_ok(cb_labels_collect(&labels, &records, &err));
    assert_true(labels.count == 5 && cb_labels_find(&labels, cb_text_of("a")) == 3);
    assert_int_equal(cb_labels_find(&labels, cb_text_of("B")), -1);
}

static void symbols_of_two_letters_are_all_different(void **state) {
    (void)state;
    static const char letters[] = "abcdefghlmpqrtuvwxyzABCDEFGHLMPQRTUVWXYZ";
    static char words[3 * 40 * 40 + 1];
    int count = 0;
    for (const char *a = letters; *a; a++)
        for (const char *b = letters; *b; b++)
            snprintf(words + 3 * (size_t)count++, 4, "%c%c ", *a, *b);
    assert_ok(collect(words, CB_LABEL_CLASS));
    assert_int_equal(labels.count, count);
}

static void lists_are_told_from_names_with_commas(void **state) {
    (void)state;
    check_classes("food,drink travel food,drink", CB_LABEL_DETECT, "food,drink travel");
    const char *const lists[] = {"joy,fear fear joy,pride pride", "joy|fear|pride joy fear pride",
                                 "['joy','fear'] [] [\"pride\"]", "('joy','fear') ('pride',)",
                                 "[joy] [pride] {fear,joy}"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        assert_ok(detect(lists[i]));
        assert_true(labels.type == CB_LABEL_SET && labels.count == 3);
        assert_string_equal(labels.names[1], "joy");
    }
    check_classes(lists[0], CB_LABEL_CLASS, "fear joy,fear joy,pride pride");
}

static void a_file_of_names_gives_the_ids(void **state) {
    (void)state;
    const char *const files[] = {"up\r\ndown\r\n", "[\"up\",\n \"down\"]"};
    for (int i = 0; i < 2; i++) {
        cb_labels_free(&labels);
        assert_ok(cb_labels_read_names(&labels, scratch_file("names", files[i]), &err));
        assert_true(labels.count == 2 && cb_labels_find(&labels, cb_text_of("down")) == 1);
        assert_true(cb_labels_find(&labels, cb_text_of("1")) == 1 &&
                    cb_labels_find(&labels, cb_text_of("2")) == -1);
    }
    cb_labels_free(&labels);
    assert_fails(cb_labels_read_names(&labels, scratch_file("names", "a\n\nb\n"), &err),
                 CB_BAD_INPUT, "class 1");
}

static void the_number_of_classes_is_checked(void **state) {
    (void)state;
    assert_ok(detect("1 1.0"));
    assert_fails(cb_labels_check_count(&labels, "l.csv", &err), CB_BAD_INPUT,
                 "every row has the label '1'");
    assert_ok(collect_distinct(20, CB_LABEL_DETECT));
    assert_fails(collect_distinct(21, CB_LABEL_DETECT), CB_BAD_INPUT, "21 different", "--label");
    assert_ok(collect_distinct(CB_MAX_CLASSES, CB_LABEL_CLASS));
    assert_int_equal(cb_labels_find(&labels, cb_text_of("9876")), 9876);
    assert_fails(collect_distinct(CB_MAX_CLASSES + 1, CB_LABEL_CLASS), CB_BAD_INPUT, "10000");
}

static void an_unseen_label_is_refused_with_the_known_ones(void **state) {
    (void)state;
    int id;
    assert_ok(detect("up down"));
    fill("up sideways");
    assert_ok(cb_labels_id(&labels, &records, 0, cb_text_of("up"), &id, &err));
    assert_int_equal(id, 1);
    assert_fails(cb_labels_id(&labels, &records, 1, cb_text_of("sideways"), &id, &err),
                 CB_BAD_INPUT, "l.csv:2:", "'sideways'", "'down', 'up'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_are_sorted_by_value_or_bytes),
        cmocka_unit_test(fractions_regress),
        cmocka_unit_test(mistakes_become_classes_only_on_request),
        cmocka_unit_test(spellings_that_are_alike_are_one_class),
        cmocka_unit_test(symbols_of_two_letters_are_all_different),
        cmocka_unit_test(lists_are_told_from_names_with_commas),
        cmocka_unit_test(a_file_of_names_gives_the_ids),
        cmocka_unit_test(the_number_of_classes_is_checked),
        cmocka_unit_test(an_unseen_label_is_refused_with_the_known_ones),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_labels_free(&labels);
    return failures;
}
