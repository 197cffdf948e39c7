// From text to tokens.
#include "core/base/arithmetic.h"
#include "core/base/thread_pool.h"
#include "tests/unit/tokens.h"

static const char pieces[] =
    SPECIALS "a\n##a\nb\n##b\nun\nuna\n##ble\n##able\ncafe\ncafé\nCafé\nCafe\n,\n$\n[\n]\n=\n—\n"
             "sep\n中\n文\n##文\nか\n##か\nᄒ\n##ᅡ\n##ᆫ\nж\n##ж\nσ\n##σ\ni\n##\u0307\n##€\n";

static cb_tokenizer *with_settings(const char *settings) {
    return opened(folder_with("vocab.txt", pieces, "tokenizer_config.json", settings));
}

static cb_tokenizer *uncased;

static int set_up(void **state) {
    (void)state;
    uncased = with_settings("{}");
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    uncased->destroy(uncased);
    return 0;
}

static void words_are_cut_into_longest_pieces(void **state) {
    (void)state;
    assert_tokens(uncased, "unable abba", "una ##ble a ##b ##b ##a");
    assert_tokens(uncased, "a unablex b", "a [UNK] b");
    assert_tokens(uncased, " \t\r\n", "");
    assert_string_equal(shown(uncased, (cb_text){0}, SPELLINGS), "");
}

static void the_word_limit_counts_characters(void **state) {
    (void)state;
    cb_buffer word = {0};
    cb_tokens tokens = {0};
    for (int i = 0; i < 101; i++)
        assert_ok(cb_buffer_printf(&word, &err, "ж"));
    assert_ok(uncased->encode(uncased, (cb_text){word.bytes, 200}, &tokens, &err));
    assert_int_equal(tokens.count, 100);
    assert_string_equal(shown(uncased, (cb_text){word.bytes, 202}, SPELLINGS), "[UNK]");
    free(tokens.items);
    cb_buffer_free(&word);
}

static void punctuation_and_spaces_split_words(void **state) {
    (void)state;
    assert_tokens(uncased, "a,b$a—b", "a , b $ a — b");
    assert_tokens(uncased, "a\u00A0b\u2028a\u3000b", "a b a b");
    assert_tokens(uncased, "a€", "a ##€");
    assert_tokens(uncased, "a≠b", "a = b"); // punctuation only once its stroke is stripped
}

static void controls_and_bad_bytes_vanish(void **state) {
    (void)state;
    assert_tokens(uncased,
                  "a\0\v\f\x7F\u200B\u00AD\uE000\uFFFD\xC2\x85"
                  "b",
                  "a ##b");
    assert_tokens(uncased,
                  "a\xFF\xC0\x80\xED\xA0\x80\xE4\xB8"
                  "b\xF0\x9F",
                  "a ##b");
    assert_places(uncased,
                  "\xFF"
                  "a\xE4\xB8 b",
                  "0:1-2 1:5-6");
}

static void every_nonspacing_mark_is_an_accent(void **state) {
    (void)state;
    assert_tokens(uncased, "CAFÉ cafe\u0301 が a\u05B0", "cafe cafe か a");
    assert_tokens(uncased, "한", "ᄒ ##ᅡ ##ᆫ");
    assert_tokens(uncased, "ΣΣ İ", "σ ##σ i");
}

static void categories_are_those_of_unicode_8(void **state) {
    (void)state;
    // A later mark, punctuation mark and format character, then two that changed category.
    assert_tokens(uncased, "a\u07FDb a\u2E43b a\u08E2b", "[UNK] [UNK] [UNK]");
    assert_tokens(uncased, "a\u166Db a\u1734b", "a [UNK] b a ##b");
}

static void only_ideographs_stand_alone(void **state) {
    (void)state;
    assert_tokens(uncased, "a中文かか", "a 中 文 か ##か");
    assert_tokens(uncased, "a\U0002B81Fb a\U0002B820b a\U0002B920b", "a [UNK] b [UNK] a [UNK] b");
}

static void settings_change_the_rules(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"{\"do_lower_case\": false}", "Café [UNK] 中 文"},
        {"{\"do_lower_case\": false, \"strip_accents\": true}", "Cafe [UNK] 中 文"},
        {"{\"strip_accents\": false}", "café i ##\u0307 中 文"},
        {"{\"strip_accents\": null}", "cafe i 中 文"},
        {"{\"tokenize_chinese_chars\": false}", "cafe i 中 ##文"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++) {
        cb_tokenizer *tokenizer = reloaded(with_settings(cases[i][0]), scratch_path("rules"));
        assert_tokens(tokenizer, "Café İ 中文", cases[i][1]);
        assert_int_equal(tokenizer->fingerprint == uncased->fingerprint, i == 3);
        tokenizer->destroy(tokenizer);
    }
}

static void tokens_know_their_bytes_and_words(void **state) {
    (void)state;
    assert_places(uncased, " unable, CAFÉ中 xyz", "0:1-4 0:4-7 1:7-8 2:9-14 3:14-17 4:18-21");
    assert_places(uncased, "한 a[SEP]b", "0:0-3 0:0-3 0:0-3 1:4-5 2:5-10 3:10-11");
}

static void encoding_appends(void **state) {
    (void)state;
    cb_tokens tokens = {0};
    assert_ok(uncased->encode(uncased, cb_text_of("a b"), &tokens, &err));
    assert_ok(uncased->encode(uncased, cb_text_of("abx"), &tokens, &err));
    assert_int_equal(tokens.count, 3);
    assert_memory_equal(&tokens.items[1], (&(cb_token){7, 1, 2, 3}), sizeof(cb_token));
    assert_memory_equal(&tokens.items[2], (&(cb_token){1, 0, 0, 3}), sizeof(cb_token));
    free(tokens.items);
}

static void special_tokens_match_as_spelled(void **state) {
    (void)state;
    assert_tokens(uncased, "a[SEP][MASK]b [[CLS]", "a [SEP] [MASK] b [ [CLS]");
    assert_tokens(uncased, "[sep] [SE\u200BP] [SEP", "[ sep ] [ sep ] [ sep");
    cb_tokenizer *splitting =
        reloaded(with_settings("{\"split_special_tokens\": true}"), scratch_path("splitting"));
    assert_tokens(splitting, "[SEP]", "[ sep ]");
    splitting->destroy(splitting);
}

static void added_tokens_obey_their_flags(void **state) {
    (void)state;
    cb_tokenizer *tokenizer =
        opened(folder_with("vocab.txt", SPECIALS "a\nb\n", "tokenizer_config.json",
                           "{\"added_tokens_decoder\": {\"10\": {\"content\": \"Néw a\"}, \"7\": "
                           "{\"content\": \"New\"},"
                           "\"8\": {\"content\": \"raw\", \"normalized\": false},"
                           "\"9\": {\"content\": \"one\", \"single_word\": true}}}"));
    tokenizer = reloaded(tokenizer, scratch_path("added"));
    assert_tokens(tokenizer, "aNÉWb new\tab", "a New b Néw a b");
    assert_places(tokenizer, "aNÉWb", "0:0-1 1:1-5 2:5-6");
    assert_tokens(tokenizer, "araw RAW", "a raw [UNK]");
    assert_tokens(tokenizer, "one жone onea (one", "one [UNK] [UNK] [UNK] one");
    tokenizer->destroy(tokenizer);
}

static void ids_without_a_token_are_spelled_empty(void **state) {
    (void)state;
    assert_string_equal(uncased->id_to_token(uncased, uncased->size), "");
    assert_string_equal(uncased->id_to_token(uncased, -1), "");
}

enum { TASKS = 256 };

// Work item n encodes n words of two pieces each.
static void count_tokens(void *counts, size_t task, int thread) {
    (void)thread;
    char text[7 * TASKS];
    for (size_t i = 0; i < 7 * task; i++)
        text[i] = "Unable "[i % 7];
    cb_tokens tokens = {0};
    cb_error ignored;
    if (uncased->encode(uncased, (cb_text){text, 7 * task}, &tokens, &ignored) == CB_OK)
        ((size_t *)counts)[task] = tokens.count;
    free(tokens.items);
}

static cb_status count_in_parallel(void *counts) {
    cb_parallel_for(TASKS, count_tokens, counts);
    return CB_OK;
}

static void threads_encode_at_once(void **state) {
    (void)state;
    size_t counts[TASKS] = {0};
    assert_ok(cb_pool_run(&(cb_thread_pool){.threads = 4}, count_in_parallel, counts));
    for (size_t task = 0; task < TASKS; task++)
        assert_int_equal(counts[task], 2 * task);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_cut_into_longest_pieces),
        cmocka_unit_test(the_word_limit_counts_characters),
        cmocka_unit_test(punctuation_and_spaces_split_words),
        cmocka_unit_test(controls_and_bad_bytes_vanish),
        cmocka_unit_test(every_nonspacing_mark_is_an_accent),
        cmocka_unit_test(categories_are_those_of_unicode_8),
        cmocka_unit_test(only_ideographs_stand_alone),
        cmocka_unit_test(settings_change_the_rules),
        cmocka_unit_test(tokens_know_their_bytes_and_words),
        cmocka_unit_test(encoding_appends),
        cmocka_unit_test(special_tokens_match_as_spelled),
        cmocka_unit_test(added_tokens_obey_their_flags),
        cmocka_unit_test(ids_without_a_token_are_spelled_empty),
        cmocka_unit_test(threads_encode_at_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
