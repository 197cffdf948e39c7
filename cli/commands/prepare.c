#include "cli/commands/command.h"
#include "cli/terminal/results.h"
#include "core/base/figure.h"
#include "core/io/json.h"

static void print_split(const json_t *manifest, const char *name) {
    const json_t *split = json_object_get(manifest, name);
    cb_print_fact(
        name, "%s with %s, in %s", cb_format_amount(cb_integer_at(split, "rows"), "row").text,
        cb_format_amount(cb_integer_at(split, "tokens"), "token").text,
        cb_format_amount(json_array_size(json_object_get(split, "shards")), "shard").text);
}

void cb_print_prepare(const json_t *result) {
    const json_t *corpus = json_object_get(result, "corpus");
    cb_print_fact("corpus", "%s in %s; %s, %s of them unknown",
                  cb_format_bytes(cb_integer_at(corpus, "bytes")).text,
                  cb_format_amount(cb_integer_at(corpus, "documents"), "document").text,
                  cb_format_amount(cb_integer_at(corpus, "tokens"), "token").text,
                  cb_format_count(cb_integer_at(corpus, "unknown_tokens")).text);
    print_split(result, "train");
    print_split(result, "dev");
    cb_print_line("The shards were read back, and hold each row exactly once. They are in %s",
                  cb_string_at(result, "output"));
}
