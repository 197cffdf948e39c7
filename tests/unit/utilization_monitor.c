// When a training run reports its utilization, on made-up steps and a made-up /proc.
#include "lib/train/reporting/utilization_monitor.h"

#include "tests/support/scene.h"
#include "tests/support/unit.h"

static const cb_machine MACHINE = {.cores_allowed = 4, .cpus_allowed = 4};
static cb_thread_plan plan;
static cb_utilization_monitor monitor;
static cb_findings findings;

static void start(int threads) {
    scene_add(100, 4, 1, 0);
    scene_file("proc/self/status", "Tgid:\t100\n");
    scene_write(0);
    plan = cb_plan_threads(&MACHINE, threads);
    cb_utilization_monitor_free(&monitor);
    monitor = (cb_utilization_monitor){.root = scene_root(), .machine = &MACHINE, .plan = &plan};
}

// Returns how often it reported.
static int run(double seconds, double step_seconds, double utilization) {
    int reports = 0;
    for (int step = 0; step < seconds / step_seconds; step++)
        reports += cb_utilization_monitor_step(&monitor, step_seconds,
                                               4 * utilization * step_seconds, &findings);
    return reports;
}

static void a_cause_is_reported_once_and_not_in_a_short_run(void **state) {
    (void)state;
    start(1);
    plan.source = CB_BY_OMP_NUM_THREADS;
    assert_int_equal(run(9, 1, 0.25), 0);
    assert_int_equal(run(1000, 1, 0.25), 1);
    assert_int_equal(findings.count, 1);
    assert_string_equal(findings.items[0].id, "thread-env");
}

static void threads_that_were_asked_for_need_only_be_busy(void **state) {
    (void)state;
    start(2);
    assert_int_equal(run(600, 1, 0.5), 0);
    assert_int_equal(run(600, 1, 0.25), 1);
}

static void good_use_and_passing_dips_are_not_mentioned(void **state) {
    (void)state;
    start(0);
    for (int dip = 0; dip < 10; dip++)
        assert_int_equal(run(5, 1, 0.1) + run(5, 1, 0.8), 0);
}

static void a_tiny_model_raises_no_alarm(void **state) {
    (void)state;
    start(0);
    assert_int_equal(run(600, 1. / 64, 0.3), 0);
}

static void long_steps_without_another_cause_are_too_small(void **state) {
    (void)state;
    start(0);
    assert_int_equal(run(60, 0.25, 0.6), 1);
    assert_string_equal(findings.items[0].id, "small-batch");
    assert_memory_equal(findings.items[0].fix, "--threads 3 ", 12);
}

static void the_run_watches_itself(void **state) {
    (void)state;
    start(0);
    scene.throttled = 0.5;
    scene_write(0);
    assert_int_equal(run(5, 1. / 64, 0.5), 0);
    scene_write(5);
    assert_int_equal(run(5, 1. / 64, 0.5), 1);
    assert_int_equal(findings.count, 1);
    assert_string_equal(findings.items[0].id, "throttled");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_cause_is_reported_once_and_not_in_a_short_run, scene_start),
        cmocka_unit_test_setup(threads_that_were_asked_for_need_only_be_busy, scene_start),
        cmocka_unit_test_setup(good_use_and_passing_dips_are_not_mentioned, scene_start),
        cmocka_unit_test_setup(a_tiny_model_raises_no_alarm, scene_start),
        cmocka_unit_test_setup(long_steps_without_another_cause_are_too_small, scene_start),
        cmocka_unit_test_setup(the_run_watches_itself, scene_start),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_utilization_monitor_free(&monitor);
    return failures;
}
