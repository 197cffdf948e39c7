#include "cli/terminal/console.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/terminal/format.h"
#include "core/base/clock.h"
#include "tests/support/unit.h"

// Stands in for the library's clock, so that no test waits.
static double now = 1000;
double __wrap_cb_wall_seconds(void);
double __wrap_cb_wall_seconds(void) {
    return now;
}

static int reader, real_stderr;
static char output[8192];

static void redirect_stderr(int writer) {
    real_stderr = dup(STDERR_FILENO);
    dup2(writer, STDERR_FILENO);
    close(writer);
}

static void capture_pipe(void) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    reader = ends[0];
    redirect_stderr(ends[1]);
}

static void capture_terminal(int columns) {
    reader = posix_openpt(O_RDWR | O_NOCTTY);
    if (reader < 0)
        skip();
    assert_int_equal(grantpt(reader) | unlockpt(reader), 0);
    const int terminal = open(ptsname(reader), O_RDWR | O_NOCTTY);
    struct termios mode;
    assert_int_equal(tcgetattr(terminal, &mode), 0);
    cfmakeraw(&mode);
    assert_int_equal(tcsetattr(terminal, TCSANOW, &mode), 0);
    assert_int_equal(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_col = columns}), 0);
    redirect_stderr(terminal);
}

static const char *captured(void) {
    cb_console_progress_end();
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    size_t size = 0;
    for (ssize_t got; (got = read(reader, output + size, sizeof output - 1 - size)) > 0;)
        size += (size_t)got;
    close(reader);
    output[size] = '\0';
    return output;
}

static int plain_terminal(void **state) {
    (void)state;
    return setenv("TERM", "xterm", 1) | setenv("NO_COLOR", "1", 1) | setenv("LC_ALL", "C", 1);
}

static void report_for_a_minute(void) {
    cb_console_fact("kernels", "AVX%d", 2);
    for (int second = 1; second <= 64; second++) {
        now += 1;
        char details[32];
        snprintf(details, sizeof details, "step %d  loss 0.5", second);
        cb_console_progress(NULL, "train", second / 64.0, details);
    }
    cb_console_log(NULL, COREBERT_WARNING, NULL, "few rows");
}

static void pipes_and_dumb_terminals_get_rare_plain_lines(void **state) {
    (void)state;
    const char *lines = "  kernels    AVX2\ntrain 46%  step 30  loss 0.5\n"
                        "train 93%  step 60  loss 0.5\nwarning: few rows\n";
    unsetenv("NO_COLOR");
    capture_pipe();
    report_for_a_minute();
    assert_string_equal(captured(), lines);

    setenv("TERM", "dumb", 1);
    capture_terminal(80);
    report_for_a_minute();
    assert_string_equal(captured(), lines);
}

static void the_bar_is_throttled_and_stays_below_lines(void **state) {
    (void)state;
    capture_terminal(80);
    cb_console_progress(NULL, "train", 0.5, "a");
    now += 0.0625;
    cb_console_progress(NULL, "train", 0.6, "b");
    cb_console_line("saved");
    now += 0.0625;
    cb_console_progress(NULL, "train", 7, "c");
    now += 1;
    cb_console_progress(NULL, "train", NAN, "d");
    assert_string_equal(captured(), "\rtrain #####-----  50%  a\033[K"
                                    "\r\033[Ksaved\n"
                                    "\rtrain #####-----  50%  a\033[K"
                                    "\rtrain ########## 100%  c\033[K"
                                    "\rtrain ----------   0%  d\033[K"
                                    "\r\033[K");
}

static void colour_obeys_no_color(void **state) {
    (void)state;
    cb_error_set(&err, "bad");
    capture_terminal(80);
    cb_console_error(&err);
    unsetenv("NO_COLOR");
    cb_console_error(&err);
    assert_string_equal(captured(), "error: bad\n\033[1;31merror: \033[0mbad\n");
}

static void the_bar_never_wraps_nor_cuts_a_detail(void **state) {
    (void)state;
    setenv("LC_ALL", "C.UTF-8", 1);
    for (int columns = 1; columns <= 120; columns++) {
        capture_terminal(columns);
        cb_console_progress(NULL, "訓練 epoch 1", 0.3,
                            "loss 0.693  1,234 tokens/s  3 min 20 s left");
        captured();
        output[strcspn(output, "\033")] = '\0';
        char shown[sizeof output];
        assert_in_range(cb_display(shown, sizeof shown, output + 1, CB_ANY_WIDTH), 0, columns - 1);
        assert_int_equal(strstr(shown, "  l") != NULL, strstr(shown, "0.693") != NULL);
        assert_int_equal(strstr(shown, "  1") != NULL, strstr(shown, "tokens/s") != NULL);
        assert_int_equal(strstr(shown, "left") != NULL, columns >= 74);
    }
}

static void users_text_cannot_act_on_the_terminal(void **state) {
    (void)state;
    capture_terminal(80);
    cb_error_set(&err, "bad label %s", "\033[2J\nok");
    cb_console_error(&err);
    cb_console_fact("labels", "%s", "a\rb");
    cb_console_line("%s", "one\nline");
    cb_console_progress(NULL, "\a", 0, "\b");
    assert_string_equal(captured(), "error: bad label \\x1b[2J\\nok\n  labels     a\\rb\n"
                                    "one\\nline\n\r\\a ----------   0%  \\b\033[K\r\033[K");
}

static void facts_and_tables_fit_a_narrow_terminal(void **state) {
    (void)state;
    const char *const cells[] = {"",    "rows", "loss", "accuracy", "f1",
                                 "dev", "8",    "0.25", "1",        "1"};
    capture_terminal(24);
    cb_console_fact("labels", "3: 日本語, b, unbreakable-word c");
    cb_format_table(stderr, cells, 2, 5);
    assert_string_equal(captured(), "  labels     3: 日本語,\n"
                                    "             b,\n"
                                    "             unbreakable-word\n"
                                    "             c\n"
                                    "     rows  loss\n"
                                    "dev     8  0.25\n\n"
                                    "     accuracy  f1\n"
                                    "dev         1   1\n");
}

static void messages_wrap_at_words_but_commands_stay_whole(void **state) {
    (void)state;
    const char *text =
        "few rows: run `corebert audit a.csv`, then corebert train --data a.csv --lr 1";
    capture_terminal(28);
    cb_console_log(NULL, COREBERT_WARNING, NULL, text);
    cb_console_log(NULL, COREBERT_NOTE, NULL, "corebert does not wrap a word in two");
    cb_console_log((char *[]){"corebert", "train", "it's", NULL}, COREBERT_FACT, "all GPUs",
                   "mpirun -n 2");
    assert_string_equal(captured(), "warning: few rows: run\n"
                                    "         `corebert audit a.csv`,\n"
                                    "         then\n"
                                    "         corebert train --data a.csv --lr 1\n"
                                    "corebert does not wrap a\nword in two\n"
                                    "  all GPUs   mpirun -n 2 corebert train 'it'\\''s'\n");
    capture_pipe();
    cb_console_log(NULL, COREBERT_NOTE, NULL, text);
    assert_int_equal(strcspn(captured(), "\n"), strlen(text));
}

static void a_download_leaves_one_line(void **state) {
    (void)state;
    capture_terminal(80);
    cb_console_progress(NULL, "model", 0.25, "110 MB of 440 MB");
    cb_console_progress(NULL, NULL, 0, "");
    cb_console_log(NULL, COREBERT_FACT, "downloaded", "model, 440 MB");
    assert_string_equal(captured(), "\rmodel ##--------  25%  110 MB of 440 MB\033[K\r\033[K"
                                    "  downloaded model, 440 MB\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(pipes_and_dumb_terminals_get_rare_plain_lines, plain_terminal),
        cmocka_unit_test_setup(the_bar_is_throttled_and_stays_below_lines, plain_terminal),
        cmocka_unit_test_setup(colour_obeys_no_color, plain_terminal),
        cmocka_unit_test_setup(the_bar_never_wraps_nor_cuts_a_detail, plain_terminal),
        cmocka_unit_test_setup(users_text_cannot_act_on_the_terminal, plain_terminal),
        cmocka_unit_test_setup(facts_and_tables_fit_a_narrow_terminal, plain_terminal),
        cmocka_unit_test_setup(messages_wrap_at_words_but_commands_stay_whole, plain_terminal),
        cmocka_unit_test_setup(a_download_leaves_one_line, plain_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
