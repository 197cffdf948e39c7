#include "core/tasks/answers.h"

#include <math.h>
#include <string.h>

#include "tests/support/unit.h"

#define check(given, right, exact_match, f1)                                                       \
    check_score(cb_text_of(given), (cb_text){right, sizeof(right) - 1}, exact_match, f1)

static void check_score(cb_text given, cb_text right, double exact_match, double f1) {
    cb_range ranges[2];
    cb_record record = {.second = given, .label = {right, .list.items = ranges}};
    for (uint32_t at = 0, end; at < right.size; at = end + 1) {
        end = at + (uint32_t)strlen(right.bytes + at);
        ranges[record.label.list.count++] = (cb_range){at, end};
    }
    const cb_answer_score score = cb_answer_evaluate(&record, (cb_range){0, (uint32_t)given.size});
    assert_near(score.exact_match, exact_match, 0);
    assert_near(score.f1, f1, 1e-12);
}

static void answers_are_compared_by_their_words(void **state) {
    (void)state;
    check("The  ÉTOILE, an inn.", "étoile inn\0", 1, 1);
    check("red red fox", "red hen\0", 0, 0.4);
    check("fox red", "red fox\0", 0, 1);
    check("then", "n\0", 0, 0);
    check("hen", "red fox\0a hen\0", 1, 1);
    check("", "fox\0", 0, 0);
    check("fox", "", 0, 0);
    check("", "", 1, 1);
}

// An opening token, a question's, a closing one, "ab", "cd", "ef" and a closing one.
static cb_answer consider(cb_answer_search *search, const float (*logits)[2], bool allows_none) {
    static const cb_record record = {.second = CB_LITERAL("ab cd ef")};
    static const cb_range ranges[7] = {[3] = {0, 2}, {2, 5}, {5, 8}};
    static const cb_window window = {&record, ranges, 3, true};
    cb_answer_add_window(search, logits[0], &(cb_example){.length = 7, .window = &window});
    return cb_answer_choose(search, allows_none);
}

static void an_answer_lies_in_the_context_and_runs_forwards(void **state) {
    (void)state;
    const float logits[7][2] = {{0, 0}, {9, 9}, {9, 9}, {0, 3}, {4, 0}, {0, 1}, {9, 9}};
    const cb_answer answer = consider(&(cb_answer_search){0}, logits, true);
    assert_true(answer.range.begin == 3 && answer.range.end == 8);
    assert_near(answer.probability, exp(4) / (3 + exp(4)) * exp(1) / (2 + exp(3) + exp(1)), 1e-6);
}

static void every_window_must_lack_the_answer(void **state) {
    (void)state;
    const float lacking[7][2] = {{5, 5}, [3] = {1, 1}}, having[7][2] = {[5] = {2, 2}};
    cb_answer_search search = {0};
    assert_int_equal(consider(&search, lacking, true).range.end, 0);
    assert_int_equal(cb_answer_choose(&search, false).range.end, 2);
    assert_int_equal(consider(&search, having, true).range.begin, 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_are_compared_by_their_words),
        cmocka_unit_test(an_answer_lies_in_the_context_and_runs_forwards),
        cmocka_unit_test(every_window_must_lack_the_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
