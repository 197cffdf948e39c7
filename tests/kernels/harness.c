#include "tests/kernels/harness.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/thread_pool.h"
#include "tests/kernels/variants.h"
#include "tests/support/unit.h"

enum { MOST_ARRAYS = 8, MOST_CHECKS = 24, GUARD = 64, TIMED_CALLS = 16, TIMED_ROUNDS = 20 };

static const int EDGES[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65, 130};
static const float POISONS[] = {0, NAN, INFINITY, -INFINITY}; // 0 is none

typedef struct {
    cb_view all;        // one row: a guard, the array's rows with their gaps, a guard
    size_t size, first; // elements in all, and before the array
    size_t stride;
    int rows, columns;
    int writable_columns; // a kernel may leave anything between `columns` and this
    double tolerance;
} array;

// One run of a check.
typedef struct {
    int number;       // its digits are the results of each()
    int combinations; // of the each() calls so far
    uint64_t draws;
    float poison;
    bool has_operand, is_timed;
    int calls;
    double seconds;
    array arrays[MOST_ARRAYS];
    int array_count;
} trial;

static trial now;

static uint64_t draw(void) {
    return cb_random(now.number, now.draws++);
}

int each(int count, int typical) {
    const int digit = now.number / now.combinations % count;
    now.combinations *= count;
    return now.is_timed ? typical : digit;
}

int any(int count, int typical) {
    return now.is_timed ? typical : (int)(draw() % count);
}

int each_edge(int typical) {
    const int edge = EDGES[each(CB_COUNT(EDGES), 0)];
    return now.is_timed ? typical : edge;
}

int any_edge(int typical) {
    return now.is_timed ? typical : EDGES[any(CB_COUNT(EDGES), 0)];
}

cb_type any_type(void) {
    return any(2, 0) ? CB_BF16 : CB_F32;
}

static cb_view add_array(cb_type type, array a) {
    a.size = a.first + a.rows * a.stride + GUARD;
    const size_t bytes = CB_ROUND_UP(a.size * cb_type_size(type), 64);
    a.all = (cb_view){aligned_alloc(64, bytes), 0, type};
    if (!a.all.data || now.array_count == MOST_ARRAYS)
        abort();
    memset(a.all.data, 0xff, bytes); // a NaN of either type
    const cb_view view = {cb_view_at(a.all, 0, a.first).data, a.stride, type};
    const uint64_t key = draw();
    for (int i = 0; i < a.rows; i++)
        for (int j = 0; j < a.columns; j++)
            cb_view_set(view, i, j, cb_random_normal(key, i * a.columns + j));
    now.arrays[now.array_count++] = a;
    return view;
}

cb_view result_view(cb_type type, int rows, int columns, double tolerance) {
    array a = {.rows = rows, .columns = columns, .tolerance = tolerance};
    a.first = GUARD + any(4, 0);
    a.stride = columns + any(6, 0);
    return add_array(type, a);
}

cb_view given_view(cb_type type, int rows, int columns) {
    return result_view(type, rows, columns, EXACT);
}

float *result_floats(int count, double tolerance) {
    const array a = {
        .first = GUARD, .stride = count, .rows = 1, .columns = count, .tolerance = tolerance};
    return add_array(CB_F32, a).data;
}

float *given_floats(int count) {
    return result_floats(count, EXACT);
}

float *padded_result_floats(int count, double tolerance) {
    float *floats = result_floats(count, tolerance);
    now.arrays[now.array_count - 1].writable_columns = CB_ROUND_UP(count, CB_PAD);
    return floats;
}

void poison(cb_view view, int rows, int columns) {
    const int row = any(rows, 0), column = any(columns, 0);
    now.has_operand = true;
    if (now.poison != 0)
        cb_view_set(view, row, column, now.poison);
}

bool call_again(void) {
    if (!now.is_timed)
        return now.calls++ == 0;
    if (now.calls == 0 || now.calls == TIMED_CALLS)
        now.seconds = cb_wall_seconds() - now.seconds;
    return now.calls++ < TIMED_CALLS;
}

static trial run_trial(const kernel_check *check, const cb_kernels *kernels, trial start) {
    now = start;
    now.combinations = 1;
    check->run(kernels);
    return now;
}

static void free_trial(trial *t) {
    for (int i = 0; i < t->array_count; i++)
        free(t->arrays[i].all.data);
}

static bool is_untouched(const array *a, size_t index) {
    const size_t bytes = cb_type_size(a->all.type);
    return memcmp((const char *)a->all.data + index * bytes, "\xff\xff\xff\xff", bytes) == 0;
}

static bool numbers_agree(const array *a, double got, double want) {
    if (a->tolerance == EXACT)
        return got == want || (isnan(got) && isnan(want));
    if (!isfinite(want))
        return !isfinite(got);
    const double rounding = a->all.type == CB_BF16 ? 0x1p-7 * fabs(want) : 0;
    return fabs(got - want) <= a->tolerance * (1 + fabs(want)) + rounding;
}

static bool element_agrees(const array *got, const array *want, size_t index) {
    const size_t place = index - got->first; // huge in the first guard
    if (place < got->rows * got->stride && place % got->stride < (size_t)got->columns)
        return numbers_agree(got, cb_view_get(got->all, 0, index),
                             cb_view_get(want->all, 0, index));
    return place < (size_t)got->writable_columns ||
           (is_untouched(got, index) && is_untouched(want, index));
}

static bool trials_agree(const trial *got, const trial *want) {
    for (int i = 0; i < want->array_count; i++) {
        const array *a = &got->arrays[i], *b = &want->arrays[i];
        for (size_t index = 0; index < a->size; index++) {
            if (element_agrees(a, b, index))
                continue;
            print_error("trial %d, poison %g: array %d (%d x %d, stride %zu) has %.9g at %td, "
                        "and plain C's has %.9g\n",
                        got->number, got->poison, i, a->rows, a->columns, a->stride,
                        cb_view_get(a->all, 0, index), (ptrdiff_t)(index - a->first),
                        cb_view_get(b->all, 0, index));
            return false;
        }
    }
    return true;
}

typedef struct {
    char name[96];
    const kernel_check *check;
    const cb_kernels *plain, *tested;
} pairing;

static void agrees_with_plain_c(void **state) {
    const pairing *p = *state;
    int combinations = 1, poisons = 1;
    for (int number = 0; number < combinations; number++) {
        for (int i = 0; i < poisons; i++) {
            const trial start = {.number = number, .poison = POISONS[i]};
            trial want = run_trial(p->check, p->plain, start);
            trial got = run_trial(p->check, p->tested, start);
            const bool agree = trials_agree(&got, &want);
            combinations = want.combinations;
            poisons = want.has_operand ? (int)CB_COUNT(POISONS) : 1;
            free_trial(&want);
            free_trial(&got);
            assert_true(agree);
            assert_int_not_equal(got.calls, 0);
        }
    }
}

typedef struct {
    const kernel_check *checks;
    int check_count, variant_count;
    variant variants[MOST_VARIANTS];
} suite;

static cb_status test_all(void *context) {
    const suite *s = context;
    static pairing pairings[MOST_CHECKS * MOST_VARIANTS];
    static struct CMUnitTest tests[CB_COUNT(pairings)];
    size_t count = 0;
    for (const variant *v = s->variants + 1; v < s->variants + s->variant_count; v++) {
        for (int i = 0; i < s->check_count; i++, count++) {
            pairing *p = &pairings[count];
            *p = (pairing){"", &s->checks[i], &s->variants[0].kernels, &v->kernels};
            snprintf(p->name, sizeof p->name, "%s: %s", v->name, p->check->name);
            tests[count] = (struct CMUnitTest){p->name, agrees_with_plain_c, .initial_state = p};
        }
    }
    return _cmocka_run_group_tests("kernels", tests, count, NULL, NULL) ? CB_FAILED : CB_OK;
}

static double best_seconds(const kernel_check *check, const cb_kernels *kernels) {
    double best = INFINITY;
    for (int round = 0; round < TIMED_ROUNDS; round++) {
        trial t = run_trial(check, kernels, (trial){.is_timed = true});
        best = fmin(best, t.seconds / TIMED_CALLS);
        free_trial(&t);
    }
    return best;
}

static cb_status time_all(void *context) {
    const suite *s = context;
    for (const kernel_check *check = s->checks; check < s->checks + s->check_count; check++) {
        double plain = 0;
        for (int i = 0; i < s->variant_count && !s->variants[i].is_model; i++) {
            const double seconds = best_seconds(check, &s->variants[i].kernels);
            plain = i == 0 ? seconds : plain;
            printf("%-20s %-12s %10.0f ns %6.1fx\n", check->name, s->variants[i].name,
                   1e9 * seconds, plain / seconds);
        }
    }
    return CB_OK;
}

int run_checks(const kernel_check *checks, int count, int argc, char **argv) {
    const bool is_timed = argc == 2 && strcmp(argv[1], "--time") == 0;
    if ((argc > 1 && !is_timed) || count > MOST_CHECKS) {
        fprintf(stderr, "usage: %s [--time]\n", argv[0]);
        return 2;
    }
    suite s = {.checks = checks, .check_count = count};
    s.variant_count = list_variants(s.variants);
    // In a thread pool, for its floating-point mode.
    return cb_pool_run(&(cb_thread_pool){.threads = 1}, is_timed ? time_all : test_all, &s) !=
           CB_OK;
}
