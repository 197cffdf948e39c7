// What the program says of its commands and their flags, on standard output.
#ifndef CB_CLI_TERMINAL_HELP_H
#define CB_CLI_TERMINAL_HELP_H

#include "cli/flags.h"

// `flags` is from cb_flags_load(). Without `explains_all`, only the common ones are explained, and
// the advanced ones are left out.
void cb_print_help(const cb_cli_command *command, const json_t *flags, bool explains_all);

// What that says of one flag, with its choices and its default.
typedef struct {
    char text[1024];
} cb_flag_help;
cb_flag_help cb_flag_explain(const json_t *flag, bool with_aliases);
// Whether the flag at this index is the first of its group.
bool cb_flag_starts_group(const json_t *flags, size_t index);

// manual.c. `flags` has such a list for each command, in their order.
void cb_print_man_page(const json_t *flags);
void cb_print_completion(const json_t *flags);

#endif
