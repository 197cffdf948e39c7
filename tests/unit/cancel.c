// The commands that have nothing to save stop when they are cancelled, and leave nothing behind.
#include <corebert.h>
#include <stdio.h>
#include <unistd.h>

#include "core/io/file.h"
#include "tests/support/unit.h"

static corebert_context *context;
static const char *corpus, *vocabulary;

static void cancel_on_progress(void *user, const char *stage, double share, const char *details) {
    (void)user, (void)stage, (void)share, (void)details;
    corebert_cancel(context, 7);
}

static void cancel_on_log(void *user, corebert_level level, const char *topic, const char *text) {
    (void)user, (void)level, (void)topic, (void)text;
    corebert_cancel(context, 7);
}

static void expect_stopped(corebert_status status) {
    assert_int_equal(status, COREBERT_STOPPED);
    assert_int_equal(corebert_cancel_reason(context), 7);
    assert_null(corebert_result(context));
}

static int open_context(void **state) {
    (void)state;
    corpus = scratch_file("corpus.txt", "a b c\nb c a\nc a b\n");
    vocabulary = scratch_file("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\nc\n");
    context = corebert_context_new();
    return !context;
}

static int close_context(void **state) {
    (void)state;
    corebert_context_free(context);
    return 0;
}

static corebert_status prepare(const char *output) {
    return corebert_prepare(context, (const char *[]){"corpus", corpus, "tokenizer", vocabulary,
                                                      "output", output, "threads", "1", NULL});
}

static void prepare_leaves_no_folder_and_can_run_again(void **state) {
    (void)state;
    const char *output = scratch_path("shards");
    corebert_on_progress(context, cancel_on_progress, NULL);
    expect_stopped(prepare(output));
    assert_false(cb_is_folder(output));
    corebert_on_progress(context, NULL, NULL);
    assert_int_equal(prepare(output), COREBERT_OK);
    assert_true(cb_has_file(output, "manifest.json"));
}

static void an_audit_of_shards_stops(void **state) {
    (void)state;
    const char *shards = scratch_path("audited");
    assert_int_equal(prepare(shards), COREBERT_OK);
    corebert_on_progress(context, cancel_on_progress, NULL);
    expect_stopped(corebert_audit(context, (const char *[]){"data", shards, NULL}));
}

static void vocab_leaves_no_folder(void **state) {
    (void)state;
    const char *output = scratch_path("tokenizer");
    corebert_on_log(context, cancel_on_log, NULL);
    expect_stopped(corebert_vocab(
        context, (const char *[]){"corpus", corpus, "size", "9", "output", output, NULL}));
    assert_false(cb_is_folder(output));
}

static void watching_a_process_stops(void **state) {
    (void)state;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    corebert_on_progress(context, cancel_on_progress, NULL);
    expect_stopped(corebert_doctor(context, (const char *[]){"pid", pid, "seconds", "30", NULL}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(prepare_leaves_no_folder_and_can_run_again, open_context,
                                        close_context),
        cmocka_unit_test_setup_teardown(an_audit_of_shards_stops, open_context, close_context),
        cmocka_unit_test_setup_teardown(vocab_leaves_no_folder, open_context, close_context),
        cmocka_unit_test_setup_teardown(watching_a_process_stops, open_context, close_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
