// corebert prepare
#include "core/data/pretrain/shards/prepare.h"

#include <string.h>

#include "core/base/figure.h"
#include "core/base/log.h"
#include "core/base/thread_pool.h"
#include "core/data/pretrain/shards/output.h"
#include "core/io/json.h"
#include "lib/command.h"
#include "lib/options/corpus_flags.h"
#include "lib/session.h"
#include "lib/shards.h"
#include "tokenizer/open.h"

typedef struct {
    cb_corpus_settings text;
    const char *tokenizer_name;
    cb_prepare_settings settings;
    cb_mask_settings masks;
    bool overwrite;
    cb_session session;

    cb_corpus corpus;
    cb_tokenizer *tokenizer;
    cb_shard_output output;
    json_t *manifest;
    cb_error *err;
} command;

static const cb_option ROWS[] = {
    {"tokenizer", "T", "a folder, a hub name, a vocab.txt or a SentencePiece model", CB_STRING,
     CB_FIELD(command, tokenizer_name), .aliases = "model spm-model-path vocab-path"},
    {"objective", "NAME",
     "mlm takes a document from each line; nsp (bert) and sop (albert) make pairs, and take a "
     "sentence from each line, with an empty line after a document",
     CB_CHOICE, CB_FIELD(command, settings.cutting.objective), .initial = "mlm",
     .choices = CB_OBJECTIVE_NAMES, .aliases = "data-processor"},
    {"max-length", "N", "tokens in a row; longer documents make several", CB_INTEGER,
     CB_FIELD(command, settings.cutting.max_length), .initial = "128", .least = 8,
     .most = CB_MOST_ROW_TOKENS, .aliases = "seq-length"},
    {"full-sentences", NULL, "for mlm, fill each row with the next documents", CB_SWITCH,
     CB_FIELD(command, settings.cutting.fills_rows)},
    {"short-seq-prob", "SHARE", "of the pairs, to be of a random shorter length", CB_NUMBER,
     CB_FIELD(command, settings.cutting.short_share), .initial = "0", .least = 0, .most = 1},
    {"held-out", "SHARE", "of the documents, to be set aside for scoring", CB_NUMBER,
     CB_FIELD(command, settings.held_out), .initial = "0.01", .least = 0, .most = 0.9},
    {"seed", "N", "of the pairs, and of what is held out", CB_INTEGER,
     CB_FIELD(command, settings.seed), .initial = "42"},
    {0},
};

static const cb_option RESULT[] = {
    {"output", "DIR", "the folder to write", CB_STRING, CB_FIELD(command, output.path),
     .aliases = "dataset-path"},
    {"shard-tokens", "N", "in each shard", CB_INTEGER, CB_FIELD(command, settings.shard_tokens),
     .initial = "16000000", .least = 1, .most = 1e9},
    {"overwrite", NULL, "replace shards that are already there", CB_SWITCH,
     CB_FIELD(command, overwrite)},
    {"threads", "N", "how many to run (default: one per usable core)", CB_INTEGER,
     CB_FIELD(command, session.settings.threads), .least = 1, .most = CB_MAX_THREADS,
     .aliases = "processes-num"},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Text", CB_CORPUS_OPTIONS, offsetof(command, text)},
    {"Rows", ROWS, 0},
    {"Masks (kept as the defaults of pretrain, which makes them)", CB_MASK_OPTIONS,
     offsetof(command, masks)},
    {"Result", RESULT, 0},
    {0},
};

static cb_status describe_settings(command *c, cb_error *err) {
    const cb_cutting *cutting = &c->settings.cutting;
    const cb_checksum tokenizer = cb_checksum_of(c->tokenizer->fingerprint);
    cb_masking masking;
    CB_TRY(cb_masking_of(&c->masks, NULL, &masking, err));
    // clang-format off
    c->manifest = json_pack("{s:i, s:s, s:I, s:b, s:f, s:f, s:I, s:I, s:s, s:o}",
        "format_version", CB_MANIFEST_VERSION,
        "objective", CB_OBJECTIVE_NAMES[cutting->objective],
        "max_length", (json_int_t)cutting->max_length,
        "full_sentences", cutting->fills_rows,
        "short_seq_prob", cutting->short_share,
        "held_out", c->settings.held_out,
        "seed", (json_int_t)c->settings.seed,
        "shard_tokens", (json_int_t)c->settings.shard_tokens,
        "tokenizer", tokenizer.text,
        "masking", cb_masking_json(&masking));
    // clang-format on
    return cb_json_memory(err);
}

static cb_status refuse_other_shards(const command *c, const char *difference, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s holds shards with another %s. Choose another --output, or add --overwrite "
                   "to replace them.",
                   c->output.path, difference);
}

static cb_status check_shards(const char *path, cb_error *err) {
    cb_shard_folder folder;
    cb_status status = cb_shard_folder_list(&folder, path, err);
    for (cb_shard_split split = 0; split < CB_SHARD_SPLITS && status == CB_OK; split++)
        status = cb_shard_set_examine(&folder.splits[split], err);
    cb_shard_folder_free(&folder);
    return status == CB_BAD_INPUT ? CB_FAIL(err, status, "%s --overwrite does that.", err->message)
                                  : status;
}

// The same command again finds its work done.
static cb_status reuse_existing(command *c, cb_error *err) {
    const json_t *old = c->output.manifest;
    const char *key;
    json_t *value;
    json_object_foreach(c->manifest, key, value) {
        uint64_t was = 0, is = 0;
        CB_TRY(json_object_get(old, key) ? cb_json_hash(json_object_get(old, key), &was, err)
                                         : CB_OK);
        CB_TRY(cb_json_hash(value, &is, err));
        if (was != is)
            return refuse_other_shards(c, key, err);
    }
    for (cb_text line = {.bytes = ""}; line.bytes;)
        CB_TRY(cb_corpus_next(&c->corpus, CB_LONGEST_DOCUMENT, &line, err));
    const char *hash = cb_string_at(json_object_get(old, "corpus"), "hash");
    if (!hash || strcmp(hash, cb_checksum_of(c->corpus.hash).text) != 0)
        return refuse_other_shards(c, "corpus", err);
    CB_TRY(check_shards(c->output.path, err));
    cb_log(CB_NOTE, "These shards have already been prepared.");
    json_object_update(c->manifest, c->output.manifest);
    c->output.staging.discards_stage = true; // a killed --overwrite may have left one
    return CB_OK;
}

static uint64_t count_at(const command *c, const char *section, const char *key) {
    return (uint64_t)cb_integer_at(json_object_get(c->manifest, section), key);
}

static void warn(const command *c) {
    if (20 * count_at(c, "corpus", "unknown_tokens") > count_at(c, "corpus", "tokens"))
        cb_log(CB_WARNING,
               "over 5%% of the tokens are unknown. Choose a tokenizer for this language, or make "
               "one with `corebert vocab`.");
    const uint64_t within = count_at(c, "corpus", "false_pairs_within_a_document");
    if (20 * within > count_at(c, "train", "rows") + count_at(c, "dev", "rows"))
        cb_log(CB_WARNING,
               "%s come from within one document, as no other was near. Put an empty line after "
               "each document; for long ones, such as books, --objective sop suits better.",
               cb_format_amount(within, "false pair").text);
    if (count_at(c, "corpus", "unpaired_documents") > 0)
        cb_log(CB_WARNING, "left out %s of a single token, which has no order.",
               cb_format_amount(count_at(c, "corpus", "unpaired_documents"), "document").text);
    if (c->settings.held_out > 0 && count_at(c, "dev", "rows") == 0)
        cb_log(CB_WARNING,
               "no document was held out, as there are so few. Give a larger --held-out to have "
               "scores.");
}

static cb_status set_result(const command *c, cb_error *err) {
    cb_log_progress_end();
    warn(c);
    json_object_set_new(c->manifest, "output", cb_json_string(c->output.path));
    return cb_set_result(json_incref(c->manifest), err);
}

static cb_status prepare(void *context) {
    command *c = context;
    cb_error *err = c->err;
    CB_TRY(cb_corpus_of_flags(&c->corpus, &c->text, err));
    CB_TRY(cb_tokenizer_find(c->tokenizer_name, &c->tokenizer, err));
    if (c->tokenizer->mask_id < 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has no mask token. Add [MASK] to its vocabulary, or choose another.",
                       c->tokenizer_name);
    CB_TRY(describe_settings(c, err));
    CB_TRY(cb_shard_output_open(&c->output, err));
    if (c->output.manifest && !c->overwrite) {
        CB_TRY(reuse_existing(c, err));
        return set_result(c, err);
    }
    c->settings.tokenizer = c->tokenizer, c->settings.folder = c->output.staging.stage;
    CB_TRY(
        cb_shard_output_begin(&c->output, c->tokenizer, c->tokenizer_name, &c->corpus.files, err));
    CB_TRY(cb_prepare_shards(&c->settings, &c->corpus, c->manifest, err));
    CB_TRY(cb_shard_output_finish(&c->output, c->manifest, c->tokenizer, err));
    return set_result(c, err);
}

static cb_status run(cb_given given, cb_error *err) {
    command c = {
        .session.settings.device = "cpu", .output.tokenizer_files = CB_TOKENIZER_FILES, .err = err};
    CB_TRY(cb_options_parse(&CB_PREPARE.usage, given, &c, err));
    c.settings.cutting.objective = cb_objective_of(c.settings.cutting.objective);
    if (!c.tokenizer_name || !c.output.path)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "prepare needs --corpus, --tokenizer and --output. Give %s.",
                       c.output.path ? "--tokenizer the model that you will train further, or a "
                                       "folder from `corebert vocab`"
                                     : "--output a folder");
    if (c.settings.cutting.fills_rows && c.settings.cutting.objective != CB_MLM)
        return CB_FAIL(err, CB_BAD_INPUT, "--full-sentences is for --objective mlm. Leave it out.");
    const cb_status status = cb_session_run(&c.session, prepare, &c, err);
    json_decref(c.manifest);
    cb_shard_output_close(&c.output);
    if (c.tokenizer)
        c.tokenizer->destroy(c.tokenizer);
    cb_corpus_close(&c.corpus);
    return status;
}

const cb_command CB_PREPARE = {{"prepare", .groups = GROUPS}, run};
