// The parts of a row's text that a model points out: entities, or an answer.
#ifndef CB_LIB_PREDICT_SPAN_DECODING_H
#define CB_LIB_PREDICT_SPAN_DECODING_H

#include "core/tasks/accumulator.h"
#include "core/tasks/task.h"

// Start with the first three set.
typedef struct {
    const cb_task *task;
    double threshold; // less probable ones are left out
    bool has_word_lists;
    json_t *found; // of the last row that ended: "entities", or "answer" and its place

    // Of the row at hand.
    json_t *entities;
    int words;
    struct {
        cb_tag tag;
        cb_range range;
        double probabilities;
        int words;
    } open;
    size_t counted_bytes, counted_characters;
    cb_answer_search search;
} cb_spans;

// Takes a row's windows in their order. `probabilities` is room for one of each class.
void cb_spans_take(cb_spans *passages, const float *logits, const cb_example *example,
                   double *probabilities);
void cb_spans_free(cb_spans *passages);

// Appends the row's line of plain output.
cb_status cb_spans_format(const cb_spans *passages, cb_buffer *out, cb_error *err);
// The row's new cells for a sheet, by their columns' names. Before the first row they are null.
json_t *cb_spans_cells(const cb_spans *passages);

#endif
