// A command's flags: the library's options, and the program's own.
#ifndef CB_CLI_FLAGS_H
#define CB_CLI_FLAGS_H

#include "cli/commands/command.h"
#include "core/base/spelling.h"

// Gives the list of corebert_options(), with more flags and two more keys. "own" is true for a flag
// that the library does not know, and "spellings" has other trainers' names for one that it does.
// The command's operand is taken out of it. Release both whatever the result.
cb_status cb_flags_load(corebert_context *context, const cb_cli_command *command, json_t **flags,
                        json_t **operand, cb_error *err);

typedef struct {
    json_t *flag;    // NULL if none is close
    int distance;    // 0 if the name is one of the flag's
    bool is_foreign; // it is among its "spellings"
} cb_flag_match;

// `name` has no dashes before it.
cb_flag_match cb_flags_match(const json_t *flags, cb_text name);
// NULL if there is no such flag.
json_t *cb_flags_get(const json_t *flags, const char *name);
// Whether its type is this one, such as "switch".
bool cb_flag_is(const json_t *flag, const char *type);

#endif
