// What a model predicts: one of a list of classes, or a number.
#ifndef CB_DATA_LABELS_H
#define CB_DATA_LABELS_H

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/records.h"

typedef enum { CB_TASK_DETECT, CB_TASK_CLASSIFY, CB_TASK_REGRESS } cb_task_kind;

enum { CB_MAX_CLASSES = 10000 };

// Start from {0}.
typedef struct {
    cb_task_kind task;
    char **names; // by id; none for regression
    int count;
    size_t capacity;
    int *slots; // a hash table of ids plus 1, which cb_labels_add keeps
    size_t slot_count;
} cb_labels;

// Decides the task unless it is given (words and whole numbers classify, fractions regress), and
// numbers the classes in sorted order: by value if all are numbers, else by bytes.
// Labels that look like a mistake are refused, unless the task is given as CB_TASK_CLASSIFY.
cb_status cb_labels_collect(cb_labels *labels, const cb_records *records, cb_task_kind task,
                            cb_error *err);
// Gives a class the next id.
cb_status cb_labels_add(cb_labels *labels, cb_text name, cb_error *err);
// The class's id, or -1. Numbers match by value, so "1.0" finds "1".
int cb_labels_find(const cb_labels *labels, cb_text name);
// The target of records->items[row]. An unknown class or a bad number is an error.
cb_status cb_labels_target(const cb_labels *labels, const cb_records *records, size_t row,
                           float *target, cb_error *err);
void cb_labels_free(cb_labels *labels);

#endif
