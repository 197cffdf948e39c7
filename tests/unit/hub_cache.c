// Names, settings and the cache: all that needs no server.
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "core/io/file.h"
#include "core/io/hub/hub.h"
#include "core/io/hub/name.h"
#include "core/io/hub/settings.h"
#include "tests/support/hub_environment.h"

#define SNAPSHOT "snapshots/" COMMIT

static char folder[CB_PATH_SIZE];

static cb_status locate(const char *name, cb_need need) {
    static const cb_logger logger = {.message = hear};
    cb_set_logger(&logger);
    return cb_hub_locate(name, need, folder, &err);
}

static int set_up(void **state) {
    (void)state;
    reset_hub_environment();
    return setenv("HF_ENDPOINT", "no address", 1); // any download fails before it starts
}

static void cache_tokenizer(void) {
    scratch_file(cached("refs/main"), COMMIT);
    scratch_file(cached(SNAPSHOT "/tokenizer.json"), "{}");
}

static void a_folder_needs_no_cache(void **state) {
    (void)state;
    unsetenv("HF_HOME");
    const char *file = scratch_file("local@1/config.json", "{}");
    assert_ok(locate(scratch_path("local@1"), CB_NEED_MODEL));
    assert_string_equal(folder, scratch_path("local@1"));
    assert_fails(locate(file, CB_NEED_MODEL), CB_BAD_INPUT, file, "a model is a folder");
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_BAD_INPUT, "Set HF_HOME");
}

static void bad_names_are_refused(void **state) {
    (void)state;
    char long_name[5000] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    const char *names[] = {"",        "./absent", "/absent", "../absent", "~/m", "a/b/c",
                           "absent/", "a/..",     "a//b",    "a--b",      "a b", "a?b",
                           "a%2Fb",   "a\nb",     "@main",   long_name};
    for (size_t i = 0; i < CB_COUNT(names); i++)
        assert_fails(locate(names[i], CB_NEED_MODEL), CB_BAD_INPUT, "not a hub name");
    const char *revisions[] = {"m@", "m@..", "m@../x", "m@a/../../x", "m@/x", "m@a#b", "m@a@b"};
    for (size_t i = 0; i < CB_COUNT(revisions); i++)
        assert_fails(locate(revisions[i], CB_NEED_MODEL), CB_BAD_INPUT, "not a revision");
}

static void a_name_under_a_folder_is_a_path(void **state) {
    (void)state;
    char before[CB_PATH_SIZE];
    scratch_file("work/runs/first/config.json", "{}");
    assert_non_null(getcwd(before, sizeof before));
    assert_return_code(chdir(scratch_path("work")), 0);
    const cb_status status = locate("runs/frist", CB_NEED_MODEL);
    assert_return_code(chdir(before), 0);
    assert_fails(status, CB_BAD_INPUT, "runs/frist: no such folder.", "runs/frist@main");
}

static void etags_name_only_blobs(void **state) {
    (void)state;
    char etag[CB_ETAG_SIZE], long_etag[CB_ETAG_SIZE + 1] = "";
    memset(long_etag, 'a', CB_ETAG_SIZE);
    const char *good[] = {"ab-12", "\"ab-12\"", "W/\"ab-12\""};
    for (size_t i = 0; i < CB_COUNT(good); i++) {
        assert_true(cb_etag_parse(good[i], etag));
        assert_string_equal(etag, "ab-12");
    }
    const char *bad[] = {"", "\"", "\"\"", "\"a", "a\"", "..", "\"../a\"", "/a", "a/b", long_etag};
    for (size_t i = 0; i < CB_COUNT(bad); i++)
        assert_false(cb_etag_parse(bad[i], etag));
}

static void variables_place_the_cache(void **state) {
    (void)state;
    const struct {
        const char *variable, *value, *cache;
    } steps[] = {{"HOME", "/h", "/h/.cache/huggingface/hub"},
                 {"XDG_CACHE_HOME", "/x", "/x/huggingface/hub"},
                 {"HF_HOME", "~/f", "/h/f/hub"},
                 {"HF_HUB_CACHE", "", "/h/f/hub"},
                 {"HUGGINGFACE_HUB_CACHE", "/old", "/old"},
                 {"HF_HUB_CACHE", "/c", "/c"}};
    unsetenv("HF_HOME");
    for (size_t i = 0; i < CB_COUNT(steps); i++) {
        setenv(steps[i].variable, steps[i].value, 1);
        assert_ok(cb_hub_cache_folder(folder, &err));
        assert_string_equal(folder, steps[i].cache);
    }
}

static void assert_token(const char *want) {
    cb_buffer token = {0};
    assert_ok(cb_hub_token(&token, &err));
    assert_string_equal(token.bytes, want);
    cb_buffer_free(&token);
}

static void the_token_comes_from_a_variable_or_a_file(void **state) {
    (void)state;
    assert_token("");
    scratch_file(cached("../../token"), "saved\n");
    assert_token("saved");
    setenv("HF_TOKEN", " given\r\n", 1);
    assert_token("given");
    setenv("HF_TOKEN", "secret\r\nHost: other", 1);
    assert_fails(cb_hub_token(&(cb_buffer){0}, &err), CB_BAD_INPUT, "HF_TOKEN");
    assert_null(strstr(err.message, "secret"));
}

static void a_whole_snapshot_is_used_as_it_is(void **state) {
    (void)state;
    cache_tokenizer();
    scratch_file(cached("refs/refs/pr/1"), COMMIT "\n");
    scratch_file(cached(SNAPSHOT "/config.json"), "{}");
    scratch_file(cached(SNAPSHOT "/model.safetensors"), "weights");
    const char *names[] = {"owner/model", "owner/model@refs/pr/1", ("owner/model@" COMMIT)};
    for (size_t i = 0; i < CB_COUNT(names); i++) {
        assert_ok(locate(names[i], CB_NEED_MODEL));
        assert_string_equal(folder, scratch_path(cached(SNAPSHOT)));
    }
    assert_false(cb_is_folder(scratch_path(cached("blobs"))));
    assert_false(cb_is_folder(scratch_path(cached("../.locks"))));
    assert_string_equal(heard, "");
}

static void an_offline_miss_names_the_file(void **state) {
    (void)state;
    setenv("HF_HUB_OFFLINE", "True", 1);
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_BAD_INPUT, "HF_HUB_OFFLINE",
                 "corebert export");
    cache_tokenizer();
    assert_ok(locate("owner/model", CB_NEED_TOKENIZER));
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_BAD_INPUT, "no config.json");
    scratch_file(cached(SNAPSHOT "/config.json"), "{}");
    const char *weights = scratch_path(cached(SNAPSHOT "/model.safetensors"));
    assert_return_code(symlink("../../blobs/gone", weights), 0);
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_BAD_INPUT, "no model.safetensors");
}

static void a_ref_holds_only_a_commit(void **state) {
    (void)state;
    setenv("HF_HUB_OFFLINE", "1", 1);
    cache_tokenizer();
    scratch_file(cached("refs/main"), "../snapshots/" COMMIT);
    assert_fails(locate("owner/model", CB_NEED_TOKENIZER), CB_BAD_INPUT, "HF_HUB_OFFLINE");
}

static void a_vocabulary_without_its_settings_is_doubted(void **state) {
    (void)state;
    scratch_file(cached("refs/main"), COMMIT);
    scratch_file(cached(SNAPSHOT "/vocab.txt"), "a\n");
    assert_ok(locate("owner/model", CB_NEED_TOKENIZER));
    assert_non_null(strstr(heard, "counts as uncased"));
    heard[0] = '\0';
    scratch_file(cached(".no_exist/" COMMIT "/tokenizer_config.json"), "");
    assert_ok(locate("owner/model", CB_NEED_TOKENIZER));
    assert_string_equal(heard, "");
}

static void a_download_that_cannot_start_says_why(void **state) {
    (void)state;
    setenv("HF_HUB_OFFLINE", "0", 1);
#ifdef HAVE_CURL
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_BAD_INPUT, "HF_ENDPOINT", "https://");
#else
    assert_fails(locate("owner/model", CB_NEED_MODEL), CB_FAILED, "--with-curl");
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_folder_needs_no_cache, set_up),
        cmocka_unit_test_setup(bad_names_are_refused, set_up),
        cmocka_unit_test_setup(a_name_under_a_folder_is_a_path, set_up),
        cmocka_unit_test_setup(etags_name_only_blobs, set_up),
        cmocka_unit_test_setup(variables_place_the_cache, set_up),
        cmocka_unit_test_setup(the_token_comes_from_a_variable_or_a_file, set_up),
        cmocka_unit_test_setup(a_whole_snapshot_is_used_as_it_is, set_up),
        cmocka_unit_test_setup(an_offline_miss_names_the_file, set_up),
        cmocka_unit_test_setup(a_ref_holds_only_a_commit, set_up),
        cmocka_unit_test_setup(a_vocabulary_without_its_settings_is_doubted, set_up),
        cmocka_unit_test_setup(a_download_that_cannot_start_says_why, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
