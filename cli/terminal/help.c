// A command's --help, in 80 columns or the terminal's fewer.
#include "cli/terminal/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/io/json.h"

enum { PAGE_COLUMNS = 80, HELP_COLUMN = 28, NARROW_COLUMNS = 60, NARROW_HELP_COLUMN = 6 };

static int page_columns(void) {
    const int columns = cb_terminal_columns(stdout);
    return CB_MIN(columns, PAGE_COLUMNS);
}

// Prints lines that each start at `margin`, the first of them with the cursor at `column`.
static void print_lines(const char *text, int column, int margin, bool is_command) {
    const cb_folding how = {margin, is_command ? margin + 4 : margin, page_columns(), is_command};
    do {
        char folded[8 * sizeof(cb_flag_help)];
        text = cb_format_folded(folded, sizeof folded, text, how);
        printf("%*s%s\n", folded[0] ? margin - column : 0, "", folded);
        column = 0;
    } while (*text);
}

// Ends a line whose first `column` columns are printed.
static void print_beside(int column, const char *text) {
    const int margin = page_columns() < NARROW_COLUMNS ? NARROW_HELP_COLUMN : HELP_COLUMN;
    if (column + 2 > margin) {
        putchar('\n');
        column = 0;
    }
    print_lines(text, column, margin, false);
}

cb_flag_help cb_flag_explain(const json_t *flag, bool with_aliases) {
    cb_flag_help help = {""};
    char *text = help.text;
    const size_t size = sizeof help.text;
    cb_string_append(text, size, "%s", cb_string_at(flag, "help"));
    if (cb_flag_is(flag, "choice"))
        cb_string_append(text, size, "%s%s", *text ? ": " : "", cb_string_at(flag, "takes"));
    if (cb_string_at(flag, "default"))
        cb_string_append(text, size, " (default: %s)", cb_string_at(flag, "default"));
    const char *const lists[] = {cb_string_at(flag, "aliases"), cb_string_at(flag, "spellings")};
    const char *before = "; also";
    for (size_t i = 0; with_aliases && i < CB_COUNT(lists); i++) {
        for (const char *name = lists[i]; name && *name; name += strspn(name, " "), before = ",") {
            cb_string_append(text, size, "%s --%.*s", before, (int)strcspn(name, " "), name);
            name += strcspn(name, " ");
        }
    }
    return help;
}

bool cb_flag_starts_group(const json_t *flags, size_t index) {
    return index == 0 || !json_equal(json_object_get(json_array_get(flags, index - 1), "group"),
                                     json_object_get(json_array_get(flags, index), "group"));
}

static void print_flag(const json_t *flag, bool with_aliases) {
    int column = printf("  --%s", cb_string_at(flag, "name"));
    if (cb_string_at(flag, "value"))
        column += printf(" %s", cb_string_at(flag, "value"));
    print_beside(column, cb_flag_explain(flag, with_aliases).text);
}

static void print_all_flags(const json_t *flags) {
    for (size_t i = 0; i < json_array_size(flags); i++) {
        if (cb_flag_starts_group(flags, i))
            printf("\n%s:\n", cb_string_at(json_array_get(flags, i), "group"));
        print_flag(json_array_get(flags, i), true);
    }
}

static void print_common_flags(const cb_cli_command *command, const json_t *flags) {
    printf("\nCommon flags:\n");
    for (const char *rest = command->common_flags; *rest; rest += strspn(rest, " ")) {
        const cb_text name = {rest, strcspn(rest, " ")};
        print_flag(cb_flags_match(flags, name).flag, false);
        rest += name.size;
    }
}

// The names of each group's, after its title up to any remark.
static void list_other_flags(const cb_cli_command *command, const json_t *flags) {
    const char *heading = "\nOther flags, which --help-all explains:\n";
    cb_flag_help names = {""};
    for (size_t i = 0, count = json_array_size(flags); i < count; i++) {
        const json_t *flag = json_array_get(flags, i);
        const char *name = cb_string_at(flag, "name"), *title = cb_string_at(flag, "group");
        if (!json_is_true(json_object_get(flag, "advanced")) &&
            cb_edit_distance(cb_text_of(name), command->common_flags) != 0)
            cb_string_append(names.text, sizeof names.text, "%s--%s", *names.text ? " " : "", name);
        if (*names.text && (i + 1 == count || cb_flag_starts_group(flags, i + 1))) {
            const cb_text start = cb_text_trim((cb_text){title, strcspn(title, "(,")});
            fputs(heading, stdout);
            print_beside(printf("  %.*s", (int)start.size, start.bytes), names.text);
            heading = "", names.text[0] = '\0';
        }
    }
}

void cb_print_help(const cb_cli_command *command, const json_t *flags, bool explains_all) {
    const int column = printf("Usage: corebert %s ", command->name);
    print_lines(command->synopsis, column, column, false);
    putchar('\n');
    print_lines(command->summary, 0, 0, false);
    printf("\nExample%s:\n", strchr(command->examples, '\n') ? "s" : "");
    print_lines(command->examples, 0, 2, true);
    if (explains_all) {
        print_all_flags(flags);
    } else {
        print_common_flags(command, flags);
        list_other_flags(command, flags);
    }
}
