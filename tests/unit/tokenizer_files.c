// Opening and saving a tokenizer's files.
#include "core/base/arithmetic.h"
#include "core/io/folder.h"
#include "tests/unit/tokens.h"

#define CASED "{\"do_lower_case\": false}"
#define SPECIAL_IDS "\"[PAD]\": 0, \"[UNK]\": 1, \"[CLS]\": 2, \"[SEP]\": 3, \"[MASK]\": 4, "
// A cased tokenizer.json.
#define PIPELINE(ids, added)                                                                       \
    "{\"added_tokens\": [" added "], \"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"},"         \
    "\"normalizer\": {\"type\": \"BertNormalizer\", \"clean_text\": true, \"lowercase\": false},"  \
    "\"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"[CLS]\", 2], "                 \
    "\"sep\": [\"[SEP]\", 3]},"                                                                    \
    "\"model\": {\"continuing_subword_prefix\": \"##\", \"max_input_chars_per_word\": 100,"        \
    "\"vocab\": {" SPECIAL_IDS ids "}}}"
#define SWAPPED PIPELINE("\"A\": 5, \"a\": 6", "")

static const char letters[] = SPECIALS "a\nA\n";

static cb_status try_open(const char *path) {
    cb_tokenizer *tokenizer;
    const cb_status status = cb_tokenizer_open(path, &tokenizer, &err);
    assert_null(tokenizer);
    return status;
}

#define assert_refused(path, ...) assert_fails(try_open(path), CB_BAD_INPUT, __VA_ARGS__)

// Before saving and after.
static void check_ids(const char *path, const char *text, const char *want) {
    cb_tokenizer *tokenizer = opened(path);
    assert_string_equal(shown(tokenizer, cb_text_of(text), IDS), want);
    assert_ok(cb_folder_remove(scratch_path("saved"), &err));
    tokenizer = reloaded(tokenizer, scratch_path("saved"));
    assert_string_equal(shown(tokenizer, cb_text_of(text), IDS), want);
    tokenizer->destroy(tokenizer);
}

static uint64_t fingerprint_of(const char *vocabulary) {
    cb_tokenizer *tokenizer = opened(folder_with("vocab.txt", vocabulary));
    const uint64_t fingerprint = tokenizer->fingerprint;
    tokenizer->destroy(tokenizer);
    return fingerprint;
}

static void a_bare_vocabulary_is_uncased_unless_settings_lie_beside_it(void **state) {
    (void)state;
    const char *path = scratch_file("bare/words.txt", letters);
    check_ids(path, "A", "5");
    scratch_file("bare/tokenizer_config.json", CASED);
    scratch_file("bare/tokenizer.json", SWAPPED);
    check_ids(path, "A", "6");
    check_ids(scratch_path("bare/tokenizer.json"), "A", "5");
}

static void editors_do_not_change_a_vocabulary(void **state) {
    (void)state;
    const uint64_t want = fingerprint_of(letters);
    assert_int_equal(fingerprint_of("\xEF\xBB\xBF" SPECIALS "a\nA\n"), want);
    assert_int_equal(fingerprint_of("[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\na\r\nA\r\n"),
                     want);
    assert_int_equal(fingerprint_of("[PAD]\r[UNK]\r[CLS]\r[SEP]\r[MASK]\ra\rA\r"), want);
    assert_int_equal(fingerprint_of(SPECIALS "a \nA"), want);
    assert_int_equal(fingerprint_of(SPECIALS "a\nA\n\n\n"), want);
    assert_int_not_equal(fingerprint_of(SPECIALS "A\na\n"), want);
}

static void blank_and_repeated_lines_use_up_ids(void **state) {
    (void)state;
    const char *folder = folder_with("vocab.txt", SPECIALS "a\n\n\n\u2028\n##\u2028\na\nb\n");
    check_ids(folder, "a b", "10 11");
    check_ids(scratch_path("saved/vocab.txt"), "a b", "10 11");
    cb_tokenizer *tokenizer = opened(folder);
    assert_string_equal(tokenizer->id_to_token(tokenizer, 9), "##\u2028");
    tokenizer->destroy(tokenizer);
    check_ids(folder_with("tokenizer.json", PIPELINE("\"a\": 7", "")), "a", "7");
}

static void the_pipeline_has_the_vocabulary_and_the_settings_have_the_rules(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {CASED, "5"},
        {"{}", "6"},
        {"{\"tokenizer_class\": \"DistilBertTokenizerFast\"}", "6"},
        {"{\"tokenizer_class\": \"PreTrainedTokenizerFast\"}", "5"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        check_ids(folder_with("vocab.txt", letters, "tokenizer.json", SWAPPED,
                              "tokenizer_config.json", cases[i][0]),
                  "A", cases[i][1]);
    check_ids(folder_with("tokenizer.json", SWAPPED), "A", "5");
}

static void added_tokens_come_from_any_file(void **state) {
    (void)state;
    check_ids(
        folder_with("tokenizer.json", PIPELINE("\"a\": 5", "{\"id\": 6, \"content\": \"<x>\"}")),
        "a<x>a", "5 6 5");
    check_ids(folder_with("vocab.txt", letters, "added_tokens.json", "{\"<y>\": 8, \"<x>\": 7}",
                          "special_tokens_map.json", "{\"additional_special_tokens\": [\"<y>\"]}"),
              "<X><y><Y>", "7 8 1 1 1");
    const char *settings = "{\"extra_special_tokens\": [\"<x>\"], \"model_max_length\": "
                           "1000000000000000019884624838656}";
    check_ids(folder_with("vocab.txt", letters, "tokenizer_config.json", settings), "<x>", "7");
    check_ids(folder_with("vocab.txt", letters, "added_tokens.json", "{\"x\": 7}",
                          "tokenizer_config.json", "{\"added_tokens_decoder\": {}}"),
              "x", "1");
}

static void special_tokens_may_be_renamed_and_padding_may_be_missing(void **state) {
    (void)state;
    cb_tokenizer *tokenizer = opened(
        folder_with("vocab.txt", "a\n</s>\n<s>\n<unk>\n", "tokenizer_config.json",
                    "{\"unk_token\": \"<unk>\", \"cls_token\": \"a\"}", "special_tokens_map.json",
                    "{\"cls_token\": {\"content\": \"<s>\"}, \"sep_token\": \"</s>\"}"));
    tokenizer = reloaded(tokenizer, scratch_path("renamed"));
    assert_int_equal(tokenizer->size, 4);
    assert_int_equal(tokenizer->cls_id, 2);
    assert_int_equal(tokenizer->sep_id, 1);
    assert_int_equal(tokenizer->unknown_id, 3);
    assert_int_equal(tokenizer->pad_id, -1);
    assert_ids(tokenizer, "a</s>b", "0 1 3");
    tokenizer->destroy(tokenizer);
}

static void saving_outranks_the_files_of_another_tokenizer(void **state) {
    (void)state;
    const char *folder = folder_with("tokenizer.json", SWAPPED, "added_tokens.json", "{\"x\": 7}",
                                     "special_tokens_map.json", "{\"cls_token\": \"a\"}");
    cb_tokenizer *tokenizer = reloaded(opened(folder_with("vocab.txt", letters)), folder);
    assert_ids(tokenizer, "A x", "5 1");
    for (const char *const *name = tokenizer->saved_files; *name; name++) {
        char path[CB_PATH_SIZE];
        assert_ok(cb_path_join(path, folder, *name, &err));
        assert_true(cb_is_file(path));
    }
    assert_int_not_equal(tokenizer->save(tokenizer, scratch_file("plain", ""), &err), CB_OK);
    tokenizer->destroy(tokenizer);
}

static void other_kinds_are_refused_by_name(void **state) {
    (void)state;
    assert_refused(folder_with("tokenizer.json", "{\"model\": {\"type\": \"WordLevel\"}}"),
                   "tokenizer.json", "WordLevel");
    assert_refused(folder_with("spiece.model", ""), "SentencePiece");
    assert_refused(scratch_file("chinese.model", "\n\x0E"), "no whole SentencePiece model");
    const char *japanese = "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}";
    assert_refused(folder_with("vocab.txt", letters, "tokenizer_config.json", japanese),
                   "/tokenizer_config.json", "BertJapaneseTokenizer");
    assert_refused(folder_with("vocab.txt", letters, "config.json", japanese), "/config.json",
                   "BertJapaneseTokenizer");
    assert_refused(
        folder_with("tokenizer.json", "{\"normalizer\": {\"type\": \"NFKC\"}, \"model\": {}}"),
        "normalizer.type", "NFKC");
}

static void bad_vocabularies_are_explained(void **state) {
    (void)state;
    assert_refused(scratch_path("absent.txt"), "absent.txt");
    assert_refused(folder_with("config.json", "{}"), "neither tokenizer.json nor vocab.txt");
    const char *const cases[][2] = {
        {"", "vocab.txt: the vocabulary is empty"},
        {"\xEF\xBB\xBF\n\n", "vocab.txt: the vocabulary is empty"},
        {"[UNK]\n[SEP]\n", "has no [CLS] token"},
        {"[CLS]\n[SEP]\n", "has no [UNK] token"},
        {"[UNK]\n[CLS]\n", "has no [SEP] token"},
        {SPECIALS "caf\xE9\n", "vocab.txt:6: the line is not UTF-8"},
        {"\xFF\xFE[", "UTF-16"},
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        assert_refused(folder_with("vocab.txt", cases[i][0]), cases[i][1]);
    assert_refused(scratch_bytes("binary.txt", "a\nb\0c\n", 6), "binary.txt:2:");
}

static void damaged_json_files_are_explained(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"tokenizer.json", "{\"model\": {", "not valid JSON"},
        {"tokenizer.json", "{}", "has no BertNormalizer step"},
        {"tokenizer.json", PIPELINE("\"a\": 2000000000", ""), "\"a\" has id 2000000000"},
        {"tokenizer.json", PIPELINE("\"a\": 4", ""), "both have id 4"},
        {"tokenizer.json", PIPELINE("\"a\": -1", ""), "\"a\" is not a whole number"},
        {"tokenizer.json", PIPELINE("\"a\": 5.5", ""), "\"a\" is not a whole number"},
        {"tokenizer.json", PIPELINE("\"a\": 5", "{\"id\": 6}"), "no text"},
        {"tokenizer_config.json", "{\"do_lower_case\": \"no\"}", "must be true or false"},
        {"tokenizer_config.json", "{\"cls_token\": null}", "\"cls_token\" must be a token"},
        {"tokenizer_config.json", "{\"added_tokens_decoder\": []}", "must be an object"},
        {"tokenizer_config.json", "{\"added_tokens_decoder\": {\"x\": \"y\"}}", "whole number"},
        {"special_tokens_map.json", "{\"sep_token\": 3}", "\"sep_token\" has no text"},
        {"added_tokens.json", "{\"x\": 9}", "has id 9, but the next free id is 7"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        assert_refused(folder_with("tokenizer_config.json", "{}", "vocab.txt", letters, cases[i][0],
                                   cases[i][1]),
                       cases[i][0], cases[i][2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bare_vocabulary_is_uncased_unless_settings_lie_beside_it),
        cmocka_unit_test(editors_do_not_change_a_vocabulary),
        cmocka_unit_test(blank_and_repeated_lines_use_up_ids),
        cmocka_unit_test(the_pipeline_has_the_vocabulary_and_the_settings_have_the_rules),
        cmocka_unit_test(added_tokens_come_from_any_file),
        cmocka_unit_test(special_tokens_may_be_renamed_and_padding_may_be_missing),
        cmocka_unit_test(saving_outranks_the_files_of_another_tokenizer),
        cmocka_unit_test(other_kinds_are_refused_by_name),
        cmocka_unit_test(bad_vocabularies_are_explained),
        cmocka_unit_test(damaged_json_files_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
