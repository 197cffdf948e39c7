// A command's --help, in 80 columns or the terminal's fewer.
#include <stdio.h>

#include "cli/terminal/display.h"
#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "lib/options/options.h"
#include "lib/options/value.h"

enum { PAGE_COLUMNS = 80, HELP_COLUMN = 28, NARROW_COLUMNS = 60, NARROW_HELP_COLUMN = 6 };

static int page_columns(void) {
    const int columns = cb_terminal_columns(stdout);
    return CB_MIN(columns, PAGE_COLUMNS);
}

// Prints lines that each start at `margin`, the first of them with the cursor at `column`.
static void print_lines(const char *text, int column, int margin, bool is_command) {
    const cb_folding how = {margin, is_command ? margin + 4 : margin, page_columns(), is_command};
    do {
        char folded[8 * sizeof(cb_option_text)];
        text = cb_format_folded(folded, sizeof folded, text, how);
        printf("%*s%s\n", folded[0] ? margin - column : 0, "", folded);
        column = 0;
    } while (*text);
}

cb_option_text cb_option_explain(const cb_option *option) {
    cb_option_text explanation = {""};
    char *text = explanation.text;
    const size_t size = sizeof explanation.text;
    cb_string_append(text, size, "%s", option->help ? option->help : "");
    if (option->type == CB_CHOICE) {
        cb_string_append(text, size, "%s", *text ? ": " : "");
        cb_value_describe(option, text, size);
    }
    if (option->initial)
        cb_string_append(text, size, " (default: %s)", option->initial);
    return explanation;
}

static void print_option(const cb_option *option) {
    const int margin = page_columns() < NARROW_COLUMNS ? NARROW_HELP_COLUMN : HELP_COLUMN;
    int column = printf("  --%s", option->name);
    if (option->value)
        column += printf(" %s", option->value);
    if (column + 2 > margin) {
        putchar('\n');
        column = 0;
    }
    print_lines(cb_option_explain(option).text, column, margin, false);
}

void cb_options_help(const cb_usage *usage) {
    const int column = printf("Usage: corebert %s ", usage->name);
    print_lines(usage->synopsis, column, column, false);
    putchar('\n');
    print_lines(usage->summary, 0, 0, false);
    for (const cb_option_group *group = usage->groups; group && group->title; group++) {
        printf("\n%s:\n", group->title);
        for (const cb_option *option = group->options; option->name; option++)
            print_option(option);
    }
    if (usage->example) {
        printf("\nExample:\n");
        print_lines(usage->example, 0, 2, true);
    }
}
