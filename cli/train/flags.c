// The flags of `corebert train`.
#include "cli/train/job.h"

static const char *const TASKS[] = {"auto", "classify", "regress", NULL};

#define AT(field) .offset = offsetof(cb_train_settings, field)
static const cb_option DATA[] = {
    {"train", "FILE", "labelled rows to learn from, as CSV or TSV", CB_STRING,
     AT(paths[CB_TRAIN_PART])},
    {"dev", "FILE", "rows that choose the best model", CB_STRING, AT(paths[CB_DEV_PART])},
    {"test", "FILE", "rows to score that model on at the end", CB_STRING, AT(paths[CB_TEST_PART])},
    {"data-dir", "DIR", "where GLUE is (default: $GLUE_DIR, else glue_data)", CB_STRING,
     AT(data_dir)},
    {0},
};

static const cb_option TASK[] = {
    {"model", "M",
     "a Hugging Face folder, a hub name with an optional @REVISION, or scratch:SIZE for random "
     "weights (tiny, mini, small, medium, base, large)",
     CB_STRING, AT(model), .initial = "google-bert/bert-base-uncased"},
    {"tokenizer", "T",
     "a folder, a hub name or a vocab.txt (default: the model's; for scratch:SIZE, one learnt "
     "from the data)",
     CB_STRING, AT(tokenizer)},
    {"task", "TASK", "by default fractions regress and other labels classify", CB_CHOICE, AT(task),
     .initial = "auto", .choices = TASKS},
    {"metric", "NAME", "what chooses the best model (default: the task's own)", CB_CHOICE,
     AT(metric), .choices = CB_METRIC_NAMES},
    {"positive-label", "LABEL", "the class that f1 is about (default: the second of two)",
     CB_STRING, AT(positive_label)},
    {"freeze", "N", "leave the embeddings and the first N layers as they are", CB_INTEGER,
     AT(freeze), .least = 0, .most = 1e6},
    {0},
};

static const cb_option RUN[] = {
    {"output", "DIR", "the run's folder (default: one under runs/, named from the settings)",
     CB_STRING, AT(output), .aliases = "output-dir"},
    {"overwrite", NULL, "replace another run in that folder", CB_SWITCH, AT(overwrite)},
    {"dry-run", NULL, "check the inputs and estimate the cost, and write nothing", CB_SWITCH,
     AT(dry_run)},
    {"log-interval", "STEPS", "log and print this often (default: log every 10 steps)", CB_INTEGER,
     AT(log_interval), .least = 1, .most = 1e12},
    {"save-interval", "STEPS",
     "write a checkpoint this often (default: every ten minutes), and at evaluations", CB_INTEGER,
     AT(save_interval), .least = 1, .most = 1e12},
    {"stop-after", "STEPS", "save and exit with status 75 after this many more steps", CB_INTEGER,
     AT(stop_after), .least = 1, .most = 1e12},
    {"max-minutes", "X", "the same, this long after starting", CB_NUMBER, AT(max_minutes),
     .least = 1e-6, .most = 1e9},
    {"profile", NULL, "at the end, show where a step's time went", CB_SWITCH, AT(profile)},
    {"json", NULL, "print the summary as JSON", CB_SWITCH, AT(json)},
    {0},
};

#undef AT
#define AT(field) .offset = offsetof(cb_recipe, field)
static const cb_option RECIPE[] = {
    {"epochs", "N", "passes over the data", CB_NUMBER, AT(epochs), .initial = "3", .least = 0,
     .most = 1e6},
    {"max-steps", "N", "updates to make, instead of --epochs", CB_INTEGER, AT(max_steps),
     .least = 0, .most = 1e12, .aliases = "training-steps"},
    {"batch-size", "N", "rows in a batch; it does not change the memory needed", CB_INTEGER,
     AT(batch_size), .initial = "32", .least = 1, .most = 1 << 20},
    {"accumulate", "N", "batches in one update", CB_INTEGER, AT(accumulate), .initial = "1",
     .least = 1, .most = 1 << 10},
    {"optimizer", "NAME", "bertadam has no bias correction", CB_CHOICE, AT(optimizer),
     .initial = "adamw", .choices = CB_OPTIMIZER_NAMES},
    {"lr", "RATE", "the peak learning rate (default: chosen for the model)", CB_NUMBER, AT(rate),
     .least = 0, .most = 1e6, .aliases = "learning-rate"},
    {"lr-schedule", "NAME", "how the rate falls after the warm-up", CB_CHOICE, AT(schedule),
     .initial = "linear", .choices = CB_SCHEDULE_NAMES},
    {"warmup-ratio", "SHARE", "of the steps, over which the rate rises", CB_NUMBER,
     AT(warmup_ratio), .initial = "0.1", .least = 0, .most = 1},
    {"warmup-steps", "N", "instead of --warmup-ratio", CB_INTEGER, AT(warmup_steps), .least = 0,
     .most = 1e12},
    {"weight-decay", "X", "of all but biases and LayerNorm", CB_NUMBER, AT(weight_decay),
     .initial = "0.01", .least = 0, .most = 1e3},
    {"beta1", "X", "Adam's decay of the mean gradient", CB_NUMBER, AT(beta1), .initial = "0.9",
     .least = 0, .most = 0.999999},
    {"beta2", "X", "Adam's decay of the mean square", CB_NUMBER, AT(beta2), .initial = "0.999",
     .least = 0, .most = 0.999999},
    {"epsilon", "X", "Adam's (default: 1e-8 for adamw, 1e-6 for bertadam)", CB_NUMBER, AT(epsilon),
     .least = 1e-30, .most = 1e3},
    {"clip", "NORM", "the largest gradient; 0 for no limit", CB_NUMBER, AT(clip), .initial = "1",
     .least = 0, .most = 1e30},
    {"dropout", "RATE", "at every site (default: the model's)", CB_NUMBER, AT(dropout), .least = 0,
     .most = 0.99},
    {"seed", "N", "of new weights, shuffling and dropout", CB_INTEGER, AT(seed), .initial = "42"},
    {"no-shuffle", NULL, "take the rows in the file's order", CB_SWITCH, AT(no_shuffle)},
    {"eval-interval", "STEPS", "score the dev set this often (default: each epoch), and at the end",
     CB_INTEGER, AT(eval_interval), .least = 1, .most = 1e12},
    {"early-stop", "N", "stop after this many evaluations with no better score", CB_INTEGER,
     AT(early_stop), .least = 0, .most = 1e9},
    {0},
};

const cb_option_group CB_TRAIN_GROUPS[] = {
    {"Data", DATA, offsetof(cb_job, settings)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, offsetof(cb_job, settings.columns)},
    {"Model and task", TASK, offsetof(cb_job, settings)},
    {"Recipe", RECIPE, offsetof(cb_job, settings.recipe)},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(cb_job, session.settings)},
    {"Run", RUN, offsetof(cb_job, settings)},
    {0},
};
