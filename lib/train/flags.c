// The options of train, pretrain and tune.
#include "core/tune/search.h"
#include "lib/model_files.h"
#include "lib/shards.h"
#include "lib/train/settings.h"

static const char *const WEIGHTINGS[] = {"none", "balanced", NULL};

#define AT(field) .offset = offsetof(cb_train_settings, field)
static const cb_option DATA[] = {
    {"data", "FILE",
     "labelled rows as CSV, TSV, JSON or CoNLL, to be split into train, dev and test", CB_STRING,
     AT(data.data), .is_path = true},
    {"split", "A,B,C",
     "the percentages of train, dev and test, unless there is a split column "
     "(default: " CB_DEFAULT_SPLIT ")",
     CB_STRING, AT(data.split)},
    {"split-seed", "N", "decides which rows go where", CB_INTEGER, AT(data.split_seed),
     .initial = "42"},
    {"split-column", "COL", "the column that says train, dev or test (default: any named split)",
     CB_STRING, AT(data.split_column)},
    {"halve-dev", NULL, "without a test set, take half of the dev set as one", CB_SWITCH,
     AT(data.halves_dev)},
    {"force-split", NULL, "ignore a split column", CB_SWITCH, AT(data.force_split)},
    {"train", "FILE", "instead of --data: rows that are all to learn from", CB_STRING,
     AT(data.paths[CB_TRAIN_SPLIT]), .is_path = true},
    {"data-dir", "DIR", "where GLUE is (default: $GLUE_DIR, else glue_data)", CB_STRING,
     AT(data.data_dir), .is_path = true},
    {0},
};

static const cb_option MODEL[] = {
    {"model", "M",
     "a Hugging Face folder, a hub name with an optional @REVISION, or scratch:SIZE for random "
     "weights (tiny, mini, small, medium, base, large)",
     CB_STRING, AT(model), .initial = CB_DEFAULT_MODEL, .is_path = true},
    {"tokenizer", "T",
     "a folder, a hub name, a vocab.txt or a SentencePiece model (default: the model's; for "
     "scratch:SIZE, one learnt from the data)",
     CB_STRING, AT(tokenizer), .is_path = true},
    {"metric", "NAME", "what chooses the best model (default: the task's own)", CB_CHOICE,
     AT(metric), .choices = CB_METRIC_NAMES},
    {"positive-label", "LABEL", "the class that f1 is about (default: the second of two)",
     CB_STRING, AT(positive_label)},
    {"class-weights", "KIND", "balanced gives rare classes as much say as common ones", CB_CHOICE,
     AT(class_weights), .initial = "none", .choices = WEIGHTINGS},
    {"phases", "LIST",
     "changes to the recipe, each after so many rows: 2000:lr=1e-5,batch-size=16;4000:lr=2e-5",
     CB_STRING, AT(phases)},
    {"freeze", "N", "leave the embeddings and the first N layers as they are", CB_INTEGER,
     AT(freeze), .least = 0, .most = 1e6},
    {"freeze-encoder", NULL, "leave them all, and train only the head", CB_SWITCH,
     AT(freeze_encoder)},
    {"raw-targets", NULL,
     "regress on the labels as they are, not standardised, as --task-name does", CB_SWITCH,
     AT(raw_targets)},
    {0},
};

static const cb_option SHARDS[] = {
    {"data", "DIR", "a folder from `corebert prepare`, or of MLPerf's HDF5 shards", CB_STRING,
     AT(data.data), .is_path = true},
    {"dev", "DIR", "shards to score (default: the folder's held-out ones)", CB_STRING,
     AT(data.paths[CB_DEV_SPLIT]), .is_path = true},
    {"eval-rows", "N", "how many of them, at even distances (default: 2,000, or all of --dev)",
     CB_INTEGER, AT(pretraining.eval_rows), .least = 1, .most = 1e9},
    {"objective", "NAME", "mlm ignores the pairs' labels (default: as prepared)", CB_CHOICE,
     AT(pretraining.objective), .choices = CB_OBJECTIVE_NAMES},
    {"allow-duplicates", NULL, "train even if half of the data or more is repeats", CB_SWITCH,
     AT(pretraining.allows_duplicates)},
    {0},
};

static const cb_option PRETRAINED_MODEL[] = {
    {"model", "M",
     "scratch:SIZE (tiny, mini, small, medium, base, large) or a config file for random weights; "
     "or a folder or a hub name to train further",
     CB_STRING, AT(model), .initial = "scratch:base", .is_path = true},
    {"tokenizer", "T",
     "a folder, a hub name, a vocab.txt or a SentencePiece model (default: the model's, else the "
     "shards', else BERT's uncased one)",
     CB_STRING, AT(tokenizer), .is_path = true},
    {"metric", "NAME", "what chooses the best model (default: loss)", CB_CHOICE, AT(metric),
     .choices = CB_METRIC_NAMES},
    {"target-accuracy", "X", "end once the masked accuracy reaches this, and fail if it never does",
     CB_NUMBER, AT(recipe.target_accuracy), .least = 1e-9, .most = 1},
    {0},
};

static const cb_option SEARCH[] = {
    {"search", "METHOD", "how trials are chosen", CB_CHOICE, AT(tuning.method), .initial = "pbt",
     .choices = CB_SEARCH_METHODS},
    {"trials", "N", "how many recipes to try (default: 8, or the whole grid)", CB_INTEGER,
     AT(tuning.trials), .least = 1, .most = CB_MOST_TRIALS},
    {"space", "FILE",
     "YAML that gives recipe flags each a uniform, log-uniform or choice (default: lr, "
     "weight-decay, batch-size and epochs, around the default recipe)",
     CB_STRING, AT(tuning.space)},
    {"parallel", "N", "the most trials to run at once (default: as cores and memory allow)",
     CB_INTEGER, AT(tuning.parallel), .least = 1, .most = CB_MOST_TRIALS},
    {"reduction-factor", "N", "asha lets about one trial in N pass each rung", CB_INTEGER,
     AT(tuning.reduction), .initial = "4", .least = 2, .most = 100},
    {"smoke-test", NULL, "try the machinery on a tiny model and made-up rows", CB_SWITCH,
     AT(tuning.is_smoke_test)},
    {0},
};

static const cb_option RUN[] = {
    {"output", "DIR", "the run's folder (default: one under runs/, named from the settings)",
     CB_STRING, AT(output)},
    {"config", "FILE", "YAML with these flags as keys; flags win", CB_STRING, AT(config)},
    {"overwrite", NULL, "replace another run in that folder", CB_SWITCH, AT(overwrite)},
    {"dry-run", NULL, "check the inputs and estimate the cost, and write nothing", CB_SWITCH,
     AT(dry_run)},
    {"log-interval", "STEPS",
     "print a line, and add one to metrics.jsonl, this often (default: print none, and add one "
     "every 10 steps)",
     CB_INTEGER, AT(log_interval), .least = 1, .most = 1e12},
    {"save-interval", "STEPS",
     "write a checkpoint this often (default: every ten minutes), and at evaluations", CB_INTEGER,
     AT(save_interval), .least = 1, .most = 1e12},
    {"keep-every", "STEPS", "also keep the model this often, in kept/step-N", CB_INTEGER,
     AT(keep_every), .least = 1, .most = 1e12},
    {"stop-after", "STEPS", "save and exit with status 75 after this many more steps", CB_INTEGER,
     AT(stop_after), .least = 1, .most = 1e12},
    {"max-minutes", "X", "the same, this long after starting", CB_NUMBER, AT(max_minutes),
     .least = 1e-6, .most = 1e9},
    {"profile", NULL, "at the end, show where a step's time went", CB_SWITCH, AT(profile)},
    {"examples", NULL, "quote the rows of the worst mistakes in the report", CB_SWITCH,
     AT(examples)},
    {"no-examples", NULL, "do not, which is the default", CB_SWITCH, AT(examples), .negates = true},
    {0},
};

static const cb_option RANKS[] = {
    {"rank-timeout", "SECONDS", "how long to wait for a rank that does not answer", CB_NUMBER,
     AT(rank_timeout), .initial = "600", .least = 1, .most = 1e9},
    {"no-mpi", NULL, "train alone, though a launcher has started several", CB_SWITCH, AT(no_mpi)},
    {0},
};

static const cb_option CALLER[] = {
    {"config-text", "YAML", "what a --config file would hold; with both, that file is not read",
     CB_STRING, AT(config_text)},
    {0},
};

static const cb_option RANK_CALLER[] = {
    {"fail-with", "MESSAGE", "fail on every rank, for an error that the caller has found",
     CB_STRING, AT(failure)},
    {0},
};

static const cb_option TRIAL[] = {
    {"pause-after", "STEP", "save and exit with status 75 at the first evaluation after this step",
     CB_INTEGER, AT(pause_after), .least = 0, .most = 1e12},
    {"skip-test", NULL, "do not score the test set", CB_SWITCH, AT(skips_test)},
    {0},
};

static const cb_option PAIRS[] = {
    {"require-pairs", NULL, "refuse shards that have no sentence pairs", CB_SWITCH,
     AT(pretraining.needs_pairs)},
    {0},
};

#undef AT
#define AT(field) .offset = offsetof(cb_recipe, field)
const cb_option CB_RECIPE_OPTIONS[] = {
    {"epochs", "N",
     "passes over the data (default: 3, or for small data as many as make 200 to 500 steps)",
     CB_NUMBER, AT(epochs), .least = 0, .most = 1e6},
    {"max-steps", "N", "updates to make, instead of --epochs", CB_INTEGER, AT(max_steps),
     .least = 0, .most = 1e12, .aliases = "training-steps total-steps"},
    {"batch-size", "N", "rows in a batch; it does not change the memory needed", CB_INTEGER,
     AT(batch_size), .initial = "32", .least = 1, .most = 1 << 20},
    {"accumulate", "N", "batches in one update", CB_INTEGER, AT(accumulate), .initial = "1",
     .least = 1, .most = 1 << 10, .aliases = "accumulation-steps"},
    {"optimizer", "NAME",
     "bertadam is adamw with no bias correction, and uer is that with the decay after the step",
     CB_CHOICE, AT(optimizer), .initial = "adamw", .choices = CB_OPTIMIZER_NAMES},
    {"lr", "RATE", "the peak learning rate (default: chosen for the model and the task)", CB_NUMBER,
     AT(rate), .least = 0, .most = 1e6, .aliases = "learning-rate"},
    {"lr-schedule", "NAME", "how the learning rate falls after the warm-up", CB_CHOICE,
     AT(schedule), .initial = "linear", .choices = CB_SCHEDULE_NAMES, .aliases = "scheduler"},
    {"warmup-ratio", "SHARE", "of the steps, over which the learning rate rises", CB_NUMBER,
     AT(warmup_ratio), .initial = "0.1", .least = 0, .most = 1, .aliases = "warmup"},
    {"warmup-steps", "N", "instead of --warmup-ratio", CB_INTEGER, AT(warmup_steps), .least = 0,
     .most = 1e12},
    {"weight-decay", "X", "of all but biases and LayerNorm", CB_NUMBER, AT(weight_decay),
     .initial = "0.01", .least = 0, .most = 1e3},
    {"beta1", "X", "Adam's decay of the mean gradient", CB_NUMBER, AT(beta1), .initial = "0.9",
     .least = 0, .most = 0.999999},
    {"beta2", "X", "Adam's decay of the mean square", CB_NUMBER, AT(beta2), .initial = "0.999",
     .least = 0, .most = 0.999999},
    {"epsilon", "X", "what Adam adds to its denominator (default: 1e-8 for adamw, else 1e-6)",
     CB_NUMBER, AT(epsilon), .least = 1e-30, .most = 1e3},
    {"momentum", "X", "of sgd (default: 0, or 0.9 with --nesterov)", CB_NUMBER, AT(momentum),
     .least = 0, .most = 0.999999},
    {"nesterov", NULL, "sgd looks ahead along its momentum", CB_SWITCH, AT(nesterov)},
    {"clip", "NORM", "the largest gradient; 0 for no limit", CB_NUMBER, AT(clip), .initial = "1",
     .least = 0, .most = 1e30},
    {"dropout", "RATE", "at every site (default: the model's, or 0 for regression)", CB_NUMBER,
     AT(dropout), .least = 0, .most = 0.99},
    {"seed", "N", "of new weights, shuffling and dropout", CB_INTEGER, AT(seed), .initial = "42",
     .aliases = "random-seed"},
    {"no-shuffle", NULL, "take the rows in the file's order", CB_SWITCH, AT(no_shuffle)},
    {"eval-interval", "STEPS",
     "score the dev set this often (default: each epoch, or for pretrain each tenth of the run), "
     "and at the end",
     CB_INTEGER, AT(eval_interval), .least = 1, .most = 1e12},
    {"early-stop", "N", "stop after this many evaluations with no better score", CB_INTEGER,
     AT(early_stop), .least = 0, .most = 1e9},
    {"select", "MODEL",
     "which to keep: auto is the best on the dev set, or the last if that has under 50 rows",
     CB_CHOICE, AT(selection), .initial = "auto", .choices = CB_SELECTION_NAMES},
    {0},
};

#undef AT
#define AT(field) offsetof(cb_train_settings, field)

// The groups before the machine's say what is trained, and so a run saves them.
const cb_option_group CB_TRAIN_GROUPS[] = {
    {"Data", DATA, 0},
    {"Held-out data (default: splits of --data)", CB_HELD_OUT_OPTIONS, AT(data)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, AT(columns)},
    {"Labels", CB_LABEL_OPTIONS, AT(data)},
    {"Model", MODEL, 0},
    {"Recipe", CB_RECIPE_OPTIONS, AT(recipe)},
    {"Machine", CB_MACHINE_OPTIONS, AT(machine)},
    {"Under mpirun or srun", RANKS, 0},
    {"Run", RUN, 0},
    {CB_ADVANCED_GROUP, CALLER, 0},
    {CB_ADVANCED_GROUP, RANK_CALLER, 0},
    {CB_ADVANCED_GROUP, TRIAL, 0},
    {0},
};

const cb_option_group CB_PRETRAIN_GROUPS[] = {
    {"Data", SHARDS, 0},
    {"Masks (default: as prepared; HDF5 shards bring their own)", CB_MASK_OPTIONS,
     AT(pretraining.masks)},
    {"Model", PRETRAINED_MODEL, 0},
    {"Recipe", CB_RECIPE_OPTIONS, AT(recipe)},
    {"Machine", CB_MACHINE_OPTIONS, AT(machine)},
    {"Under mpirun or srun", RANKS, 0},
    {"Run", RUN, 0},
    {CB_ADVANCED_GROUP, CALLER, 0},
    {CB_ADVANCED_GROUP, RANK_CALLER, 0},
    {CB_ADVANCED_GROUP, PAIRS, 0},
    {0},
};

const cb_option_group CB_TUNE_GROUPS[] = {
    {"Search", SEARCH, 0},
    {"Data", DATA, 0},
    {"Held-out data (default: splits of --data)", CB_HELD_OUT_OPTIONS, AT(data)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, AT(columns)},
    {"Labels", CB_LABEL_OPTIONS, AT(data)},
    {"Model", MODEL, 0},
    {"Recipe, for what is not searched", CB_RECIPE_OPTIONS, AT(recipe)},
    {"Machine", CB_MACHINE_OPTIONS, AT(machine)},
    {"Run", RUN, 0},
    {CB_ADVANCED_GROUP, CALLER, 0},
    {0},
};
