#include "core/base/random.h"

#include <math.h>
#include <stdbool.h>

#include "tests/support/unit.h"

// Key 0 mixes to 0, which makes its stream SplitMix64's from seed 0.
static void the_stream_is_splitmix64(void **state) {
    (void)state;
    assert_int_equal(cb_random(0, 0), 0xe220a8397b1dcdafU);
    assert_int_equal(cb_random(0, 1), 0x6e789e6aa1b965f4U);
    assert_int_equal(cb_random(0, 2), 0x06c45d188009454fU);
}

static void a_permutation_has_each_place_once(void **state) {
    (void)state;
    enum { LONGEST = 1100 };
    for (uint64_t count = 1; count <= LONGEST; count += 1 + count / 8) {
        bool seen[LONGEST] = {0};
        for (uint64_t place = 0; place < count; place++) {
            const uint64_t item = cb_random_permuted(count, count, place);
            assert_in_range(item, 0, count - 1);
            assert_false(seen[item]);
            seen[item] = true;
        }
    }
}

static void all_orders_are_equally_likely(void **state) {
    (void)state;
    enum { ORDERS = 24, EACH = 400 };
    int accumulator[4 * 4 * 4] = {0}; // three places settle the order of four items
    for (uint64_t key = 0; key < (uint64_t)ORDERS * EACH; key++)
        accumulator[cb_random_permuted(key, 4, 0) * 16 + cb_random_permuted(key, 4, 1) * 4 +
                    cb_random_permuted(key, 4, 2)]++;
    int orders = 0;
    double chi_square = 0;
    for (int i = 0; i < 4 * 4 * 4; i++) {
        orders += accumulator[i] > 0;
        chi_square += accumulator[i] ? pow(accumulator[i] - EACH, 2) / EACH : 0;
    }
    assert_int_equal(orders, ORDERS);
    assert_true(chi_square < 49.7); // p = 0.001 with 23 degrees of freedom
}

// The tolerances are four standard errors.
static void normal_draws_have_the_right_moments(void **state) {
    (void)state;
    enum { DRAWS = 160000 };
    double sum = 0, squares = 0, fourths = 0;
    for (uint64_t i = 0; i < DRAWS; i++) {
        const double x = cb_random_normal(42, i);
        sum += x;
        squares += x * x;
        fourths += x * x * x * x;
    }
    assert_near(sum / DRAWS, 0, 4 * sqrt(1.0 / DRAWS));
    assert_near(squares / DRAWS, 1, 4 * sqrt(2.0 / DRAWS));
    assert_near(fourths / DRAWS, 3, 4 * sqrt(96.0 / DRAWS));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stream_is_splitmix64),
        cmocka_unit_test(a_permutation_has_each_place_once),
        cmocka_unit_test(all_orders_are_equally_likely),
        cmocka_unit_test(normal_draws_have_the_right_moments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
