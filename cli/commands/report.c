#include "cli/commands/command.h"
#include "cli/terminal/results.h"
#include "core/io/json.h"

void cb_print_report(const json_t *result) {
    cb_print_line("%s", cb_string_at(result, "output"));
}
