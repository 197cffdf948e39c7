#include "lib/predict/span_decoding.h"

#include <stdlib.h>
#include <string.h>

#include "cli/terminal/display.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"

// Offsets count characters, as Python's do. A row's passages come in order, so counting goes on
// from the last.
static json_t *describe(cb_spans *p, const char *key, cb_text whole, cb_range range,
                        double probability) {
    const cb_text text = cb_text_trim(cb_text_part(whole, range));
    const size_t begin = (size_t)(text.bytes - whole.bytes);
    if (begin < p->counted_bytes)
        p->counted_bytes = p->counted_characters = 0;
    p->counted_characters +=
        cb_count_characters((cb_text){whole.bytes + p->counted_bytes, begin - p->counted_bytes});
    p->counted_bytes = begin;
    return json_pack("{s:o, s:I, s:I, s:o}", key, cb_json_text(text), "start",
                     (json_int_t)p->counted_characters, "end",
                     (json_int_t)p->counted_characters + (json_int_t)cb_count_characters(text),
                     "probability", cb_json_number(probability));
}

// Words that came as a list have newlines between them.
static json_t *describe_entity(cb_spans *p, cb_text text, double probability) {
    json_t *entity = cb_json_merge(json_pack("{s:o}", "type", cb_json_text(p->open.tag.type)),
                                   describe(p, "text", text, p->open.range, probability));
    if (!p->has_word_lists)
        return entity;
    cb_error ignored; // the text is then null
    char *spaced = cb_text_copy(cb_text_trim(cb_text_part(text, p->open.range)), &ignored);
    for (char *at = spaced; at && (at = strchr(at, '\n'));)
        *at = ' ';
    cb_json_merge(entity,
                  json_pack("{s:o?, s:i, s:i}", "text", spaced ? cb_json_string(spaced) : NULL,
                            "word_start", p->words - p->open.words, "word_end", p->words));
    free(spaced);
    return entity;
}

static void end_entity(cb_spans *p, cb_text text) {
    const double probability = p->open.probabilities / CB_MAX(p->open.words, 1);
    if (p->open.words > 0 && p->open.tag.prefix != 'O' && probability >= p->threshold)
        json_array_append_new(p->entities, describe_entity(p, text, probability));
    p->open.words = 0, p->open.probabilities = 0;
}

static void take_words(cb_spans *p, const float *logits, const cb_example *example,
                       double *probabilities) {
    const cb_scoring scoring = cb_task_scoring(p->task);
    const cb_window *w = example->window;
    if (!p->entities)
        p->entities = json_array();
    for (int i = 0; i < example->mark_count; i++, logits += scoring.classes) {
        const int id = cb_largest_logit(logits, scoring.classes);
        const cb_tag tag = cb_tag_of(cb_text_of(scoring.tags[id]));
        const cb_range word = w->ranges[example->marks[i].position];
        if (p->open.words == 0 || !cb_tag_continues(p->open.tag, tag)) {
            end_entity(p, w->record->first);
            p->open.range = word;
        }
        cb_probabilities(scoring, logits, probabilities);
        p->open.tag = tag, p->open.range.end = CB_MAX(p->open.range.end, word.end);
        p->open.probabilities += probabilities[id], p->open.words++, p->words++;
    }
    if (w->is_last)
        end_entity(p, w->record->first);
}

static json_t *describe_answer(cb_spans *p, const cb_record *record) {
    const cb_answer answer = cb_answer_choose(&p->search, p->task->allows_no_answer);
    if (answer.range.end > 0 && answer.probability >= p->threshold)
        return describe(p, "answer", record->second, answer.range, answer.probability);
    return json_pack("{s:n, s:n, s:n, s:o}", "answer", "start", "end", "probability",
                     cb_json_number(answer.probability));
}

void cb_spans_take(cb_spans *p, const float *logits, const cb_example *example,
                   double *probabilities) {
    const bool has_tags = p->task->labels.task == CB_TASK_TAG;
    if (has_tags)
        take_words(p, logits, example, probabilities);
    else
        cb_answer_consider(&p->search, logits, example);
    if (!example->window->is_last)
        return;
    json_decref(p->found);
    json_t *found = has_tags ? json_pack("{s:o}", "entities", p->entities)
                             : describe_answer(p, example->window->record);
    *p = (cb_spans){p->task, p->threshold, p->has_word_lists, .found = found};
}

void cb_spans_free(cb_spans *p) {
    json_decref(p->found);
    json_decref(p->entities);
}

static cb_status put_shown(const json_t *object, const char *key, cb_buffer *out, cb_error *err) {
    const char *text = cb_string_at(object, key);
    return cb_display_append(out, text ? text : "", err);
}

cb_status cb_spans_format(const cb_spans *p, cb_buffer *out, cb_error *err) {
    const json_t *entities = json_object_get(p->found, "entities");
    CB_TRY(cb_json_memory(err));
    if (!entities) {
        CB_TRY(put_shown(p->found, "answer", out, err));
        return cb_buffer_printf(out, err, "\t%.4f\n", cb_number_at(p->found, "probability"));
    }
    for (size_t i = 0; i < json_array_size(entities); i++) {
        const json_t *entity = json_array_get(entities, i);
        CB_TRY(cb_buffer_append(out, "\t", i > 0, err));
        CB_TRY(put_shown(entity, "type", out, err));
        CB_TRY(cb_buffer_printf(out, err, " %lld-%lld ", cb_integer_at(entity, "start"),
                                cb_integer_at(entity, "end")));
        CB_TRY(put_shown(entity, "text", out, err));
    }
    return cb_buffer_append(out, "\n", 1, err);
}

json_t *cb_spans_cells(const cb_spans *p) {
    if (p->task->labels.task == CB_TASK_TAG)
        return json_pack("{s:O?}", "prediction", json_object_get(p->found, "entities"));
    return json_pack("{s:O?, s:O?, s:O?, s:O?}", "prediction", json_object_get(p->found, "answer"),
                     "probability", json_object_get(p->found, "probability"), "prediction_start",
                     json_object_get(p->found, "start"), "prediction_end",
                     json_object_get(p->found, "end"));
}
