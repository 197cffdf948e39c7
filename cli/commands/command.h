// A command of the program: what its help says, which of the library's functions does its work,
// and how the result is printed. Its flags are that function's options.
#ifndef CB_CLI_COMMANDS_COMMAND_H
#define CB_CLI_COMMANDS_COMMAND_H

#include <corebert.h>
#include <jansson.h>

#include "core/base/error.h"

// Prints corebert_result() as text on standard output. It is not called with --json.
typedef void cb_result_printer(const json_t *result);
// The exit status of a call that succeeded, once its result is printed. A failure whose message is
// left empty prints nothing more.
typedef cb_status cb_result_check(const json_t *result, cb_error *err);

typedef struct {
    const char *name;
    const char *synopsis;     // what follows the name: "--model M --data FILE [flags]"
    const char *summary;      // one line
    const char *examples;     // a command on each line
    const char *common_flags; // those that most people need, between spaces
    corebert_command *run;
    cb_result_printer *print; // NULL for a command whose output streams
    cb_result_check *check;   // or NULL
    const char *operand;      // the option that takes the words with no flag; or NULL
    bool facts_are_results;   // they go to standard output, as those of any --dry-run do
    bool outlives_reader;     // a closed pipe does not end it, as that would lose a run
    void (*prepare)(const char *const *options); // just before `run`; or NULL
} cb_cli_command;

// One with no name ends it.
extern const cb_cli_command CB_CLI_COMMANDS[];

// Each is in the file of its command's name. `pretrain` shares those of `train`.
cb_result_printer cb_print_train, cb_print_tune, cb_print_prepare, cb_print_audit, cb_print_doctor,
    cb_print_version;
cb_result_check cb_check_train, cb_check_audit;
void cb_prepare_predict(const char *const *options);

#endif
