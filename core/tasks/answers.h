// From the logits of a question's windows to its answer, and SQuAD's two scores of one.
#ifndef CB_TASKS_ANSWERS_H
#define CB_TASKS_ANSWERS_H

#include "core/data/dataset.h"

enum { CB_LONGEST_ANSWER = 30 }; // tokens

typedef struct {
    cb_range range;     // in the context; empty for none
    double probability; // of its two ends, within its window
} cb_answer;

// Start each question from {0}.
typedef struct {
    int windows;
    bool has_span;
    cb_answer span, none;
    float span_score, none_score; // the best of any window, and the worst
} cb_answer_search;

// `logits` is [example->length, 2].
void cb_answer_add_window(cb_answer_search *search, const float *logits, const cb_example *example);
cb_answer cb_answer_choose(const cb_answer_search *search, bool allows_none);

typedef struct {
    double exact_match, f1;
} cb_answer_score;

// The best against any of the record's answers. Case, punctuation and English articles do not
// count.
cb_answer_score cb_answer_evaluate(const cb_record *record, cb_range answer);

#endif
