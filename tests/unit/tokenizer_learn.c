// Making a vocabulary from texts.
#include "core/base/arithmetic.h"
#include "tests/unit/tokens.h"

static cb_tokenizer *learned(const char *first, const char *second, int32_t size) {
    const cb_text texts[] = {cb_text_of(first), cb_text_of(""), cb_text_of(second), cb_text_of("")};
    cb_tokenizer *tokenizer;
    assert_ok(cb_tokenizer_learn(texts, CB_COUNT(texts) / 2, size, &tokenizer, &err));
    return tokenizer;
}

static void common_words_are_whole_and_others_are_spelled(void **state) {
    (void)state;
    // Five special tokens, four letters in two forms, a mark, an ideograph, and room for one word.
    cb_tokenizer *tokenizer =
        reloaded(learned("Cat, cát 中 tacs", "act 中, s cat", 16), scratch_path("learned"));
    assert_int_equal(tokenizer->size, 16);
    assert_tokens(tokenizer, "CATS, act 中 dog [MASK]", "cat ##s , a ##c ##t 中 [UNK] [MASK]");
    tokenizer->destroy(tokenizer);
}

static void the_order_of_the_texts_does_not_matter(void **state) {
    (void)state;
    cb_tokenizer *one = learned("ba ab", "ab ba", 10), *other = learned("ab ba", "ba ab", 10);
    assert_int_equal(one->fingerprint, other->fingerprint);
    assert_tokens(one, "ab ba", "ab b ##a");
    one->destroy(one);
    other->destroy(other);
}

static void rare_characters_are_left_out_of_a_small_vocabulary(void **state) {
    (void)state;
    cb_tokenizer *tokenizer = learned("a", "zz", 7);
    assert_tokens(tokenizer, "zz a", "z ##z [UNK]");
    tokenizer->destroy(tokenizer);
    assert_fails(cb_tokenizer_learn(NULL, 0, 5, &tokenizer, &err), CB_BAD_INPUT, "5 entries");
}

static void what_one_row_or_one_text_has_is_left_out(void **state) {
    (void)state;
    const char *const rows[][2] = {
        {"ab ab aa", "ab"}, {"AB ab  aa!", "ab"}, {"a", "ba 名"}, {"b", "ba 名"}, {"bb", "aa"}};
    cb_text texts[2 * CB_COUNT(rows)];
    for (size_t i = 0; i < CB_COUNT(texts); i++)
        texts[i] = cb_text_of(rows[i / 2][i % 2]);
    cb_tokenizer *tokenizer;
    assert_ok(cb_tokenizer_learn(texts, CB_COUNT(rows), 100, &tokenizer, &err));
    assert_tokens(tokenizer, "aa ab ba bb 名", "aa a ##b b ##a b ##b [UNK]");
    assert_tokens(tokenizer, "!", "!");
    tokenizer->destroy(tokenizer);
}

static void empty_texts_leave_only_the_special_tokens(void **state) {
    (void)state;
    cb_tokenizer *tokenizer = learned("", " ", INT32_MAX);
    assert_int_equal(tokenizer->size, 5);
    assert_ids(tokenizer, "[PAD] a [CLS] [SEP]", "0 1 2 3");
    tokenizer->destroy(tokenizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_words_are_whole_and_others_are_spelled),
        cmocka_unit_test(the_order_of_the_texts_does_not_matter),
        cmocka_unit_test(rare_characters_are_left_out_of_a_small_vocabulary),
        cmocka_unit_test(what_one_row_or_one_text_has_is_left_out),
        cmocka_unit_test(empty_texts_leave_only_the_special_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
