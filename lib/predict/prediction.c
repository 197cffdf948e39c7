#include "lib/predict/prediction.h"

#include <stdlib.h>

#include "cli/terminal/display.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "core/tasks/accumulator.h"

cb_status cb_prediction_start(cb_prediction *p, cb_error *err) {
    p->passages = (cb_spans){p->task, .threshold = p->style->threshold};
    CB_TRY(CB_NEW(p->probabilities, p->task->labels.count, err));
    return CB_NEW(p->chosen, p->task->labels.count, err);
}

void cb_prediction_free(cb_prediction *p) {
    free(p->probabilities);
    free(p->chosen);
    cb_spans_free(&p->passages);
}

static int likeliest_first(const void *a, const void *b, void *probabilities) {
    const int x = *(const int *)a, y = *(const int *)b;
    const double *p = probabilities;
    return p[x] != p[y] ? CB_ORDER(p[y], p[x]) : CB_ORDER(x, y);
}

// Between two classes a threshold is what the positive one must reach to come first. Otherwise it
// is what any must reach to be shown. Several labels are shown from one half on, unless a number of
// them is asked for.
void cb_prediction_take(cb_prediction *p, const float *logits, const cb_example *example) {
    const cb_scoring scoring = cb_task_scoring(p->task);
    const double threshold = p->style->threshold;
    const int64_t top_k = p->style->top_k;
    p->logits = logits;
    if (example->window)
        cb_spans_take(&p->passages, logits, example, p->probabilities);
    if (example->window || scoring.classes == 0)
        return;
    cb_probabilities(scoring, logits, p->probabilities);
    const bool is_binary = scoring.classes == 2 && !scoring.is_multilabel;
    const bool takes_likely = scoring.is_multilabel && threshold < 0 && top_k == 0;
    p->count = 0;
    for (int c = 0; c < scoring.classes; c++)
        if (takes_likely ? logits[c] > 0 : is_binary || p->probabilities[c] >= threshold)
            p->chosen[p->count++] = c;
    qsort_r(p->chosen, (size_t)p->count, sizeof *p->chosen, likeliest_first, p->probabilities);
    if (is_binary && threshold >= 0) {
        p->chosen[0] = p->probabilities[scoring.positive] >= threshold ? scoring.positive
                                                                       : 1 - scoring.positive;
        p->chosen[1] = 1 - p->chosen[0];
    }
    if (top_k > 0 || !scoring.is_multilabel)
        p->count = (int)CB_MIN(p->count, CB_MAX(top_k, 1));
}

static cb_status spell_plain(const cb_prediction *p, cb_buffer *out, cb_error *err) {
    if (p->task->labels.task == CB_TASK_REGRESS)
        return cb_buffer_printf(out, err, "%.6g\n", p->logits[0]);
    for (int i = 0; i < p->count; i++) {
        CB_TRY(cb_buffer_append(out, "\t", i > 0, err));
        CB_TRY(cb_display_append(out, p->task->labels.names[p->chosen[i]], err));
        CB_TRY(cb_buffer_printf(out, err, "\t%.4f", p->probabilities[p->chosen[i]]));
    }
    return cb_buffer_append(out, "\n", 1, err);
}

json_t *cb_prediction_names(const cb_prediction *p) {
    json_t *names = json_array();
    for (int i = 0; i < p->count; i++)
        json_array_append_new(names, json_string(p->task->labels.names[p->chosen[i]]));
    return names;
}

json_t *cb_prediction_probabilities(const cb_prediction *p) {
    json_t *probabilities = json_object();
    for (int c = 0; c < p->task->labels.count; c++)
        json_object_set_new(probabilities, p->task->labels.names[c],
                            cb_json_number(p->probabilities[c]));
    return probabilities;
}

static json_t *describe(const cb_prediction *p) {
    json_t *logits = json_array();
    for (int c = 0; c < cb_task_head(p->task).outputs; c++)
        json_array_append_new(logits, cb_json_number(p->logits[c]));
    if (p->task->labels.task == CB_TASK_REGRESS)
        return json_pack("{s:o, s:o}", "value", cb_json_number(p->logits[0]), "logits", logits);
    if (p->task->labels.task == CB_TASK_MULTILABEL)
        return json_pack("{s:o, s:o, s:o}", "labels", cb_prediction_names(p), "probabilities",
                         cb_prediction_probabilities(p), "logits", logits);
    return json_pack("{s:s?, s:o, s:o, s:o*}", "label",
                     p->count > 0 ? p->task->labels.names[p->chosen[0]] : NULL, "probabilities",
                     cb_prediction_probabilities(p), "logits", logits, "top",
                     p->style->top_k > 1 ? cb_prediction_names(p) : NULL);
}

cb_status cb_prediction_format(const cb_prediction *p, cb_buffer *out, cb_error *err) {
    if (p->passages.found)
        return p->style->json ? cb_display_json(p->passages.found, out, err)
                              : cb_spans_format(&p->passages, out, err);
    if (!p->style->json)
        return spell_plain(p, out, err);
    json_t *row = describe(p);
    const cb_status status = cb_display_json(row, out, err);
    json_decref(row);
    return status;
}
