// corebert vocab
#include "core/base/figure.h"
#include "core/base/log.h"
#include "core/data/pretrain/corpus.h"
#include "core/io/json.h"
#include "core/io/staging.h"
#include "lib/command.h"
#include "lib/options/corpus_flags.h"
#include "tokenizer/open.h"
#include "tokenizer/spm/sentencepiece.h"

typedef struct {
    cb_corpus_settings text;
    cb_spm_settings settings;
    uint64_t sample_bytes;
    const char *output;
    bool overwrite;

    cb_corpus corpus;
    cb_staging staging;
    cb_buffer sample;
    cb_tokenizer *tokenizer;
} command;

static const cb_option OPTIONS[] = {
    {"size", "N", "pieces, with the five special tokens", CB_INTEGER,
     CB_FIELD(command, settings.size), .initial = "32000", .least = 6, .most = 1 << 22,
     .aliases = "vocab-size"},
    {"method", "NAME", "how the pieces are found", CB_CHOICE, CB_FIELD(command, settings.method),
     .initial = "unigram", .choices = CB_SPM_METHODS, .aliases = "model-type"},
    {"coverage", "SHARE", "of the text's characters that get a piece", CB_NUMBER,
     CB_FIELD(command, settings.coverage), .initial = "0.9995", .least = 0.98, .most = 1,
     .aliases = "character-coverage"},
    {"byte-fallback", NULL, "encode the others as bytes, so that no token is unknown", CB_SWITCH,
     CB_FIELD(command, settings.byte_fallback)},
    {"lowercase", NULL, "ignore case", CB_SWITCH, CB_FIELD(command, settings.lowercase)},
    {"sample", "SIZE", "the most text to learn from; it takes about 20 times that in memory",
     CB_SIZE, CB_FIELD(command, sample_bytes), .initial = "100M"},
    {"output", "DIR", "the folder to write", CB_STRING, CB_FIELD(command, output)},
    {"overwrite", NULL, "replace a tokenizer that is already there", CB_SWITCH,
     CB_FIELD(command, overwrite)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Text", CB_CORPUS_OPTIONS, offsetof(command, text)}, {"Tokenizer", OPTIONS, 0}, {0}};

static cb_status open_output(command *c, cb_error *err) {
    static const char *const in_use[] = {"config.json", "manifest.json", "run.json", NULL};
    if (!c->output)
        return CB_FAIL(err, CB_BAD_INPUT, "vocab needs a folder to write. Give it to --output.");
    CB_TRY(cb_staging_open(&c->staging, c->output, err));
    CB_TRY(cb_check_absent(c->output, in_use,
                           "That folder is for another tokenizer: choose another --output.", err));
    for (const char *const *name = CB_SENTENCEPIECE_FILES; *name; name++)
        CB_TRY(cb_staging_replace(&c->staging, *name, err));
    CB_TRY(cb_staging_check_foreign(&c->staging, CB_TOKENIZER_FILES, "`corebert vocab`", err));
    CB_TRY(cb_staging_check_inputs(&c->staging, (const char *const *)c->corpus.files.items,
                                   c->corpus.files.count, err));
    return cb_staging_check_overwrite(&c->staging, c->overwrite, err);
}

static cb_status learn(command *c, cb_error *err) {
    CB_TRY(cb_corpus_of_flags(&c->corpus, &c->text, err));
    CB_TRY(open_output(c, err));
    CB_TRY(
        cb_corpus_sample(&c->corpus, CB_LONGEST_TRAINING_LINE, c->sample_bytes, &c->sample, err));
    cb_log(CB_NOTE, "Learning %s pieces from %s of the corpus's %s.",
           cb_format_count(c->settings.size).text,
           c->sample.size >= c->corpus.bytes ? "all" : cb_format_bytes(c->sample.size).text,
           cb_format_bytes(c->corpus.bytes).text);
    CB_TRY(cb_sentencepiece_train(&c->settings, cb_buffer_text(&c->sample), &c->tokenizer, err));
    CB_TRY(cb_check_cancelled()); // SentencePiece's trainer cannot be interrupted
    CB_TRY(cb_staging_begin(&c->staging, err));
    CB_TRY(c->tokenizer->save(c->tokenizer, c->staging.stage, err));
    CB_TRY(cb_staging_commit(&c->staging, CB_SENTENCEPIECE_FILE, err));
    return cb_set_result(
        json_pack("{s:o, s:i}", "output", cb_json_string(c->output), "size", c->tokenizer->size),
        err);
}

static cb_status run(cb_given given, cb_error *err) {
    command c = {0};
    CB_TRY(cb_options_parse(&CB_VOCAB.usage, given, &c, err));
    const cb_status status = learn(&c, err);
    if (c.tokenizer)
        c.tokenizer->destroy(c.tokenizer);
    cb_staging_close(&c.staging);
    cb_buffer_free(&c.sample);
    cb_corpus_close(&c.corpus);
    return status;
}

const cb_command CB_VOCAB = {{"vocab", .groups = GROUPS}, run};
