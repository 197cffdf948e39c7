#include "cli/commands/command.h"
#include "cli/terminal/console.h"
#include "core/io/json.h"

void cb_print_export(const json_t *result) {
    cb_console_line("Wrote the weights, the config and the tokenizer to %s.",
                    cb_string_at(result, "output"));
}
