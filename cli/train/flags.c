// The flags of `corebert train`, `pretrain` and `tune`.
#include "cli/train/job.h"
#include "core/tune/search.h"

static const char *const WEIGHTINGS[] = {"none", "balanced", NULL};
static const char *const LOGGING_LEVELS[] = {"critical", "error",  "warning", "info",
                                             "debug",    "notset", NULL};

#define AT(field) .offset = offsetof(cb_train_settings, field)
static const cb_option DATA[] = {
    {"data", "FILE",
     "labelled rows as CSV, TSV, JSON or CoNLL, to be split into train, dev and test", CB_STRING,
     AT(data.data), .aliases = "data-csv dataset", .is_path = true},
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
     AT(data.paths[CB_TRAIN_PART]), .aliases = "data-train-csv training-set", .is_path = true},
    {"data-dir", "DIR", "where GLUE is (default: $GLUE_DIR, else glue_data)", CB_STRING,
     AT(data.data_dir), .is_path = true},
    {0},
};

static const cb_option MODEL[] = {
    {"model", "M",
     "a Hugging Face folder, a hub name with an optional @REVISION, or scratch:SIZE for random "
     "weights (tiny, mini, small, medium, base, large)",
     CB_STRING, AT(model), .initial = CB_DEFAULT_MODEL, .aliases = "model-load-path",
     .is_path = true},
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

static const cb_option LUDWIG[] = {
    {"experiment-name", "NAME", "puts the run in results/NAME_run", CB_STRING,
     AT(ludwig.experiment)},
    {"output-directory", "DIR", "puts it in DIR instead of results", CB_STRING,
     AT(ludwig.directory)},
    {"model-name", "NAME", "ends that folder's name, instead of run", CB_STRING,
     AT(ludwig.model_name)},
    {"model-definition", "YAML", "what a --config file would hold", CB_STRING,
     AT(ludwig.definition), .aliases = "config-str"},
    {"logging-level", "LEVEL", "the first three print only warnings and errors", CB_CHOICE,
     AT(ludwig.logging_level), .initial = "info", .choices = LOGGING_LEVELS},
    {"data-format", "NAME", "has no effect, as the content decides", CB_STRING,
     AT(ludwig.data_format)},
    {"comet", NULL, "has no effect", CB_SWITCH, AT(ludwig.comet)},
    {"skip-save-model", NULL, "has no effect, nor has any other --skip-save flag", CB_SWITCH,
     AT(ludwig.skips_saving),
     .aliases = "skip-save-progress skip-save-log skip-save-processed-input "
                "skip-save-unprocessed-output skip-save-predictions skip-save-eval-stats "
                "skip-save-training-description skip-save-training-statistics"},
    {0},
};

static const cb_option SHARDS[] = {
    {"data", "DIR", "a folder from `corebert prepare`, or of MLPerf's HDF5 shards", CB_STRING,
     AT(data.data), .aliases = "dataset-path input-dir", .is_path = true},
    {"dev", "DIR", "shards to score (default: the folder's held-out ones)", CB_STRING,
     AT(data.paths[CB_DEV_PART]), .aliases = "eval-dir", .is_path = true},
    {"eval-rows", "N", "how many of them, at even distances (default: 2,000, or all of --dev)",
     CB_INTEGER, AT(pretraining.eval_rows), .least = 1, .most = 1e9},
    {"objective", "NAME", "mlm ignores the pairs' labels (default: as prepared)", CB_CHOICE,
     AT(pretraining.objective), .choices = CB_OBJECTIVE_NAMES, .aliases = "data-processor"},
    {"allow-duplicates", NULL, "train even if half of the data or more is repeats", CB_SWITCH,
     AT(pretraining.allows_duplicates)},
    {0},
};

static const cb_option PRETRAINED_MODEL[] = {
    {"model", "M",
     "scratch:SIZE (tiny, mini, small, medium, base, large) or a config file for random weights; "
     "or a folder or a hub name to train further",
     CB_STRING, AT(model), .initial = "scratch:base", .aliases = "pretrained-model-path",
     .is_path = true},
    {"tokenizer", "T",
     "a folder, a hub name, a vocab.txt or a SentencePiece model (default: the model's, else the "
     "shards', else BERT's uncased one)",
     CB_STRING, AT(tokenizer), .aliases = "spm-model-path vocab-path", .is_path = true},
    {"metric", "NAME", "what chooses the best model (default: loss)", CB_CHOICE, AT(metric),
     .choices = CB_METRIC_NAMES},
    {"target-accuracy", "X", "end once the masked accuracy reaches this, and fail if it never does",
     CB_NUMBER, AT(recipe.target_accuracy), .least = 1e-9, .most = 1,
     .aliases = "target-mlm-accuracy"},
    {0},
};

static const cb_option UER[] = {
    {"config-path", "FILE", "a config file, as for --model", CB_STRING, AT(pretraining.shape)},
    {"world-size", "N", "multiplies the batch", CB_INTEGER, AT(pretraining.world_size),
     .initial = "1", .least = 1, .most = 1 << 10},
    {"target", "NAME...", "mlm, or mlm sp for the pairs as well", CB_LIST, AT(pretraining.targets)},
    {"tie-weights", NULL, "has no effect, as they always are", CB_SWITCH,
     AT(pretraining.ties_weights)},
    {"master-ip", "ADDRESS", "has no effect, nor has --backend", CB_STRING, AT(pretraining.unused),
     .aliases = "backend"},
    {0},
};

static const cb_option SEARCH[] = {
    {"search", "METHOD", "how trials are chosen", CB_CHOICE, AT(tuning.method), .initial = "pbt",
     .choices = CB_SEARCH_METHODS, .aliases = "scheduler"},
    {"trials", "N", "how many recipes to try (default: 8, or the whole grid)", CB_INTEGER,
     AT(tuning.trials), .least = 1, .most = CB_MOST_TRIALS, .aliases = "num-samples"},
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
    {"ray-address", "ADDRESS", "has no effect", CB_STRING, AT(tuning.unused)},
    {0},
};

static const cb_option RUN[] = {
    {"output", "DIR", "the run's folder (default: one under runs/, named from the settings)",
     CB_STRING, AT(output), .aliases = "output-dir model-resume-path output-model-path"},
    {"config", "FILE", "YAML with these flags as keys, or a Ludwig definition; flags win",
     CB_STRING, AT(config), .aliases = "model-definition-file"},
    {"overwrite", NULL, "replace another run in that folder", CB_SWITCH, AT(overwrite)},
    {"dry-run", NULL, "check the inputs and estimate the cost, and write nothing", CB_SWITCH,
     AT(dry_run)},
    {"log-interval", "STEPS",
     "print a line, and add one to metrics.jsonl, this often (default: print none, and add one "
     "every 10 steps)",
     CB_INTEGER, AT(log_interval), .least = 1, .most = 1e12, .aliases = "report-steps"},
    {"save-interval", "STEPS",
     "write a checkpoint this often (default: every ten minutes), and at evaluations", CB_INTEGER,
     AT(save_interval), .least = 1, .most = 1e12},
    {"keep-every", "STEPS", "also keep the model this often, in kept/step-N", CB_INTEGER,
     AT(keep_every), .least = 1, .most = 1e12, .aliases = "save-checkpoint-steps"},
    {"stop-after", "STEPS", "save and exit with status 75 after this many more steps", CB_INTEGER,
     AT(stop_after), .least = 1, .most = 1e12},
    {"max-minutes", "X", "the same, this long after starting", CB_NUMBER, AT(max_minutes),
     .least = 1e-6, .most = 1e9},
    {"profile", NULL, "at the end, show where a step's time went", CB_SWITCH, AT(profile)},
    {"examples", NULL, "quote the rows of the worst mistakes in the report", CB_SWITCH,
     AT(examples)},
    {"no-examples", NULL, "do not, which is the default", CB_SWITCH, AT(examples), .negates = true},
    {"json", NULL, "print the summary as JSON", CB_SWITCH, AT(json)},
    {0},
};

static const cb_option RANKS[] = {
    {"rank-timeout", "SECONDS", "how long to wait for a rank that does not answer", CB_NUMBER,
     AT(rank_timeout), .initial = "600", .least = 1, .most = 1e9},
    {"no-mpi", NULL, "train alone, though a launcher has started several", CB_SWITCH, AT(no_mpi)},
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
    {"lr-schedule", "NAME", "how the rate falls after the warm-up", CB_CHOICE, AT(schedule),
     .initial = "linear", .choices = CB_SCHEDULE_NAMES, .aliases = "scheduler"},
    {"warmup-ratio", "SHARE", "of the steps, over which the rate rises", CB_NUMBER,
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

const cb_option_group CB_TRAIN_GROUPS[] = {
    {"Data", DATA, offsetof(cb_job, settings)},
    {"Held-out data (default: parts of --data)", CB_HELD_OUT_OPTIONS,
     offsetof(cb_job, settings.data)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, offsetof(cb_job, settings.columns)},
    {"Labels", CB_LABEL_OPTIONS, offsetof(cb_job, settings.data)},
    {"Model", MODEL, offsetof(cb_job, settings)},
    {"Recipe", CB_RECIPE_OPTIONS, offsetof(cb_job, settings.recipe)},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(cb_job, session.settings)},
    {"Run", RUN, offsetof(cb_job, settings)},
    {"Under mpirun or srun", RANKS, offsetof(cb_job, settings)},
    {"For Ludwig's command line", LUDWIG, offsetof(cb_job, settings)},
    {0},
};

const cb_option_group CB_PRETRAIN_GROUPS[] = {
    {"Data", SHARDS, offsetof(cb_job, settings)},
    {"Masks (default: as prepared; HDF5 shards bring their own)", CB_MASK_OPTIONS,
     offsetof(cb_job, settings.pretraining.masks)},
    {"Model", PRETRAINED_MODEL, offsetof(cb_job, settings)},
    {"Recipe", CB_RECIPE_OPTIONS, offsetof(cb_job, settings.recipe)},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(cb_job, session.settings)},
    {"Run", RUN, offsetof(cb_job, settings)},
    {"Under mpirun or srun", RANKS, offsetof(cb_job, settings)},
    {"For UER-py's command line", UER, offsetof(cb_job, settings)},
    {0},
};

// The first of two options with the same alias has it.
const cb_option_group CB_TUNE_GROUPS[] = {
    {"Search", SEARCH, offsetof(cb_job, settings)},
    {"Data", DATA, offsetof(cb_job, settings)},
    {"Held-out data (default: parts of --data)", CB_HELD_OUT_OPTIONS,
     offsetof(cb_job, settings.data)},
    {"Columns (default: detected)", CB_COLUMN_OPTIONS, offsetof(cb_job, settings.columns)},
    {"Labels", CB_LABEL_OPTIONS, offsetof(cb_job, settings.data)},
    {"Model", MODEL, offsetof(cb_job, settings)},
    {"Recipe, for what is not searched", CB_RECIPE_OPTIONS, offsetof(cb_job, settings.recipe)},
    {"Machine", CB_MACHINE_OPTIONS, offsetof(cb_job, session.settings)},
    {"Run", RUN, offsetof(cb_job, settings)},
    {0},
};
