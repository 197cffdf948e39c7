#include "core/tasks/task.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"

// Our own settings stand under this key, which Transformers keeps and ignores.
static const char KEY[] = "corebert";
enum { FORMAT_VERSION = 2 };

const char *const CB_TASK_NAMES[] = {"auto", "classify", "regress", "multilabel",
                                     "tag",  "qa",       NULL};

// As Transformers names them.
static const char *const PROBLEM_TYPES[CB_TASK_QA + 1] = {
    [CB_TASK_CLASSIFY] = "single_label_classification",
    [CB_TASK_REGRESS] = "regression",
    [CB_TASK_MULTILABEL] = "multi_label_classification"};

static const char *const WORD_PLACES[CB_WORD_PLACES] = {"leading", "inner", "between_digits",
                                                        "trailing"};

static const char *class_ending(cb_task_kind task) {
    return task == CB_TASK_TAG  ? "ForTokenClassification"
           : task == CB_TASK_QA ? "ForQuestionAnswering"
                                : "ForSequenceClassification";
}

static bool is_string(const json_t *value, const char *string) {
    return json_is_string(value) && strcmp(json_string_value(value), string) == 0;
}

static bool has_head(const cb_config *config, cb_task_kind task) {
    return cb_config_has_head(config, class_ending(task));
}

bool cb_config_has_task(const cb_config *config) {
    return has_head(config, CB_TASK_CLASSIFY) || has_head(config, CB_TASK_TAG) ||
           has_head(config, CB_TASK_QA);
}

static void spell_stand_in(char name[static 32], int id) {
    snprintf(name, 32, "LABEL_%d", id);
}

bool cb_task_is_nameless(const cb_task *task) {
    for (int id = 0; id < task->labels.count; id++) {
        char stand_in[32];
        spell_stand_in(stand_in, id);
        if (strcmp(task->labels.names[id], stand_in) != 0)
            return false;
    }
    return true;
}

// Transformers leaves id2label out when it is the default, two stand-ins.
static cb_status read_labels(cb_labels *labels, bool are_tags, const json_t *config,
                             const char *path, cb_error *err) {
    const json_t *names = json_object_get(config, "id2label");
    const json_t *stated = json_object_get(config, "num_labels");
    const json_int_t count = json_is_object(names)     ? (json_int_t)json_object_size(names)
                             : json_is_integer(stated) ? json_integer_value(stated)
                                                       : 2;
    const json_t *type = json_object_get(config, "problem_type");
    const bool says_regression = is_string(type, PROBLEM_TYPES[CB_TASK_REGRESS]);
    const bool says_multilabel = is_string(type, PROBLEM_TYPES[CB_TASK_MULTILABEL]);
    if (count < 1 || count > CB_MAX_CLASSES || (says_regression && count > 1) ||
        ((says_multilabel || are_tags) && count == 1))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the model has %lld outputs, but corebert takes one value or 2 to %d "
                       "classes. Choose another model.",
                       path, (long long)count, CB_MAX_CLASSES);
    labels->task = are_tags          ? CB_TASK_TAG
                   : count == 1      ? CB_TASK_REGRESS
                   : says_multilabel ? CB_TASK_MULTILABEL
                                     : CB_TASK_CLASSIFY;
    labels->separator = says_multilabel ? ',' : 0;
    for (int id = 0; count > 1 && id < count; id++) {
        char key[32], stand_in[32];
        snprintf(key, sizeof key, "%d", id);
        spell_stand_in(stand_in, id);
        const char *name = json_is_object(names) ? cb_string_at(names, key) : stand_in;
        if (!name || cb_labels_find_exactly(labels, cb_text_of(name)) >= 0)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: \"id2label\" gives class %d no name of its own. Correct it.", path,
                           id);
        CB_TRY(cb_labels_add(labels, cb_text_of(name), err));
    }
    return CB_OK;
}

// Version 1 merged labels more freely, and its taggers have no punctuation that words keep.
static void read_label_rules(cb_labels *labels, const json_t *settings, json_int_t version) {
    const json_t *kept = json_object_get(settings, "word_punctuation");
    labels->is_loose = version < 2;
    labels->only_ids =
        labels->takes_ids && json_is_true(json_object_get(settings, "label_ids_only"));
    labels->has_word_rules = labels->task == CB_TASK_TAG;
    for (int place = 0; place < CB_WORD_PLACES; place++) {
        const char *marks = cb_string_at(kept, WORD_PLACES[place]);
        snprintf(labels->word_rules.kept[place], sizeof *labels->word_rules.kept, "%s",
                 marks ? marks : "");
    }
}

static json_t *describe_label_rules(const cb_labels *labels) {
    json_t *kept = labels->has_word_rules ? json_object() : NULL;
    for (int place = 0; kept && place < CB_WORD_PLACES; place++)
        json_object_set_new(kept, WORD_PLACES[place], json_string(labels->word_rules.kept[place]));
    return json_pack("{s:o*, s:o*}", "label_ids_only", labels->only_ids ? json_true() : NULL,
                     "word_punctuation", kept);
}

static cb_status read_settings(cb_task *task, json_t *settings, const cb_config *config,
                               const char *path, cb_error *err) {
    const json_int_t version = cb_integer_at(settings, "format_version");
    if (version > FORMAT_VERSION)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: written by a newer corebert (format %lld; this one reads up to %d). "
                       "Upgrade corebert.",
                       path, (long long)version, FORMAT_VERSION);
    int is_pair, takes_ids = false, allows_no_answer = false;
    const char *glue = NULL, *separator = NULL;
    json_error_t problem;
    if (json_unpack_ex(settings, &problem, 0, "{s:i, s:b, s:i, s:s, s:s, s?s, s?s, s?b, s?i, s?b}",
                       "max_length", &task->max_length, "pair", &is_pair, "positive_class",
                       &task->positive, "text_columns", &task->text, "label_column", &task->label,
                       "glue_task", &glue, "label_separator", &separator, "label_ids", &takes_ids,
                       "doc_stride", &task->stride, "no_answer", &allows_no_answer) != 0) {
        CB_TRY(cb_json_memory(err));
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: \"%s\" is damaged: %s. Correct or remove that entry.", path, KEY,
                       problem.text);
    }
    if (task->max_length < 1 || task->max_length > cb_config_longest(config) || task->stride < 0 ||
        task->positive < 0 || task->positive >= CB_MAX(task->labels.count, 1))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: \"%s\" has a max_length, a doc_stride or a positive_class that the "
                       "model cannot have. Correct or remove that entry.",
                       path, KEY);
    task->is_pair |= is_pair;
    task->allows_no_answer = allows_no_answer;
    task->labels.takes_ids = takes_ids;
    read_label_rules(&task->labels, settings, version);
    if (separator)
        task->labels.separator = separator[0];
    return glue ? cb_glue_find(glue, &task->glue, err) : CB_OK;
}

cb_status cb_task_read(cb_task *task, const cb_config *config, const char *path, cb_error *err) {
    if (has_head(config, CB_TASK_QA))
        task->labels.task = CB_TASK_QA, task->is_pair = true;
    else
        CB_TRY(read_labels(&task->labels, has_head(config, CB_TASK_TAG), config->json, path, err));
    task->positive = task->labels.count == 2;
    const int longest = cb_config_longest(config);
    cb_task_set_length(task, task->is_pair ? CB_MIN(CB_DEFAULT_QA_LENGTH, longest) : longest, 0);
    json_t *settings = json_object_get(config->json, KEY);
    return settings ? read_settings(task, settings, config, path, err) : CB_OK;
}

void cb_task_set_length(cb_task *task, int max_length, int stride) {
    task->max_length = max_length;
    task->stride = task->labels.task != CB_TASK_QA ? 0 : stride > 0 ? stride : max_length / 3;
}

void cb_task_free(cb_task *task) {
    cb_labels_free(&task->labels);
    free(task->class_weights);
    free(task->log_odds);
    *task = (cb_task){0};
}

static json_t *describe(const cb_task *task, const cb_config *config) {
    static const char *const ends[] = {"start", "end"};
    const bool answers = task->labels.task == CB_TASK_QA;
    const char separator[] = {task->labels.separator, '\0'};
    json_t *by_id = json_object(), *by_name = json_object();
    for (int id = 0; id < cb_task_head(task).outputs; id++) {
        const char *name = answers                  ? ends[id]
                           : task->labels.count > 0 ? task->labels.names[id]
                                                    : "value";
        char key[32];
        snprintf(key, sizeof key, "%d", id);
        json_object_set_new(by_id, key, json_string(name));
        json_object_set_new(by_name, name, json_integer(id));
    }
    json_t *settings = json_pack(
        "{s:i, s:i, s:b, s:i, s:s, s:s, s:s*, s:s*, s:o*, s:o*, s:o*}", "format_version",
        FORMAT_VERSION, "max_length", task->max_length, "pair", task->is_pair, "positive_class",
        task->positive, "text_columns", task->text, "label_column", task->label, "glue_task",
        task->glue ? task->glue->name : NULL, "label_separator", separator[0] ? separator : NULL,
        "label_ids", task->labels.takes_ids ? json_true() : NULL, "doc_stride",
        answers ? json_integer(task->stride) : NULL, "no_answer",
        answers ? json_boolean(task->allows_no_answer) : NULL);
    cb_json_merge(settings, describe_label_rules(&task->labels));
    return json_pack("{s:o, s:s?, s:o, s:o, s:o}", "architectures",
                     cb_config_architectures(config, class_ending(task->labels.task)),
                     "problem_type", PROBLEM_TYPES[task->labels.task], "id2label", by_id,
                     "label2id", by_name, KEY, settings);
}

cb_status cb_task_write(const cb_task *task, const cb_config *config, const char *path,
                        cb_error *err) {
    return cb_config_write(config, describe(task, config), path, err);
}

cb_status cb_task_set_positive(cb_task *task, const char *name, cb_error *err) {
    const cb_labels *labels = &task->labels;
    if (labels->count != 2 || labels->task != CB_TASK_CLASSIFY)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--positive-label needs a task with two classes. Leave it out.");
    task->positive = cb_labels_find(labels, cb_text_of(name));
    if (task->positive < 0)
        return CB_FAIL(err, CB_BAD_INPUT, "--positive-label %s: no such class. Give %s or %s.",
                       name, labels->names[0], labels->names[1]);
    return CB_OK;
}

const char *cb_task_name(const cb_task *task) {
    return CB_TASK_NAMES[task->labels.task];
}

cb_head_spec cb_task_head(const cb_task *task) {
    if (task->labels.task == CB_TASK_REGRESS)
        return (cb_head_spec){&CB_SEQUENCE_HEAD, 1, .loss = CB_SQUARED_ERROR,
                              .new_bias = task->targets.scale > 0 ? &task->targets.mean : NULL,
                              .scale = task->targets.scale};
    if (task->labels.task == CB_TASK_QA)
        return (cb_head_spec){&CB_SPAN_HEAD, 2, .loss = CB_SPAN_CROSS_ENTROPY};
    const cb_loss loss =
        task->labels.task == CB_TASK_MULTILABEL ? CB_BINARY_CROSS_ENTROPY : CB_CROSS_ENTROPY;
    return (cb_head_spec){task->labels.task == CB_TASK_TAG ? &CB_TAG_HEAD : &CB_SEQUENCE_HEAD,
                          task->labels.count, loss, task->class_weights,
                          .new_bias = task->log_odds};
}

// Most labels of a set are absent from most rows. A head that starts at even odds teaches the
// encoder to say only that, and takes hundreds of steps to recover.
cb_status cb_task_weigh(cb_task *task, const cb_dataset *train, bool balances, cb_error *err) {
    const int classes = task->labels.count;
    const bool is_set = task->labels.task == CB_TASK_MULTILABEL;
    if (balances && classes == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--class-weights needs a task with classes. Leave it out.");
    if (!balances && !is_set)
        return CB_OK;
    size_t *rows;
    CB_TRY(balances ? CB_NEW(task->class_weights, classes, err)
                    : CB_NEW(task->log_odds, classes, err));
    CB_TRY(CB_NEW(rows, classes, err));
    cb_dataset_count_classes(train, rows);
    double all = is_set ? (double)train->count : 0;
    for (int id = 0; id < classes && !is_set; id++)
        all += (double)rows[id];
    for (int id = 0; id < classes; id++) {
        const double own = (double)CB_MAX(rows[id], 1);
        const double odds_against = CB_MAX(all - own, 1) / own;
        if (balances)
            task->class_weights[id] = (float)(is_set ? odds_against : all / (classes * own));
        else
            task->log_odds[id] = (float)-log(odds_against);
    }
    free(rows);
    return CB_OK;
}

static cb_metric main_metric(const cb_task *task, cb_scoring scoring) {
    for (cb_metric m = 0; task->glue && m < CB_METRIC_COUNT; m++)
        if (cb_metric_applies(m, scoring) && strcmp(task->glue->metric, CB_METRIC_NAMES[m]) == 0)
            return m;
    return task->labels.task == CB_TASK_CLASSIFY  ? CB_METRIC_ACCURACY
           : task->labels.task == CB_TASK_REGRESS ? CB_METRIC_RMSE
                                                  : CB_METRIC_F1;
}

cb_scoring cb_task_scoring(const cb_task *task) {
    cb_scoring scoring = {task->labels.count,
                          task->positive,
                          .is_multilabel = task->labels.task == CB_TASK_MULTILABEL,
                          .tags = task->labels.task == CB_TASK_TAG ? task->labels.names : NULL,
                          .has_answers = task->labels.task == CB_TASK_QA,
                          .allows_no_answer = task->allows_no_answer};
    scoring.metric = main_metric(task, scoring);
    return scoring;
}

void cb_task_notice_unanswered(cb_task *task, const cb_records *records) {
    for (size_t i = 0; i < records->count && task->labels.task == CB_TASK_QA; i++)
        task->allows_no_answer |= records->items[i].label.size == 0;
}

// Words that come one by one all follow a space, for a tokenizer that tells the difference.
cb_status cb_task_encode(const cb_task *task, cb_tokenizer *tokenizer, const cb_records *records,
                         cb_labelling labelling, cb_dataset *dataset, cb_error *err) {
    if (records->task == CB_TASK_TAG && tokenizer->add_prefix_space)
        tokenizer->add_prefix_space(tokenizer);
    return cb_dataset_encode(
        dataset, records,
        (cb_featurizer){tokenizer, &task->labels, labelling, task->max_length, task->stride}, err);
}

cb_layout cb_task_layout(const cb_task *task, cb_layout given) {
    given.glue = given.glue ? given.glue : task->glue;
    given.task = task->labels.task;
    given.remembered_text = task->text;
    given.remembered_label = task->label;
    return given;
}
