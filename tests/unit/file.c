#include "core/io/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/unit.h"

static char path[CB_PATH_SIZE];

static void assert_holds(const char *file, const char *want) {
    cb_buffer content = {0};
    assert_ok(cb_file_read(file, strlen(want), &content, &err));
    assert_string_equal(content.bytes, want);
    cb_buffer_free(&content);
}

static void paths_are_joined_and_split(void **state) {
    (void)state;
    const char *cases[][4] = {// folder, name, path, parent
                              {"a/b", "c", "a/b/c", "a/b"},
                              {"a/", "c", "a/c", "a"},
                              {"/", "c", "/c", "/"},
                              {"", "c", "c", "."}};
    for (size_t i = 0; i < 4; i++) {
        assert_ok(cb_path_join(path, cases[i][0], cases[i][1], &err));
        assert_string_equal(path, cases[i][2]);
        cb_path_parent(path, cases[i][2]);
        assert_string_equal(path, cases[i][3]);
    }
    assert_ok(cb_path_format(path, &err, "%*s", CB_PATH_SIZE - 1, ""));
    assert_fails(cb_path_format(path, &err, "%*s", CB_PATH_SIZE, ""), CB_BAD_INPUT, "shorter");
}

static void folders_are_created_with_parents(void **state) {
    (void)state;
    assert_ok(cb_folder_create(scratch_path("a/b/c"), &err));
    assert_ok(cb_folder_create(scratch_path("a/b/c/"), &err));
    assert_true(cb_is_folder(scratch_path("a/b/c")));
    assert_false(cb_is_file(scratch_path("a/b/c")));
    const char *file = scratch_file("a/file", "");
    assert_true(cb_is_file(file) && !cb_is_folder(file));
    assert_true(cb_is_same_file(file, scratch_path("a/b/../file")));
    assert_false(cb_is_same_file(file, scratch_file("a/other", "")));
    assert_fails(cb_folder_create(scratch_path("a/file/d"), &err), CB_FAILED, "a file has that");
}

static void reads_are_whole_and_limited(void **state) {
    (void)state;
    static char text[150001];
    memset(text, 'x', sizeof text - 1);
    const char *file = scratch_file("long", text);
    assert_holds(file, text);
    assert_holds(scratch_file("empty", ""), "");
    cb_buffer content = {0};
    assert_fails(cb_file_read(file, strlen(text) - 1, &content, &err), CB_BAD_INPUT, "larger");
    assert_fails(cb_file_read(scratch_path("absent"), 9, &content, &err), CB_BAD_INPUT, "absent");
    assert_fails(cb_file_read(scratch_path(""), 9, &content, &err), CB_BAD_INPUT, "inside it");
    cb_buffer_free(&content);
}

static void a_file_changes_only_when_whole(void **state) {
    (void)state;
    const char *file = scratch_file("kept", "old");
    cb_writer writer;
    for (int is_good = 0; is_good < 2; is_good++) {
        const cb_status status = is_good ? CB_OK : CB_BAD_INPUT;
        assert_ok(cb_writer_open(&writer, file, &err));
        assert_ok(cb_writer_put(&writer, "new", 3, &err));
        fflush(writer.stream);
        assert_holds(file, "old");
        assert_int_equal(cb_writer_close(&writer, status, &err), status);
        assert_holds(file, is_good ? "new" : "old");
        assert_false(cb_is_file(scratch_path(".corebert-0.partial")));
    }
    assert_fails(cb_file_write(scratch_path("absent/x"), "", 0, &err), CB_FAILED, "absent/x");
}

static void a_full_disk_keeps_the_old_file(void **state) {
    (void)state;
    const char *file = scratch_file("full", "old");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    const cb_status status = cb_file_write(file, "too long", 8, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(status, CB_FAILED, "Free some space");
    assert_holds(file, "old");
}

static void a_pipe_is_written_in_place(void **state) {
    (void)state;
    const char *pipe = scratch_path("pipe");
    char got[8] = "";
    assert_return_code(mkfifo(pipe, 0600), 0);
    const int reader = open(pipe, O_RDONLY | O_NONBLOCK);
    assert_ok(cb_file_write(pipe, "piped", 5, &err));
    assert_int_equal(read(reader, got, sizeof got - 1), 5);
    assert_string_equal(got, "piped");
    close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_joined_and_split),
        cmocka_unit_test(folders_are_created_with_parents),
        cmocka_unit_test(reads_are_whole_and_limited),
        cmocka_unit_test(a_file_changes_only_when_whole),
        cmocka_unit_test(a_full_disk_keeps_the_old_file),
        cmocka_unit_test(a_pipe_is_written_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
