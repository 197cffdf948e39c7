// Each key that is read is noted, so that the rest can be named.
#include "cli/compat/compat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/config.h"
#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/io/file.h"

#define LENGTH_KEYS "max_sequence_length word_sequence_length_limit sequence_length_limit"

typedef const yaml_node_t node;

typedef struct {
    cb_arguments *arguments;
    cb_yaml *yaml;
    enum { UNREAD, READ, OPENED } * states; // for each node; an opened one's members are to be read
    cb_error *err;
    bool may_be_sgd; // the command line names no other optimizer
    // Of the inputs so far, which share one model.
    char model[CB_PATH_SIZE];
    double length;
    size_t limited, frozen;
} reader;

static node *mark(reader *r, node *n, int state) {
    if (n)
        r->states[n - r->yaml->document.nodes.start] = state;
    return n;
}

static node *get(reader *r, node *section, const char *key) {
    return mark(r, cb_yaml_get(r->yaml, section, key), READ);
}

// For a key that has had several names, given between spaces.
static node *get_any(reader *r, node *section, const char *keys) {
    node *found = NULL;
    for (char key[64]; *keys; keys += strspn(keys, " ")) {
        keys += snprintf(key, sizeof key, "%.*s", (int)strcspn(keys, " "), keys);
        node *n = get(r, section, key);
        found = found ? found : n;
    }
    return found;
}

static node *section_of(reader *r, node *parent, const char *keys) {
    node *n = get_any(r, parent, keys);
    return n && n->type == YAML_MAPPING_NODE ? mark(r, n, OPENED) : n;
}

static bool is(node *n, const char *words) {
    return cb_yaml_text(n) && cb_edit_distance(cb_text_of(cb_yaml_text(n)), words) == 0;
}

static bool says(node *n, bool wanted) {
    bool truth;
    return cb_yaml_truth(n, &truth) && truth == wanted;
}

static const char *shown(node *n) {
    return cb_yaml_text(n) ? cb_yaml_text(n) : "(none)";
}

static bool read_number(node *n, double *value) {
    char *end;
    *value = strtod(shown(n), &end);
    return end > shown(n) && !*end && isfinite(*value);
}

// Leaves a key unread, and so to be named, unless it has one of these values.
static void allow(reader *r, node *section, const char *key, const char *values) {
    if (is(cb_yaml_get(r->yaml, section, key), values))
        get(r, section, key);
}

static cb_status set(reader *r, node *n, const char *name, const char *text) {
    return cb_config_set(r->arguments, n, name, text, r->err);
}

// "auto" leaves the choice to us.
static cb_status pass(reader *r, node *section, const char *keys, const char *name) {
    node *n = get_any(r, section, keys);
    return is(n, "auto") ? CB_OK : cb_config_take(r->arguments, n, name, r->err);
}

// For a count where zero or less means none.
static cb_status pass_if_positive(reader *r, node *section, const char *key, const char *name) {
    double value;
    node *n = get(r, section, key);
    if (read_number(n, &value) && value <= 0)
        return CB_OK;
    return pass(r, section, key, name);
}

static bool is_given(const reader *r, const char *flag) {
    return cb_arguments_typed(r->arguments, flag) != NULL;
}

// ---- The encoder

// Finds one of Google's folder names in a path. `name` has CB_PATH_SIZE bytes.
static bool hub_name_of(const char *path, char *name) {
    static const char *const folders[][2] = {
        {"wwm_uncased_L-24_H-1024_A-16", "bert-large-uncased-whole-word-masking"},
        {"wwm_cased_L-24_H-1024_A-16", "bert-large-cased-whole-word-masking"},
        {"multi_cased_L-12_H-768_A-12", "bert-base-multilingual-cased"},
        {"multilingual_L-12_H-768_A-12", "bert-base-multilingual-uncased"},
        {"chinese_L-12_H-768_A-12", "bert-base-chinese"},
        {"uncased_L-12_H-768_A-12", "bert-base-uncased"},
        {"uncased_L-24_H-1024_A-16", "bert-large-uncased"},
        {"cased_L-12_H-768_A-12", "bert-base-cased"},
        {"cased_L-24_H-1024_A-16", "bert-large-cased"}};
    for (; *path; path += strspn(path, "/")) {
        const cb_text part = {path, strcspn(path, "/")};
        path += part.size;
        for (size_t i = 0; i < CB_COUNT(folders); i++)
            if (cb_text_equal(part, cb_text_of(folders[i][0])))
                return snprintf(name, CB_PATH_SIZE, "google-bert/%s", folders[i][1]) > 0;
        if (cb_text_starts_with(part, cb_text_of("uncased_L-"))) // the small ones
            return snprintf(name, CB_PATH_SIZE, "google/bert_%.*s", (int)part.size, part.bytes) > 0;
    }
    return false;
}

static cb_status set_model(reader *r, node *n, const char *name) {
    if (r->model[0] && strcmp(r->model, name) != 0 && !is_given(r, "model"))
        return cb_yaml_refuse(
            r->yaml, n, r->err,
            "corebert reads all inputs with one model, but these name %.200s and %.200s. Name one.",
            r->model, name);
    snprintf(r->model, sizeof r->model, "%s", name);
    return set(r, n, "model", name);
}

// Version 0.2.1 names the files of a TensorFlow checkpoint.
static cb_status read_checkpoint(reader *r, node *encoder) {
    node *checkpoint = get_any(r, encoder, "checkpoint_path config_path");
    char folder[CB_PATH_SIZE], name[CB_PATH_SIZE];
    if (!cb_yaml_text(checkpoint) || is_given(r, "model"))
        return CB_OK;
    cb_path_parent(folder, cb_yaml_text(checkpoint));
    if (cb_has_file(folder, "model.safetensors"))
        return set_model(r, checkpoint, folder);
    if (!hub_name_of(cb_yaml_text(checkpoint), name))
        return cb_yaml_refuse(
            r->yaml, checkpoint, r->err,
            "%.200s is not in one of Google's standard folders, and corebert cannot read "
            "TensorFlow "
            "checkpoints. Give --model the same model as a hub name or a Hugging Face folder.",
            cb_yaml_text(checkpoint));
    cb_log(CB_NOTE,
           "%s: using %s from the hub for the TensorFlow checkpoint in %s; --model names another.",
           r->yaml->name, name, folder);
    return set_model(r, checkpoint, name);
}

static cb_status read_vocabulary(reader *r, node *vocabulary) {
    char name[CB_PATH_SIZE];
    if (!cb_yaml_text(vocabulary) || hub_name_of(cb_yaml_text(vocabulary), name))
        return CB_OK;
    if (!is_given(r, "model"))
        return set(r, vocabulary, "tokenizer", cb_yaml_text(vocabulary));
    cb_log(CB_NOTE, "%s: --model brings its own vocabulary; to use %s, give it to --tokenizer.",
           r->yaml->name, cb_yaml_text(vocabulary));
    return CB_OK;
}

static cb_status read_text_preprocessing(reader *r, node *section) {
    allow(r, section, "word_tokenizer", "bert");
    allow(r, section, "tokenizer", "bert hf_tokenizer");
    allow(r, section, "padding_symbol", "[PAD]");
    allow(r, section, "unknown_symbol", "[UNK]");
    return pass(r, section, LENGTH_KEYS, "max-length");
}

// The encoder's settings stand beside its name in 0.2.1, and under it since.
static cb_status read_encoder(reader *r, node *feature, node *defaults) {
    node *encoder = section_of(r, feature, "encoder");
    encoder = encoder ? encoder : section_of(r, defaults, "encoder");
    node *settings = encoder && encoder->type == YAML_MAPPING_NODE ? encoder : feature;
    node *type = settings == encoder ? get(r, encoder, "type") : encoder;
    node *model = get(r, settings, "pretrained_model_name_or_path");
    if (type && !is(type, "bert auto_transformer"))
        return cb_yaml_refuse(
            r->yaml, type, r->err,
            "corebert has no \"%.60s\" encoder. Write \"encoder: bert\", and name the model with "
            "pretrained_model_name_or_path or --model; sentence-transformers/all-MiniLM-L6-v2 is a "
            "fast one.",
            shown(type));
    if (!type)
        cb_log(CB_NOTE, "%s:%zu: no encoder is named, so it is BERT, not Ludwig's parallel_cnn.",
               r->yaml->name, feature->start_mark.line + 1);
    node *preprocessing = section_of(r, feature, "preprocessing");
    CB_TRY(read_text_preprocessing(r, preprocessing));
    double length;
    if (read_number(get_any(r, preprocessing, LENGTH_KEYS), &length))
        r->length += length, r->limited++;
    CB_TRY(cb_yaml_text(model) ? set_model(r, model, cb_yaml_text(model)) : CB_OK);
    CB_TRY(read_checkpoint(r, settings));
    CB_TRY(read_vocabulary(r, get_any(r, preprocessing, "word_vocab_file vocab_file")));
    CB_TRY(pass(r, settings, "hidden_dropout_prob dropout_rate", "dropout"));
    allow(r, settings, "reduce_output", "true cls_pooled");
    allow(r, settings, "use_pretrained", "true");
    allow(r, feature, "level", "word");
    r->frozen += says(get(r, settings, "trainable"), false);
    return CB_OK;
}

// ---- Features

static node *column_of(reader *r, node *feature) {
    return get_any(r, feature, "column name");
}

static cb_status read_inputs(reader *r, node *inputs, node *text_defaults) {
    char columns[CB_PATH_SIZE] = "";
    CB_TRY(read_text_preprocessing(r, section_of(r, text_defaults, "preprocessing")));
    for (size_t i = 0; i < cb_yaml_size(inputs); i++) {
        node *feature = mark(r, cb_yaml_item(r->yaml, inputs, i), OPENED),
             *type = get(r, feature, "type");
        node *column = column_of(r, feature);
        if (!is(type, "text sequence") || !cb_yaml_text(column))
            return cb_yaml_refuse(r->yaml, feature, r->err,
                                  "the input %.60s has the type %.60s, but corebert reads only "
                                  "named text columns. Remove it, or "
                                  "give it \"type: text\" to have its cells read as words.",
                                  shown(column), shown(type));
        cb_string_append(columns, sizeof columns, "%s%s", i > 0 ? "," : "", cb_yaml_text(column));
        CB_TRY(read_encoder(r, feature, text_defaults));
    }
    const size_t count = cb_yaml_size(inputs);
    if (count > 1 && r->limited > 0) {
        char length[32];
        cb_format_exactly(length, sizeof length,
                          CB_MIN(floor(r->length * (double)count / (double)r->limited), 512));
        CB_TRY(set(r, inputs, "max-length", length));
        cb_log(CB_NOTE, "%s: the inputs are read together, in %s tokens.", r->yaml->name, length);
    }
    if (r->frozen > 0 && r->frozen < count)
        return cb_yaml_refuse(r->yaml, inputs, r->err,
                              "the inputs share one encoder, so they cannot differ in trainable. "
                              "Give them the same.");
    if (r->frozen > 0 && !is_given(r, "freeze"))
        CB_TRY(set(r, inputs, "freeze-encoder", "true"));
    return set(r, inputs, "text", columns);
}

static cb_status read_output(reader *r, node *outputs) {
    if (cb_yaml_size(outputs) > 1)
        return cb_yaml_refuse(
            r->yaml, cb_yaml_item(r->yaml, outputs, 1), r->err,
            "corebert trains one output, and this has several outputs. Train a model for each; or, "
            "if they "
            "are all binary, give --label their columns, as in --label toxic,insult.");
    node *feature = mark(r, cb_yaml_item(r->yaml, outputs, 0), OPENED),
         *type = get(r, feature, "type");
    const char *task = is(type, "category binary")    ? "classify"
                       : is(type, "number numerical") ? "regress"
                       : is(type, "set")              ? "multilabel"
                                                      : NULL;
    if (!task)
        return cb_yaml_refuse(
            r->yaml, feature, r->err,
            "corebert has no output of the type %.60s. Use category, binary, number or set.",
            shown(type));
    CB_TRY(set(r, type, "task", task));
    CB_TRY(cb_config_take(r->arguments, column_of(r, feature), "label", r->err));
    allow(r, feature, "top_k", "3");
    allow(r, feature, "num_fc_layers", "0");
    node *loss = section_of(r, feature, "loss");
    allow(r, loss, "type",
          "softmax_cross_entropy sigmoid_cross_entropy binary_weighted_cross_entropy cross_entropy "
          "mean_squared_error");
    allow(r, loss, "class_weights", "1");
    allow(r, loss, "labels_smoothing", "0");
    allow(r, loss, "weight", "1 1.0");
    if (!is(type, "set"))
        return CB_OK;
    node *preprocessing = section_of(r, feature, "preprocessing");
    allow(r, preprocessing, "tokenizer", "space comma underscore");
    node *tokenizer = cb_yaml_get(r->yaml, preprocessing, "tokenizer");
    return set(r, type, "label-separator",
               is(tokenizer, "comma")        ? ","
               : is(tokenizer, "underscore") ? "_"
                                             : " ");
}

// ---- Training

static cb_status read_optimizer(reader *r, node *training) {
    node *optimizer = section_of(r, training, "optimizer");
    node *type = cb_yaml_text(optimizer) ? optimizer : get(r, optimizer, "type");
    const bool is_sgd = is(type, "sgd gd stochastic_gradient_descent gradient_descent momentum");
    if (type && !is_sgd && !is(type, "adam adamw lamb"))
        return cb_yaml_refuse(
            r->yaml, type, r->err,
            "corebert has no \"%.60s\" optimizer. Use adam, adamw, lamb, sgd or momentum.",
            shown(type));
    if (type)
        CB_TRY(set(r, type, "optimizer", is_sgd ? "sgd" : is(type, "lamb") ? "lamb" : "adamw"));
    if (is_sgd && !r->may_be_sgd)
        get_any(r, optimizer, "momentum nesterov use_nesterov");
    if (is_sgd && r->may_be_sgd) {
        CB_TRY(is(type, "momentum") ? set(r, type, "momentum", "0.9") : CB_OK);
        CB_TRY(pass(r, optimizer, "momentum", "momentum"));
        CB_TRY(pass(r, optimizer, "nesterov use_nesterov", "nesterov"));
    }
    node *betas = get(r, optimizer, "betas");
    CB_TRY(cb_config_take(r->arguments, cb_yaml_item(r->yaml, betas, 0), "beta1", r->err));
    CB_TRY(cb_config_take(r->arguments, cb_yaml_item(r->yaml, betas, 1), "beta2", r->err));
    CB_TRY(pass(r, optimizer, "beta1", "beta1"));
    CB_TRY(pass(r, optimizer, "beta2", "beta2"));
    CB_TRY(pass(r, optimizer, "epsilon eps", "epsilon"));
    node *own_lr = get_any(r, optimizer, "lr learning_rate");
    if (own_lr && cb_yaml_get(r->yaml, training, "learning_rate"))
        cb_log(CB_NOTE, "%s:%zu: learning_rate wins over the optimizer's own rate.", r->yaml->name,
               own_lr->start_mark.line + 1);
    else
        CB_TRY(cb_config_take(r->arguments, own_lr, "lr", r->err));
    return pass(r, optimizer, "weight_decay", "weight-decay");
}

static cb_status read_schedule(reader *r, node *training) {
    node *scheduler = section_of(r, training, "learning_rate_scheduler");
    allow(r, scheduler, "decay", "linear cosine");
    node *decay = cb_yaml_get(r->yaml, scheduler, "decay");
    if (is(decay, "linear cosine"))
        CB_TRY(set(r, decay, "lr-schedule", cb_yaml_text(decay)));
    allow(r, training, "decay", "false");
    decay = cb_yaml_get(r->yaml, training, "decay");
    if (is(decay, "false"))
        CB_TRY(set(r, decay, "lr-schedule", "constant"));
    CB_TRY(pass(r, scheduler, "warmup_fraction", "warmup-ratio"));

    node *warmup = cb_yaml_get(r->yaml, training, "learning_rate_warmup_epochs");
    double warm, epochs;
    if (!read_number(warmup, &warm) ||
        !read_number(cb_yaml_get(r->yaml, training, "epochs"), &epochs) || epochs <= 0)
        return CB_OK;
    char share[32];
    cb_format_exactly(share, sizeof share, CB_MIN(warm / epochs, 1));
    return set(r, mark(r, warmup, READ), "warmup-ratio", share);
}

static cb_status read_training(reader *r, node *training) {
    static const char *const same[][2] = {{"epochs", "epochs"},
                                          {"train_steps", "max-steps"},
                                          {"batch_size", "batch-size"},
                                          {"gradient_accumulation_steps", "accumulate"},
                                          {"learning_rate", "lr"}};
    for (size_t i = 0; i < CB_COUNT(same); i++)
        CB_TRY(pass(r, training, same[i][0], same[i][1]));
    node *whole_batch = get(r, training, "effective_batch_size");
    if (whole_batch && !is(whole_batch, "auto")) {
        CB_TRY(cb_config_take(r->arguments, whole_batch, "batch-size", r->err));
        CB_TRY(set(r, whole_batch, "accumulate", "1"));
    }
    CB_TRY(pass_if_positive(r, training, "early_stop", "early-stop"));
    CB_TRY(pass_if_positive(r, training, "steps_per_checkpoint", "eval-interval"));
    CB_TRY(read_optimizer(r, training));
    CB_TRY(read_schedule(r, training));
    node *clipping = section_of(r, training, "gradient_clipping");
    CB_TRY(cb_yaml_text(clipping) ? set(r, clipping, "clip", cb_yaml_text(clipping))
                                  : pass(r, clipping, "clipglobalnorm", "clip"));
    static const char *const keys[] = {"validation_measure", "validation_metric"};
    for (size_t i = 0; i < CB_COUNT(keys); i++) {
        node *metric = cb_yaml_get(r->yaml, training, keys[i]);
        if (is(metric, "loss accuracy hits_at_k mean_squared_error"))
            CB_TRY(set(r, mark(r, metric, READ), "metric",
                       is(metric, "mean_squared_error") ? "loss" : cb_yaml_text(metric)));
    }
    get(r, training, "validation_field"); // there is only one
    allow(r, training, "regularization_lambda", "0 0.0");
    allow(r, training, "reduce_learning_rate_on_plateau", "0");
    allow(r, training, "evaluate_training_set", "false");
    return CB_OK;
}

static cb_status read_split(reader *r, node *preprocessing) {
    node *split = section_of(r, preprocessing, "split"),
         *type = cb_yaml_get(r->yaml, split, "type");
    allow(r, split, "type", "random stratify fixed");
    if (is(type, "fixed"))
        CB_TRY(
            set(r, type, "split-column",
                cb_yaml_text(get(r, split, "column")) ? shown(get(r, split, "column")) : "split"));
    else if (is(type, "random stratify"))
        CB_TRY(set(r, type, "force-split", "true"));
    CB_TRY(pass(r, split, "probabilities", "split"));
    CB_TRY(pass(r, preprocessing, "split_probabilities", "split"));
    CB_TRY(pass(r, preprocessing, "force_split", "force-split"));
    return read_text_preprocessing(r, section_of(r, preprocessing, "text"));
}

// ---- The rest

static const char *advice_on(const char *key) {
    static const char *const advice[][2] = {
        {"eval_batch_size bucketing_field padding",
         "Rows are packed without padding, so there is no need."},
        {"class_weights", "Use --class-weights balanced."},
        {"regularization_lambda regularize regularization_type", "Use --weight-decay."},
        {"decay decay_rate decay_steps staircase reduce_learning_rate_on_plateau reduce_on_plateau",
         "Use --lr-schedule linear, cosine or constant."},
        {"learning_rate_warmup_epochs warmup_evaluations", "Use --warmup-ratio or --warmup-steps."},
        {"num_fc_layers fc_size fc_layers output_size decoder combiner reduce_output",
         "The head is BERT's own: its pooler and one linear layer."},
        {"do_lower_case lowercase word_tokenizer tokenizer level",
         "The model's own tokenizer decides that; --tokenizer names another."},
        {"use_pretrained", "For random weights, use --model scratch:base."},
        {"use_mixed_precision", "Use --precision."},
        {"top_k", "hits_at_k is top-3 accuracy; predict takes --top-k."},
        {"stratify column",
         "The split is stratified by the label, or given by a column named split."},
        {"validation_measure validation_metric", "Use --metric."},
        {"checkpoints_per_epoch", "Use --eval-interval."},
        {"evaluate_training_set",
         "The train row comes from the running figures; eval --part train scores it again."},
        {"missing_value_strategy fill_value",
         "Rows with no label are skipped, and empty texts are kept."},
        {"clipnorm clipvalue", "Use --clip, which limits the global norm."},
    };
    for (size_t i = 0; i < CB_COUNT(advice); i++)
        if (cb_edit_distance(cb_text_of(key), advice[i][0]) == 0)
            return advice[i][1];
    return "corebert train --help lists what can be set.";
}

static void warn_of_unread_keys(reader *r) {
    node *nodes = r->yaml->document.nodes.start;
    for (node *section = nodes; section < r->yaml->document.nodes.top; section++) {
        node *key;
        for (size_t i = 0;
             r->states[section - nodes] == OPENED && (key = cb_yaml_key(r->yaml, section, i));
             i++) {
            node *value = cb_yaml_item(r->yaml, section, i);
            if (r->states[value - nodes] == UNREAD && !cb_yaml_is_null(value))
                cb_log(
                    CB_WARNING,
                    "%s:%zu: corebert does not implement %.60s%s%.60s, and goes on without it. %s",
                    r->yaml->name, key->start_mark.line + 1, shown(key),
                    cb_yaml_text(value) ? ": " : "", cb_yaml_text(value) ? shown(value) : "",
                    advice_on(shown(key)));
        }
    }
}

static cb_status read_definition(reader *r) {
    node *root = mark(r, r->yaml->root, OPENED);
    node *inputs = get(r, root, "input_features"), *outputs = get(r, root, "output_features");
    if (cb_yaml_size(inputs) == 0 || cb_yaml_size(outputs) == 0 ||
        inputs->type != YAML_SEQUENCE_NODE || outputs->type != YAML_SEQUENCE_NODE)
        return cb_yaml_refuse(r->yaml, root, r->err,
                              "a Ludwig definition needs a list of input_features and one of "
                              "output_features. Add them.");
    node *kind = get(r, root, "model_type");
    if (kind && !is(kind, "ecd"))
        return cb_yaml_refuse(
            r->yaml, kind, r->err,
            "corebert has no \"%.60s\" model. Remove model_type, and use a BERT encoder.",
            shown(kind));
    get(r, root, "ludwig_version");
    CB_TRY(read_split(r, section_of(r, root, "preprocessing")));
    CB_TRY(read_inputs(r, inputs, section_of(r, section_of(r, root, "defaults"), "text")));
    CB_TRY(read_output(r, outputs));
    CB_TRY(read_training(r, section_of(r, root, "trainer training")));
    warn_of_unread_keys(r);
    return CB_OK;
}

bool cb_is_ludwig_definition(cb_arguments *a) {
    return a->config && cb_flags_get(a->flags, "label") &&
           (cb_yaml_get(&a->yaml, a->yaml.root, "input_features") ||
            cb_yaml_get(&a->yaml, a->yaml.root, "output_features"));
}

cb_status cb_ludwig_translate(cb_arguments *arguments, cb_error *err) {
    const yaml_document_t *document = &arguments->yaml.document;
    const char *optimizer = cb_arguments_typed(arguments, "optimizer");
    reader r = {arguments, &arguments->yaml, .err = err,
                .may_be_sgd = !optimizer || strcasecmp(optimizer, "sgd") == 0};
    CB_TRY(CB_NEW(r.states, (size_t)(document->nodes.top - document->nodes.start), err));
    const cb_status status = read_definition(&r);
    free(r.states);
    return status;
}
