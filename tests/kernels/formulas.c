// The activations and the rounding to bf16, against their definitions.
#include "tests/kernels/variants.h"
#include "tests/support/unit.h"

static double gelu(double x) {
    return x * (1 + erf(x / sqrt(2))) / 2;
}

static double gelu_tanh(double x) {
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))) / 2;
}

static double relu(double x) {
    return fmax(x, 0);
}

// Every variant, plain C first. The derivative is checked against a difference of the same formula.
static void check_activation(cb_activation activation, double (*formula)(double), double slack) {
    enum { POINTS = 2400 };
    static const float far[] = {-1e6f, -1000, -88, -20, -1e-4f, 1e-4f, 20, 88, 1000, 1e6f};
    float x[POINTS], y[POINTS], derivative[POINTS];
    for (int i = 0; i < POINTS; i++)
        x[i] = 0.01f * (float)i - 11.995f;
    memcpy(x, far, sizeof far);
    const cb_epilogue epilogue = {.input = cb_view_of_floats(x, 0),
                                  .activation = activation,
                                  .derivative = cb_view_of_floats(derivative, 0),
                                  .output = cb_view_of_floats(y, 0)};
    variant variants[MOST_VARIANTS];
    const int count = list_variants(variants);
    for (int v = 0; v < count; v++) {
        variants[v].kernels.epilogue(&epilogue, (cb_block){.rows = 1, .columns = POINTS});
        for (int i = 0; i < POINTS; i++) {
            const double at = x[i], h = 1e-5 * fmax(1, fabs(at));
            assert_near(y[i], formula(at), 3e-7 * fmax(1, fabs(at)));
            assert_near(derivative[i], (formula(at + h) - formula(at - h)) / (2 * h), slack);
        }
    }
}

static void gelu_follows_the_error_function(void **state) {
    (void)state;
    check_activation(CB_GELU, gelu, 5e-7);
}

// Its derivative multiplies the rounding of 1 - t * t by up to 10.
static void gelu_tanh_follows_its_formula(void **state) {
    (void)state;
    check_activation(CB_GELU_TANH, gelu_tanh, 3e-6);
}

static void relu_follows_its_formula(void **state) {
    (void)state;
    check_activation(CB_RELU, relu, 1e-9);
}

static void tanh_follows_its_formula(void **state) {
    (void)state;
    check_activation(CB_TANH, tanh, 5e-7);
}

static void bf16_rounds_to_nearest_and_ties_to_even(void **state) {
    (void)state;
    for (uint16_t half = 0x0080; half < 0x7f7f; half++) {
        const float below = cb_bf16_widen(half), above = cb_bf16_widen(half + 1);
        const float tie = (float)(((double)below + above) / 2);
        assert_int_equal(cb_bf16_narrow(below), half);
        assert_int_equal(cb_bf16_narrow(nextafterf(tie, 0)), half);
        assert_int_equal(cb_bf16_narrow(tie), half + half % 2);
        assert_int_equal(cb_bf16_narrow(-nextafterf(tie, INFINITY)), 0x8000 + half + 1);
    }
    assert_true(isinf(cb_bf16_widen(cb_bf16_narrow(INFINITY))));
    assert_true(isnan(cb_bf16_widen(cb_bf16_narrow(NAN))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gelu_follows_the_error_function),
        cmocka_unit_test(gelu_tanh_follows_its_formula),
        cmocka_unit_test(relu_follows_its_formula),
        cmocka_unit_test(tanh_follows_its_formula),
        cmocka_unit_test(bf16_rounds_to_nearest_and_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
