#include "cli/terminal/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/text.h"

enum { TEXT_SIZE = 4096, FOLDED_SIZE = 4 * TEXT_SIZE, DETAILS_SIZE = 512, TOPIC_COLUMNS = 10 };
enum { BAR_COLUMNS = 20, SHORT_BAR_COLUMNS = 10 };
static const double REDRAW_SECONDS = 0.1, QUIET_SECONDS = 30;

static const char RED[] = "\033[1;31m", YELLOW[] = "\033[1;33m", CYAN[] = "\033[36m";
static const char PLAIN[] = "\033[0m", ERASE_REST[] = "\033[K";

static struct {
    bool visible;
    double drawn_at;
    char title[128], details[DETAILS_SIZE]; // already safe to show
    double share;
} bar;

static bool facts_are_results, is_quiet;
static double printed_at; // when a line was last printed; 0 before the first call

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static bool is_live(void) {
    return isatty(STDERR_FILENO) && strcmp(variable("TERM"), "dumb") != 0;
}

static const char *paint(const char *colour) {
    return is_live() && !*variable("NO_COLOR") ? colour : "";
}

static bool locale_is_utf8(void) {
    const char *locale = variable("LC_ALL");
    locale = *locale ? locale : variable("LC_CTYPE");
    locale = *locale ? locale : variable("LANG");
    return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

static void append_gauge(char *line, int columns) {
    const bool utf8 = locale_is_utf8();
    const int filled = (int)(bar.share * columns);
    cb_string_append(line, TEXT_SIZE, " %s", paint(CYAN));
    for (int i = 0; i < filled; i++)
        cb_string_append(line, TEXT_SIZE, "%s", utf8 ? "━" : "#");
    cb_string_append(line, TEXT_SIZE, "%s", paint(PLAIN));
    for (int i = filled; i < columns; i++)
        cb_string_append(line, TEXT_SIZE, "%s", utf8 ? "─" : "-");
}

// Appends the leading details that fit whole, each after two spaces.
static void append_details(char *line, int columns) {
    char shown[DETAILS_SIZE];
    cb_display(shown, sizeof shown, bar.details, columns - 2);
    size_t size = strlen(shown);
    while (size > 0 && bar.details[size] && strncmp(bar.details + size, "  ", 2) != 0)
        size--;
    if (size > 0)
        cb_string_append(line, TEXT_SIZE, "  %.*s", (int)size, shown);
}

// A line that wraps cannot be redrawn, so what does not fit is left out: details from the last,
// then the gauge, then the end of the title. Some terminals wrap on filling their last column.
static void draw_bar(void) {
    enum { PERCENT_COLUMNS = 5 };
    const int columns = cb_terminal_columns(stderr);
    int left = columns - 1 - PERCENT_COLUMNS;
    char line[TEXT_SIZE];
    left -= cb_display(line, sizeof line, bar.title, left);
    const int gauge = columns > 100 ? BAR_COLUMNS : SHORT_BAR_COLUMNS;
    if (left > gauge) {
        append_gauge(line, gauge);
        left -= gauge + 1;
    }
    if (left >= 0)
        cb_string_append(line, sizeof line, " %3d%%", (int)(100 * bar.share));
    append_details(line, left);
    fprintf(stderr, "\r%s%s", line, ERASE_REST);
}

static void erase_bar(void) {
    if (bar.visible)
        fprintf(stderr, "\r%s", ERASE_REST);
}

// `label` is the program's own text, and `shown` has been made safe.
static void put_line(const char *colour, const char *label, const char *shown) {
    if (is_quiet && colour != RED && colour != YELLOW)
        return;
    erase_bar();
    fprintf(stderr, "%s%s%s%s\n", colour ? paint(colour) : "", label, colour ? paint(PLAIN) : "",
            shown);
    if (bar.visible)
        draw_bar();
    printed_at = cb_wall_seconds();
}

// Makes anybody's text safe to show, and breaks it between words to fit the stream's terminal.
static void fold(char folded[static FOLDED_SIZE], const char *text, int margin, FILE *stream) {
    char shown[FOLDED_SIZE];
    cb_display(shown, sizeof shown, text, CB_ANY_WIDTH);
    cb_format_folded(folded, FOLDED_SIZE, shown,
                     (cb_folding){margin, margin, .limit = cb_terminal_columns(stream)});
}

static void print_line(const char *colour, const char *label, const char *text) {
    char folded[FOLDED_SIZE];
    fold(folded, text, (int)strlen(label), stderr);
    put_line(colour, label, folded);
}

void cb_console_fact(const char *topic, const char *format, ...) {
    char label[64], text[TEXT_SIZE], folded[FOLDED_SIZE];
    const int margin = snprintf(label, sizeof label, "  %-*s ", TOPIC_COLUMNS, topic);
    CB_FORMAT_INTO(text, format);
    fold(folded, text, margin, facts_are_results ? stdout : stderr);
    if (facts_are_results)
        printf("%s%s\n", label, folded);
    else
        put_line(CYAN, label, folded);
}

void cb_console_facts_are_results(bool are_results) {
    facts_are_results = are_results;
}

void cb_console_be_quiet(void) {
    is_quiet = true;
}

void cb_console_line(const char *format, ...) {
    char text[TEXT_SIZE];
    CB_FORMAT_INTO(text, format);
    print_line(NULL, "", text);
}

void cb_console_error(const cb_error *err) {
    cb_console_progress_end();
    print_line(RED, "error: ", err->message);
}

void cb_console_progress(void *user, const char *title, double share, const char *details) {
    (void)user;
    if (!title) {
        cb_console_progress_end();
        return;
    }
    const double now = cb_wall_seconds();
    if (printed_at == 0)
        printed_at = now;
    if (bar.visible && now - bar.drawn_at < REDRAW_SECONDS)
        return;
    const bool live = is_live();
    if (!live && now - printed_at < QUIET_SECONDS)
        return;

    share = share > 0 ? CB_MIN(share, 1) : 0; // NaN too becomes 0
    if (!live) {
        cb_console_line("%s %d%%%s%s", title, (int)(100 * share), *details ? "  " : "", details);
        return;
    }
    cb_display(bar.title, sizeof bar.title, title, CB_ANY_WIDTH);
    cb_display(bar.details, sizeof bar.details, details, CB_ANY_WIDTH);
    bar.share = share;
    bar.visible = true;
    bar.drawn_at = now;
    draw_bar();
}

void cb_console_progress_end(void) {
    erase_bar();
    bar.visible = false;
}

// The library gives a launcher's words, which this program's own must follow.
static void suggest_launcher(const char *topic, const char *launcher, char *const *argv) {
    static const char UNQUOTED[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    char line[3072] = "";
    for (; *argv; argv++) {
        const char *word = *argv, *quote = word[0] && !word[strspn(word, UNQUOTED)] ? "" : "'";
        cb_string_append(line, sizeof line, " %s", quote);
        for (; *word; word++)
            cb_string_append(line, sizeof line, *word == '\'' ? "'\\''" : "%c", *word);
        cb_string_append(line, sizeof line, "%s", quote);
    }
    cb_console_fact(topic, "%s%s", launcher, strlen(line) + 1 < sizeof line ? line : " COMMAND");
}

void cb_console_log(void *argv, corebert_level level, const char *topic, const char *text) {
    if (level == COREBERT_FACT && argv && strcmp(topic, "all GPUs") == 0)
        suggest_launcher(topic, text, argv);
    else if (level == COREBERT_FACT)
        cb_console_fact(topic, "%s", text);
    else
        print_line(level == COREBERT_WARNING ? YELLOW : NULL,
                   level == COREBERT_WARNING ? "warning: " : "", text);
}

static void log_own(void *argv, cb_level level, const char *topic, const char *text) {
    cb_console_log(argv, (corebert_level)level, topic, text);
}

void cb_console_attach(corebert_context *context, char **argv) {
    static const cb_logger own = {.message = log_own};
    cb_set_logger(&own);
    corebert_on_log(context, cb_console_log, argv);
    corebert_on_progress(context, cb_console_progress, NULL);
}
