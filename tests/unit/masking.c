#include "core/data/pretrain/masking.h"

#include <math.h>
#include <string.h>

#include "tests/support/letters.h"
#include "tests/support/unit.h"

enum { MOST = 128, TRIALS = 4000 };

static int32_t ids[MOST];
static cb_mark marks[MOST];

// Checks what holds for every masking.
static int mask(cb_masking masking, const char *text, uint64_t key) {
    const int length = (int)strlen(text);
    for (int i = 0; i < length; i++)
        ids[i] = (unsigned char)text[i];
    const int count =
        cb_mask(&masking, &LETTERS, key, (cb_example_buffer){ids, marks, MOST}, length);
    assert_true(count <= cb_mask_budget(&masking, length));
    for (int i = 0, next = 0; i < length; i++) {
        const bool is_marked = next < count && marks[next].position == i;
        assert_int_equal(is_marked ? marks[next++].id : ids[i], (unsigned char)text[i]);
        assert_false(is_marked &&
                     (strchr("<|", text[i]) || ids[i] == 0 || ids[i] == '<' || ids[i] == '|'));
        assert_true(i + 1 < length || next == count);
    }
    return count;
}

static void tokens_are_chosen_evenly_and_replaced_80_10_10(void **state) {
    (void)state;
    static const char text[] = "<abcdefghi|jklmnopq|";
    double chosen[sizeof text] = {0}, hidden = 0, kept = 0;
    for (int key = 0; key < TRIALS; key++) {
        assert_int_equal(mask((cb_masking){.rate = 0.15}, text, key), 3);
        for (const cb_mark *m = marks; m < marks + 3; m++) {
            chosen[m->position]++;
            hidden += ids[m->position] == '_';
            kept += ids[m->position] == m->id;
        }
    }
    for (size_t i = 0; text[i]; i++)
        assert_near(chosen[i] / TRIALS, islower(text[i]) ? 3.0 / 17 : 0, 0.025);
    assert_near(hidden / (3 * TRIALS), 0.8, 0.015);
    assert_near(kept / (3 * TRIALS), 0.1, 0.012);
}

static void a_row_has_a_mask_if_it_has_a_token(void **state) {
    (void)state;
    assert_int_equal(mask((cb_masking){.rate = 0.01}, "<a|", 1), 1);
    assert_int_equal(mask((cb_masking){.rate = 1}, "<ab|", 1), 2);
    assert_int_equal(mask((cb_masking){.rate = 0.5}, "<|", 1), 0);
    assert_int_equal(mask((cb_masking){.rate = 0.2, .unit = CB_MASK_WORDS}, "<Abcdefgh|", 1), 2);
}

static void words_are_masked_whole(void **state) {
    (void)state;
    static const char text[] = "<AbcDEfGhij|KlMnoPQrsT|";
    for (int key = 0; key < 200; key++) {
        bool is_marked[sizeof text] = {0};
        const int count = mask((cb_masking){.rate = 0.25, .unit = CB_MASK_WORDS}, text, key);
        assert_true(count >= 5);
        for (int i = 0; i < count; i++)
            is_marked[marks[i].position] = true;
        for (size_t i = 1; text[i]; i++)
            assert_true(!islower(text[i]) || is_marked[i] == is_marked[i - 1]);
    }
}

static double mean_run(cb_masking masking) {
    char text[MOST] = "<";
    memset(text + 1, 'a', MOST - 2);
    double tokens = 0, runs = 0;
    for (int key = 0; key < TRIALS; key++) {
        const int count = mask(masking, text, key);
        tokens += count;
        for (int i = 0; i < count; i++)
            runs += i == 0 || marks[i].position > marks[i - 1].position + 1;
    }
    return tokens / runs;
}

// Drawn, a span has 3.8 tokens on average. Neighbours join, and the budget favours short ones.
static void spans_are_as_long_as_asked(void **state) {
    (void)state;
    assert_near(mean_run((cb_masking){.rate = 0.15}), 1 / 0.855, 0.02);
    assert_near(mean_run((cb_masking){0.15, CB_MASK_SPANS, 0.2, .longest_span = 1}), 1 / 0.855,
                0.02);
    assert_near(mean_run((cb_masking){0.15, CB_MASK_SPANS, 0.2, .longest_span = 10}), 3.8, 0.4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_are_chosen_evenly_and_replaced_80_10_10),
        cmocka_unit_test(a_row_has_a_mask_if_it_has_a_token),
        cmocka_unit_test(words_are_masked_whole),
        cmocka_unit_test(spans_are_as_long_as_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
