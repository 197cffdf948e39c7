// Pooling and the modules after it, against values worked out on paper.
#include "core/model/modules/pooling.h"
#include "core/base/arithmetic.h"
#include "tests/support/unit.h"

enum { MOST = 4 }; // elements of an embedding

static const float STATES[4][2] = {{1, -8}, {3, 2}, {8, -1}, {0, -5}};

static void check(cb_pooling pooling, int first, const double want[MOST]) {
    float room[16];
    pooling.hidden = 2;
    assert_true(cb_pooling_room(&pooling) <= CB_COUNT(room));
    cb_pooling_apply(&pooling, STATES[0], first, 4, room);
    for (int i = 0; i < MOST; i++)
        assert_near(i < cb_pooling_width(&pooling) ? room[i] : 0, want[i], 1e-6);
}

static void each_mode_with_and_without_a_prompt(void **state) {
    (void)state;
    const double want[CB_POOLING_MODES][2][MOST] = {
        [CB_POOL_CLS] = {{1, -8}, {8, -1}},
        [CB_POOL_MAX] = {{8, 2}, {8, -1}},
        [CB_POOL_MEAN] = {{3, -3}, {4, -3}},
        [CB_POOL_MEAN_SQRT_LENGTH] = {{6, -6}, {8 / M_SQRT2, -6 / M_SQRT2}},
        [CB_POOL_WEIGHTED_MEAN] = {{3.1, -2.7}, {24.0 / 7, -23.0 / 7}},
        [CB_POOL_LAST] = {{0, -5}, {0, -5}},
    };
    for (cb_pooling_mode mode = 0; mode < CB_POOLING_MODES; mode++) {
        check((cb_pooling){.modes = {mode}, .mode_count = 1}, 0, want[mode][0]);
        check((cb_pooling){.modes = {mode}, .mode_count = 1}, 2, want[mode][1]);
    }
    check((cb_pooling){.modes = {CB_POOL_MEAN, CB_POOL_CLS}, .mode_count = 2}, 0,
          (double[MOST]){3, -3, 1, -8});
}

// The maximum is (8, 2).
static void modules_run_in_order(void **state) {
    (void)state;
    float weight[] = {1, -2, -1, 0, 0, 1}, bias[] = {-1, 1, 2}, shortcut[] = {0, 1, 1, 0, 0, 0};
    const cb_module dense = {CB_DENSE_MODULE, 2, 3, weight, bias, .activation = CB_MODULE_RELU};
    cb_pooling p = {.modes = {CB_POOL_MAX},
                    .mode_count = 1,
                    .modules = {dense, {CB_NORMALIZE_MODULE, 3, .outputs = 3}}};
    p.module_count = 1;
    check(p, 0, (double[MOST]){3, 0, 4});
    p.module_count = 2;
    check(p, 0, (double[MOST]){0.6, 0, 0.8});
    p.module_count = 1;
    p.modules[0].has_residual = true;
    p.modules[0].shortcut = shortcut;
    check(p, 0, (double[MOST]){5, 8, 4});
    p.modules[0].outputs = 2;
    p.modules[0].shortcut = NULL;
    check(p, 0, (double[MOST]){11, 2});
    p.modules[0].kind = CB_LAYER_NORM_MODULE;
    check(p, 0, (double[MOST]){3 / sqrt(9.00001) - 1, 6 / sqrt(9.00001) + 1});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_mode_with_and_without_a_prompt),
                                       cmocka_unit_test(modules_run_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
