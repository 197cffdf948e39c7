// A search inside a host program, which has its own children, descriptors and signals.
#include <corebert.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/io/folder.h"
#include "core/io/json.h"
#include "tests/support/unit.h"

static const char *const CELLS[] = {"a red hat", "warm", "a blue hat", "cold",
                                    "a red cup", "warm", "a blue cup", "cold"};

static void cancel_once_searching(void *context, const char *stage, double share,
                                  const char *details) {
    (void)share, (void)details;
    if (stage && strcmp(stage, "searching") == 0)
        corebert_cancel(context, 1);
}

// Of rows in memory. Returns the result.
static json_t *search(const char *name, const char *steps, corebert_progress_callback *on_progress,
                      corebert_status wanted) {
    // clang-format off
    const char *options[] = {"train", "memory:rows", "dev", "memory:rows", "model", "scratch:tiny",
                             "search", "random", "trials", "2", "max-steps", steps,
                             "eval-interval", steps, "device", "cpu", "output", scratch_path(name),
                             NULL};
    // clang-format on
    corebert_context *context = corebert_context_new();
    corebert_on_progress(context, on_progress, context);
    assert_int_equal(
        corebert_add_table(context, "memory:rows", 4, 2, (const char *[]){"text", "label"}, CELLS),
        COREBERT_OK);
    const corebert_status status = corebert_tune(context, options);
    assert_string_equal(corebert_error(context),
                        wanted == COREBERT_STOPPED
                            ? "stopped before the end. Make the same call again to go on."
                            : "");
    assert_int_equal(status, wanted);
    json_t *result = json_loads(corebert_result(context), 0, NULL);
    corebert_context_free(context);
    return result;
}

static void check_trials(json_t *result, const char *status) {
    const json_t *trials = json_object_get(result, "trials");
    assert_int_equal(json_array_size(trials), 2);
    for (size_t i = 0; i < 2; i++)
        assert_string_equal(cb_string_at(json_array_get(trials, i), "status"), status);
    json_decref(result);
}

static size_t count_descriptors(void) {
    cb_paths open = {0};
    assert_ok(cb_paths_add_contents(&open, "/proc/self/fd", &err));
    const size_t count = open.count;
    cb_paths_free(&open);
    return count;
}

static void it_leaves_the_hosts_children_and_descriptors_alone(void **state) {
    (void)state;
    pid_t child;
    assert_int_equal(
        posix_spawnp(&child, "true", NULL, NULL, (char *[]){(char[]){"true"}, NULL}, environ), 0);
    const size_t descriptors = count_descriptors();
    check_trials(search("beside", "2", NULL, COREBERT_OK), "finished");
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(wait(NULL), child);
    assert_int_equal(wait(NULL), -1);
}

static void the_host_may_ignore_sigchld(void **state) {
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    check_trials(search("ignoring", "2", NULL, COREBERT_OK), "finished");
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

static void cancelling_ends_the_trials(void **state) {
    (void)state;
    check_trials(search("cancelled", "100000000", cancel_once_searching, COREBERT_STOPPED),
                 "pending");
    assert_int_equal(wait(NULL), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_leaves_the_hosts_children_and_descriptors_alone),
        cmocka_unit_test(the_host_may_ignore_sigchld),
        cmocka_unit_test(cancelling_ends_the_trials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
