#include "lib/train/reporting/throughput.h"

#include "tests/support/unit.h"

static void take_steps(cb_throughput *throughput, int count, double seconds) {
    for (int i = 0; i < count; i++)
        cb_throughput_add(throughput,
                          &(cb_step){.tokens = 200, .seconds = seconds, .busy_seconds = 0.9});
}

static void the_first_step_sets_the_throughput(void **state) {
    (void)state;
    cb_throughput throughput = {.horizon = 60};
    take_steps(&throughput, 1, 0.5);
    assert_float_equal(throughput.seconds / throughput.steps, 0.5, 1e-6);
    assert_float_equal(throughput.tokens / throughput.seconds, 400, 1e-3);
    assert_float_equal(throughput.busy_seconds / throughput.seconds, 1.8, 1e-6);
}

static void one_slow_step_moves_it_little(void **state) {
    (void)state;
    cb_throughput throughput = {.horizon = 60};
    take_steps(&throughput, 1000, 0.5);
    take_steps(&throughput, 1, 2);
    assert_float_equal(throughput.seconds / throughput.steps, 0.5, 0.02);
}

static void an_hour_of_pause_is_forgotten_in_ten_minutes(void **state) {
    (void)state;
    cb_throughput throughput = {.horizon = 60};
    take_steps(&throughput, 1000, 0.5);
    take_steps(&throughput, 1, 3600);
    take_steps(&throughput, 1200, 0.5);
    assert_float_equal(throughput.seconds / throughput.steps, 0.5, 0.01);
    assert_float_equal(throughput.tokens / throughput.seconds, 400, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_step_sets_the_throughput),
        cmocka_unit_test(one_slow_step_moves_it_little),
        cmocka_unit_test(an_hour_of_pause_is_forgotten_in_ten_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
