#include "cli/commands/command.h"
#include "cli/terminal/results.h"
#include "core/io/json.h"

void cb_print_eval(const json_t *result) {
    const char *split = cb_string_at(result, "part");
    const char *name = split ? split : "data";
    json_t *by_split = json_pack("{s:O}", name, result);
    cb_print_scores(by_split, (const char *const[]){name, NULL});
    json_decref(by_split);
}
