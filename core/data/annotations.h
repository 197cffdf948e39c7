// Records whose labels belong to parts of their texts. Each kind finds its own columns, and then
// makes a record of each row.
#ifndef CB_DATA_ANNOTATIONS_H
#define CB_DATA_ANNOTATIONS_H

#include "core/data/records.h"
#include "core/io/json.h"

// annotations.c: rewrites a loaded CoNLL or SQuAD file as rows. It then clears the dialect, and
// sets the task.
cb_status cb_annotations_convert(cb_table *table, cb_layout *layout, cb_labelling labelling,
                                 cb_error *err);
// annotations.c: the first of these names that the table has; or none.
cb_columns cb_annotations_usual(const cb_table *table, const char *names);
// annotations.c: the columns that `given` lists. If that is NULL, those that `remembered` does, or
// else the `usual` one.
cb_status cb_annotations_find(const cb_table *table, const char *flag, const char *given,
                              const char *remembered, const char *usual, cb_columns *columns,
                              cb_error *err);
// annotations.c: a list in JSON's or Python's spelling, as an array; NULL for any other cell.
json_t *cb_annotations_list(cb_text cell);
// annotations.c: the list that starts at this bracket, as strings.
json_t *cb_annotations_python_list(cb_text text);
// annotations.c: a string, or a number as spelled into `number`; NULL for any other value.
const char *cb_annotations_item(const json_t *value, cb_json_excerpt *number);
// annotations.c: the first cell of one column that is not blank.
cb_text cb_annotations_sample(const cb_table *table, const cb_columns *columns);

// These choose the columns and set records->task, if the table is of their kind. They refuse one
// that is not, but has to be.
cb_status cb_sentences_choose(cb_records *records, const cb_layout *layout, cb_labelling labelling,
                              cb_error *err);
cb_status cb_questions_choose(cb_records *records, const cb_layout *layout, cb_labelling labelling,
                              cb_error *err);

// What these make goes to records->joined and ->listed, and the record gets only its size.
cb_status cb_sentences_take(cb_records *records, cb_record *record, cb_error *err);
cb_status cb_questions_take(cb_records *records, cb_record *record, cb_error *err);

// Of all the labelled records.
cb_status cb_sentences_check(const cb_records *records, cb_error *err);
cb_status cb_questions_check(const cb_records *records, cb_error *err);
// Whether the answers come in lists, where it takes an empty one to say that there is none.
bool cb_questions_have_lists(const cb_records *records);

#endif
