// Token classification: a tag for each word, scored and predicted as entities.
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/annotated/tags.h"
#include "core/io/json.h"
#include "core/tasks/classes.h"

// Words that come one by one all follow a space, for a tokenizer that tells the difference.
static cb_status prepare(const cb_task *task, cb_tokenizer *tokenizer, const cb_records *records,
                         cb_error *err) {
    (void)task, (void)err;
    if (records->label_type == CB_LABEL_TAGS && tokenizer->add_prefix_space)
        tokenizer->add_prefix_space(tokenizer);
    return CB_OK;
}

// Each of its tokens stands for the whole word.
static cb_status tokenize_word(cb_example_builder *b, size_t row, cb_range range, int32_t word,
                               bool needs_token, cb_error *err) {
    cb_tokens *tokens = &b->tokens;
    const size_t first = tokens->count;
    CB_TRY(cb_builder_tokenize(b, row, cb_text_part(b->records->items[row].first, range), err));
    if (tokens->count == first && needs_token)
        CB_TRY(cb_tokens_add(tokens, (cb_token){.id = b->how->tokenizer->unknown_id}, err));
    for (size_t i = first; i < tokens->count; i++)
        tokens->items[i] = (cb_token){tokens->items[i].id, word, range.begin, range.end};
    return CB_OK;
}

// A word of which the tokenizer leaves nothing still has a tag, so it is read as unknown.
static cb_status tokenize_words(cb_example_builder *b, size_t row, cb_error *err) {
    const cb_record *record = &b->records->items[row];
    const bool needs_token = record->first.size > 0 || b->how->labelling == CB_LABELLED;
    for (size_t word = 0; word < record->words.count; word++)
        CB_TRY(tokenize_word(b, row, record->words.items[word], (int32_t)word, needs_token, err));
    return CB_OK;
}

static cb_status tokenize_as_trained(cb_example_builder *b, size_t row, cb_error *err) {
    cb_words words = {&b->how->labels->word_rules, .text = b->records->items[row].first};
    cb_range range;
    for (int32_t word = 0; cb_words_next(&words, &range); word++)
        CB_TRY(tokenize_word(b, row, range, word, false, err));
    return CB_OK;
}

static size_t end_of_word(const cb_tokens *tokens, size_t first) {
    size_t end = first + 1;
    while (end < tokens->count && tokens->items[end].word == tokens->items[first].word)
        end++;
    return end;
}

static cb_status tokenize_prose(cb_example_builder *b, size_t row, cb_error *err) {
    CB_TRY(cb_builder_tokenize(b, row, b->records->items[row].first, err));
    for (size_t first = 0, end; first < b->tokens.count; first = end) {
        end = end_of_word(&b->tokens, first);
        b->tokens.items[first].end =
            CB_MAX(b->tokens.items[end - 1].end, b->tokens.items[first].end);
    }
    return CB_OK;
}

// A long text goes on in the next window, from the first word that did not fit.
static cb_status featurize(cb_example_builder *b, size_t row, cb_error *err) {
    const cb_tokens *tokens = &b->tokens;
    const size_t budget = cb_builder_text_budget(b);
    const cb_record *record = &b->records->items[row];
    cb_class_names tags = cb_labels_of(b->how->labels, record);
    CB_TRY(record->words.items              ? tokenize_words(b, row, err)
           : b->how->labels->has_word_rules ? tokenize_as_trained(b, row, err)
                                            : tokenize_prose(b, row, err));
    bool is_cut = false;
    size_t first = 0;
    do {
        size_t end = tokens->count > 0 ? end_of_word(tokens, first) : 0;
        while (end < tokens->count && end_of_word(tokens, end) - first <= budget)
            end = end_of_word(tokens, end);
        is_cut |= end - first > budget;
        CB_TRY(cb_builder_add(b, row, (cb_segment){first, CB_MIN(end - first, budget)},
                              (cb_segment){0}, err));
        for (size_t word = first; word < end; word = end_of_word(tokens, word)) {
            cb_text name;
            int id = 0;
            const cb_range range = {tokens->items[word].begin, tokens->items[word].end};
            if (!record->words.items && cb_cell_is_blank(cb_text_part(record->first, range)))
                continue; // byte-level tokenizers make words of spaces
            if (b->how->labelling == CB_LABELLED && cb_class_names_next(&tags, &name))
                CB_TRY(cb_labels_id(b->how->labels, b->records, row, name, &id, err));
            CB_TRY(cb_builder_add_mark(b, (cb_mark){(int32_t)(1 + word - first), id}, err));
        }
        first = end;
    } while (first < tokens->count);
    b->truncated += is_cut;
    return CB_OK;
}

static void log_labels(const cb_task *task, const char *names) {
    cb_log_fact("labels", "%d tags, one to a word: %s", task->labels.count, names);
}

// ---- Metrics

// An entity that the last word may not have ended.
typedef struct {
    cb_tag tag; // of that word
    int type;
    size_t first_word;
} open_entity;

typedef struct {
    open_entity labelled, predicted;
    int types[]; // [classes]: the first tag of the same type, under which an entity is counted
} entity_state;

static cb_tag tag_of(const cb_accumulator *a, int id) {
    return cb_tag_of(cb_text_of(a->scoring.names[id]));
}

static cb_status start(cb_accumulator *a, size_t rows, cb_error *err) {
    (void)rows;
    entity_state *s = a->state =
        cb_allocate(1, sizeof *s + a->scoring.classes * sizeof *s->types, err);
    if (!s)
        return CB_FAILED;
    for (int id = 0; id < a->scoring.classes; id++)
        while (!cb_text_equal(tag_of(a, s->types[id]).type, tag_of(a, id).type))
            s->types[id]++;
    s->labelled.tag = s->predicted.tag = CB_OUTSIDE;
    return CB_OK;
}

// Moves on to a word with tag `id`, or with -1 past the row's end. Returns whether an entity ended.
static bool advance(const cb_accumulator *a, open_entity *entity, int id) {
    const entity_state *s = a->state;
    const cb_tag tag = id < 0 ? CB_OUTSIDE : tag_of(a, id);
    const bool continues = cb_tag_continues(entity->tag, tag);
    const bool ends = !continues && entity->tag.prefix != 'O';
    if (!continues)
        entity->type = id < 0 ? 0 : s->types[id], entity->first_word = a->terms;
    entity->tag = tag;
    return ends;
}

// An entity is right if it ends where a labelled one does, and began with it.
static void count_entities(cb_accumulator *a, int label, int predicted) {
    entity_state *s = a->state;
    const open_entity want = s->labelled, got = s->predicted;
    const bool want_ends = advance(a, &s->labelled, label);
    const bool got_ends = advance(a, &s->predicted, predicted);
    a->counts[want.type].labelled += want_ends;
    a->counts[got.type].predicted += got_ends;
    a->counts[want.type].both +=
        want_ends && got_ends && want.type == got.type && want.first_word == got.first_word;
}

// The row's result is that of its worst word.
static void accumulate(cb_accumulator *a, const float *logits, const cb_example *example,
                       cb_row_result *worst) {
    const int classes = a->scoring.classes;
    for (int i = 0; i < example->mark_count; i++, logits += classes, a->terms++) {
        const int label = example->marks[i].id, predicted = cb_argmax(logits, classes);
        const double log_sum = cb_log_sum_exp(logits, classes);
        const float confidence = (float)exp(logits[predicted] - log_sum);
        a->sums[CB_METRIC_LOSS] += log_sum - logits[label];
        a->sums[CB_METRIC_ACCURACY] += predicted == label;
        if (predicted != label && confidence > worst->confidence)
            *worst = (cb_row_result){(float)label, (float)predicted, .confidence = confidence};
        count_entities(a, label, predicted);
    }
    if (example->window->is_last)
        count_entities(a, -1, -1);
}

static void score(const cb_accumulator *a, cb_metrics *metrics) {
    const cb_class_counts all = cb_classes_score(a, false, metrics);
    metrics->values[CB_METRIC_PRECISION] = all.both / fmax(all.predicted, 1);
    metrics->values[CB_METRIC_RECALL] = all.both / fmax(all.labelled, 1);
}

static cb_finding *diagnose(const cb_metrics *m, const char *split, cb_findings *findings) {
    if (m->values[CB_METRIC_F1] > 0)
        return NULL;
    return cb_findings_add(findings, CB_NO_LEARNING, "The model gives no %s row a right entity.",
                           split);
}

static cb_text class_name(const cb_accumulator *a, int id) {
    const entity_state *s = a->state;
    const cb_tag tag = tag_of(a, id);
    return s->types[id] == id && tag.prefix != 'O' ? tag.type : (cb_text){0};
}

// ---- Prediction

typedef struct {
    int words; // of the row so far
    cb_text_offset offset;
    struct {
        cb_tag tag;
        cb_range range;
        double probabilities; // the sum of its words'
        int words;
    } entity;
} decoder;

static json_t *describe_entity(decoder *d, const cb_record *record, double probability) {
    json_t *entity = cb_json_merge(
        json_pack("{s:o}", "type", cb_json_text(d->entity.tag.type)),
        cb_span_json("text", record->first, d->entity.range, probability, &d->offset));
    if (!record->words.items)
        return entity;
    return cb_json_merge(entity, json_pack("{s:i, s:i}", "word_start", d->words - d->entity.words,
                                           "word_end", d->words));
}

static void end_entity(cb_prediction *p, const cb_record *record) {
    decoder *d = p->state;
    const double probability = d->entity.probabilities / CB_MAX(d->entity.words, 1);
    if (d->entity.words > 0 && d->entity.tag.prefix != 'O' && probability >= p->style->threshold)
        json_array_append_new(p->spans, describe_entity(d, record, probability));
    d->entity.words = 0, d->entity.probabilities = 0;
}

static void decode(cb_prediction *p, const cb_example *example) {
    decoder *d = p->state;
    const cb_labels *tags = &p->task->labels;
    const cb_window *w = example->window;
    const float *logits = p->logits;
    if (!p->spans)
        p->spans = json_array();
    for (int i = 0; i < example->mark_count; i++, logits += tags->count) {
        const int id = cb_argmax(logits, tags->count);
        const cb_tag tag = cb_tag_of(cb_text_of(tags->names[id]));
        const cb_range word = w->ranges[example->marks[i].position];
        if (d->entity.words == 0 || !cb_tag_continues(d->entity.tag, tag)) {
            end_entity(p, w->record);
            d->entity.range = word;
        }
        cb_softmax(logits, tags->count, p->probabilities);
        d->entity.tag = tag, d->entity.range.end = CB_MAX(d->entity.range.end, word.end);
        d->entity.probabilities += p->probabilities[id], d->entity.words++, d->words++;
    }
    if (w->is_last)
        end_entity(p, w->record);
}

static json_t *json(const cb_prediction *p) {
    return json_pack("{s:O}", "entities", p->spans);
}

static json_t *fields(const cb_prediction *p) {
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(p->spans); i++) {
        const json_t *e = json_array_get(p->spans, i);
        const char *type = cb_string_at(e, "type"), *text = cb_string_at(e, "text");
        json_array_append_new(list, json_sprintf("%s %lld-%lld %s", type ? type : "",
                                                 cb_integer_at(e, "start"), cb_integer_at(e, "end"),
                                                 text ? text : ""));
    }
    return list;
}

static json_t *cells(const cb_prediction *p) {
    return json_pack("{s:O?}", "prediction", p->spans);
}

const cb_task_type CB_TAG = {
    .name = "tag",
    .label_type = CB_LABEL_TAGS,

    .architecture = "ForTokenClassification",

    .has_windows = true,
    .texts = 1,
    .has_confidence = true,
    .prepare = prepare,
    .featurize = featurize,
    .log_labels = log_labels,

    .head = &CB_TAG_HEAD,
    .loss = CB_CROSS_ENTROPY,
    .fit = cb_classes_fit,
    .baseline_loss = cb_classes_entropy,

    .metrics = CB_METRIC_BIT(ACCURACY) | CB_METRIC_BIT(F1) | CB_METRIC_BIT(MACRO_F1) |
               CB_METRIC_BIT(PRECISION) | CB_METRIC_BIT(RECALL),
    .main_metric = CB_METRIC_F1,
    .start = start,
    .accumulate = accumulate,
    .score = score,
    .diagnose = diagnose,

    .unit = "entities",
    .class_name = class_name,
    .describe_mistake = cb_classes_describe_mistake,

    .decoder_size = sizeof(decoder),
    .decode = decode,
    .json = json,
    .fields = fields,
    .cells = cells,
};
