#include "cli/compat/compat.h"

#include "core/base/arithmetic.h"

#define TRAINERS "train pretrain tune"

// The commands, our flag, and the other names that it takes there.
static const char *const SPELLINGS[][3] = {
    // Ludwig's
    {"train tune", "data", "data-csv dataset"},
    {"train tune", "train", "data-train-csv training-set"},
    {"train tune audit", "dev", "data-validation-csv validation-set"},
    {"train tune audit", "test", "data-test-csv test-set"},
    {"train tune", "model", "model-load-path"},
    {TRAINERS, "output", "output-dir model-resume-path output-model-path"},
    {TRAINERS, "config", "model-definition-file"},
    {"train", "config-text", "model-definition config-str"},
    // UER-py's and MLPerf's
    {"vocab prepare", "corpus", "corpus-path"},
    {"prepare", "output", "dataset-path"},
    {"prepare", "max-length", "seq-length"},
    {"prepare", "threads", "processes-num"},
    {"prepare pretrain", "tokenizer", "spm-model-path vocab-path"},
    {"prepare pretrain", "objective", "data-processor"},
    {"pretrain", "data", "dataset-path input-dir"},
    {"pretrain", "dev", "eval-dir"},
    {"pretrain", "model", "pretrained-model-path"},
    {"pretrain", "target-accuracy", "target-mlm-accuracy"},
    {TRAINERS, "log-interval", "report-steps"},
    {TRAINERS, "keep-every", "save-checkpoint-steps"},
    // Ray's
    {"tune", "search", "scheduler"},
    {"tune", "trials", "num-samples"},
};

typedef struct {
    const char *name, *value; // a switch has no value
    const char *help, *aliases;
    bool is_list;
} foreign_flag;

static const foreign_flag LUDWIG[] = {
    {"experiment-name", "NAME", .help = "puts the run in results/NAME_run"},
    {"output-directory", "DIR", .help = "puts it in DIR instead of results"},
    {"model-name", "NAME", .help = "ends that folder's name, instead of run"},
    {"logging-level", "LEVEL",
     .help = "critical, error and warning print only warnings and errors; info, debug and notset "
             "print all"},
    {"data-format", "NAME", .help = "has no effect, as the content decides"},
    {"comet", .help = "has no effect"},
    {"skip-save-model", .help = "has no effect",
     .aliases = "skip-save-progress skip-save-log skip-save-processed-input "
                "skip-save-unprocessed-output skip-save-predictions skip-save-eval-stats "
                "skip-save-training-description skip-save-training-statistics"},
    {0},
};

static const foreign_flag UER[] = {
    {"config-path", "FILE", .help = "a config file, as for --model"},
    {"world-size", "N", .help = "multiplies --accumulate"},
    {"target", "NAME...", "mlm, or mlm sp for the pairs as well", .is_list = true},
    {"tie-weights", .help = "has no effect, as they always are"},
    {"master-ip", "ADDRESS", "has no effect", .aliases = "backend"},
    {0},
};

static const foreign_flag RAY[] = {{"ray-address", "ADDRESS", .help = "has no effect"}, {0}};

static const struct {
    const char *command, *title;
    const foreign_flag *flags;
} GROUPS[] = {{"train", "For Ludwig's command line", LUDWIG},
              {"pretrain", "For the command line of UER-py, a pre-training toolkit", UER},
              {"tune", "For Ray's command line", RAY}};

static json_t *describe(const foreign_flag *f, const char *group) {
    // clang-format off
    return json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:s, s:s?, s:b, s:b}",
        "name", f->name,
        "group", group,
        "type", f->is_list ? "list" : f->value ? "string" : "switch",
        "value", f->value,
        "takes", f->value,
        "help", f->help,
        "aliases", f->aliases,
        "advanced", true,
        "own", true);
    // clang-format on
}

// Takes over the value. Returns false without memory.
static bool annotate(json_t *flags, const char *name, const char *key, json_t *value) {
    json_t *flag = cb_flags_get(flags, name);
    if (!flag)
        json_decref(value);
    return !flag || json_object_set_new(flag, key, value) == 0;
}

cb_status cb_compat_add_flags(const char *command, json_t *flags, cb_error *err) {
    const cb_text name = cb_text_of(command);
    bool is_whole = annotate(flags, "gpus", "advanced", json_true()) &&
                    annotate(flags, "gpu-ranks", "advanced", json_true()) &&
                    annotate(flags, "smoke-test", "takes_truth", json_true()); // as Ray's example
    for (size_t i = 0; i < CB_COUNT(SPELLINGS); i++)
        if (cb_edit_distance(name, SPELLINGS[i][0]) == 0)
            is_whole &= annotate(flags, SPELLINGS[i][1], "spellings", json_string(SPELLINGS[i][2]));
    for (size_t i = 0; i < CB_COUNT(GROUPS); i++)
        if (cb_edit_distance(name, GROUPS[i].command) == 0)
            for (const foreign_flag *f = GROUPS[i].flags; f->name; f++)
                is_whole &= json_array_append_new(flags, describe(f, GROUPS[i].title)) == 0;
    return is_whole ? CB_OK : CB_OUT_OF_MEMORY(err);
}
