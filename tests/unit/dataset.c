#include "core/data/dataset.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/thread_pool.h"
#include "core/tasks/task.h"
#include "tests/support/unit.h"

// Each byte is a token, and '!' cannot be encoded.
static cb_status encode_bytes(const cb_tokenizer *self, cb_text text, cb_tokens *tokens,
                              cb_error *error) {
    (void)self;
    CB_TRY(CB_RESERVE(tokens->items, tokens->capacity, tokens->count + text.size, error));
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == '!')
            return CB_FAIL(error, CB_BAD_INPUT, "too loud");
        tokens->items[tokens->count++] = (cb_token){.id = text.bytes[i]};
    }
    return CB_OK;
}

static cb_tokenizer tokenizer = {
    .size = 128, .cls_id = '<', .sep_id = '|', .unknown_id = '?', .encode = encode_bytes};
static cb_dataset dataset;

static cb_status encode(cb_records records, const cb_labels *labels, int max_length) {
    cb_dataset_free(&dataset);
    records.path = "d.csv";
    static const cb_labels none = {.type = CB_LABEL_CLASS};
    cb_task task = {.labels = labels ? *labels : none, .max_length = max_length};
    task.type = cb_task_type_for(task.labels.type);
    return cb_task_encode(&task, &tokenizer, &records, labels ? CB_LABELLED : CB_UNLABELLED,
                          &dataset, &err);
}

// `want` has a space after the first segment.
static void check(const char *first, const char *second, int max_length, const char *want) {
    cb_record record = {.first = cb_text_of(first), .second = cb_text_of(second ? second : "")};
    assert_ok(encode((cb_records){.items = &record, .count = 1, .is_pair = second != NULL}, NULL,
                     max_length));
    const cb_source source = cb_dataset_source(&dataset);
    cb_example example;
    assert_ok(
        source.fetch(source.context, source.rows - 1, 0, (cb_example_buffer){0}, &example, &err));
    char shown[64] = "";
    for (int i = 0; i < example.length; i++)
        cb_string_append(shown, sizeof shown, "%c%s", example.ids[i],
                         i + 1 == example.first_length ? " " : "");
    assert_string_equal(shown, want);
    assert_true(isnan(example.target));
}

static void texts_are_framed_and_cut(void **state) {
    (void)state;
    check("", NULL, 3, "<| ");
    check("abc", NULL, 5, "<abc| ");
    assert_int_equal(dataset.truncated, 0);
    check("a?c?", NULL, 5, "<a?c| ");
    assert_int_equal(dataset.truncated, 1);
    assert_int_equal(dataset.unknown_tokens, 1);
    assert_int_equal(dataset.tokens, 5);
    assert_int_equal(dataset.longest, 5);
    assert_fails(encode((cb_records){0}, NULL, 2), CB_BAD_INPUT, "--max-length at least 3");
    assert_fails(encode((cb_records){.is_pair = true}, NULL, 3), CB_BAD_INPUT, "at least 4");
    assert_ok(encode((cb_records){0}, NULL, 3));
}

static void pairs_are_cut_longest_first(void **state) {
    (void)state;
    check("ab", "", 8, "<ab| |");
    check("abcdefg", "", 8, "<abcde| |");
    check("a", "tuvwxyz", 8, "<a| tuvw|");
    check("abcde", "wxyz", 8, "<abc| wx|");
    check("abcd", "vwxyz", 8, "<ab| vwx|");
    check("abcd", "wxyz", 8, "<ab| wxy|");
    check("abcdefg", "wxyz", 9, "<abc| wxy|");
    check("a", "z", 4, "<| z|");
}

enum { ROWS = 1000 };
static cb_record rows[ROWS];

static cb_status encode_rows(void *labels) {
    return encode((cb_records){.items = rows, .count = ROWS}, labels, 8);
}

static void the_result_depends_on_the_rows_and_not_on_threads(void **state) {
    (void)state;
    cb_labels labels = {.type = CB_LABEL_NUMBER};
    const char *const letters = "abcdefghijklmnopqrstuvwxyz";
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (cb_record){
            {letters + i % 17, 1 + i % 7}, .label = cb_label_of(cb_text_of("2.5")), .line = i + 1};
    assert_ok(encode_rows(&labels));
    const uint64_t fingerprint = dataset.fingerprint;
    assert_ok(cb_pool_run(&(cb_thread_pool){.threads = 3}, encode_rows, &labels));
    assert_int_equal(dataset.fingerprint, fingerprint);
    assert_int_equal(dataset.truncated, ROWS / 7);
    for (size_t i = 0; i < ROWS; i++) {
        assert_int_equal(dataset.examples[i].ids[1], letters[i % 17]);
        assert_near(dataset.examples[i].target, 2.5, 0);
    }

    rows[500].label = cb_label_of(cb_text_of("3"));
    assert_ok(encode_rows(&labels));
    assert_int_not_equal(dataset.fingerprint, fingerprint);
    rows[299].first = rows[899].first = cb_text_of("!");
    assert_fails(cb_pool_run(&(cb_thread_pool){.threads = 3}, encode_rows, &labels), CB_BAD_INPUT,
                 "d.csv:300: too loud");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_framed_and_cut),
        cmocka_unit_test(pairs_are_cut_longest_first),
        cmocka_unit_test(the_result_depends_on_the_rows_and_not_on_threads),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_dataset_free(&dataset);
    return failures;
}
