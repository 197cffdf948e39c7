// The examples that one task makes of its rows, before they have their places in the dataset.
#ifndef CB_DATA_EXAMPLE_BUILDER_H
#define CB_DATA_EXAMPLE_BUILDER_H

#include "core/data/dataset.h"

// The examples and windows hold only counts, and their arrays follow each other.
typedef struct {
    const cb_featurizer *how;
    const cb_records *records;
    cb_tokens tokens; // of the row at hand
    size_t truncated;

    cb_example *examples;
    cb_window *windows; // beside them, if the task has any
    int32_t *ids;
    cb_range *ranges; // likewise
    cb_mark *marks;
    size_t count, id_count, mark_count;
    struct {
        size_t examples, windows, ids, ranges, marks;
    } capacity;
} cb_example_builder;

// Special tokens in each example.
int cb_framing(const cb_tokenizer *tokenizer, bool is_pair);

typedef struct {
    size_t first, count; // of draft->tokens
} cb_segment;

// Frames an example. `second` is only for pairs.
cb_status cb_example_builder_add(cb_example_builder *builder, size_t row, cb_segment first,
                                 cb_segment second, cb_error *err);
// Of the last example.
cb_status cb_example_builder_mark(cb_example_builder *builder, cb_mark mark, cb_error *err);
void cb_example_builder_free(cb_example_builder *builder);

// encoding.c: adds the row's examples.
cb_status cb_featurize_row(cb_example_builder *builder, size_t row, cb_error *err);

#endif
