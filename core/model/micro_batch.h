// A micro-batch is as many whole sequences of a batch as the token budget allows, packed with no
// padding. A step accumulates the gradients of its batch's micro-batches.
#ifndef CB_MODEL_MICRO_BATCH_H
#define CB_MODEL_MICRO_BATCH_H

#include "core/model/heads/head.h"

// The examples of a batch that one rank works on.
typedef struct {
    const cb_example *examples;
    int count;
    const int32_t *batch_rows; // each one's place in the batch; NULL if they are all of it
} cb_share;

typedef struct {
    cb_rows tokens;
    cb_rows wanted;                           // the tokens that any head reads
    cb_rows of_head[CB_MAX_HEADS];            // each head's, as a selection of those
    const int32_t *words, *positions, *types; // [tokens] ids in the embedding matrices

    const cb_config *config;
    int budget;
    cb_tensor indices; // holds all the arrays above, so that one upload fills them
    int32_t *host_indices;
    float *host_targets[CB_MAX_HEADS]; // [budget][the head's columns]
    float *host_scores;                // [budget][2]
    int32_t *wanted_rows; // [budget] for each token of a sequence, its row in `wanted` or -1
} cb_micro_batch;

// One forward and backward pass over a micro-batch.
typedef struct {
    const cb_micro_batch *micro_batch;
    bool drops;        // whether dropout is on
    uint64_t step_key; // of its masks
} cb_pass;

static inline cb_dropout cb_pass_dropout(const cb_pass *pass, int layer, cb_dropout_site site,
                                         double rate) {
    return pass->drops ? cb_dropout_at(pass->step_key, layer, site, rate) : (cb_dropout){0};
}

// Free the micro-batch whatever the result.
cb_status cb_micro_batch_declare(cb_micro_batch *mb, cb_registry *registry,
                                 const cb_head_spec *heads, int head_count, cb_error *err);
void cb_micro_batch_free(cb_micro_batch *mb);

// How many of the examples go into the next micro-batch, so that there are few, of even sizes. No
// example may have more tokens than the budget, or more marks than `most_marks`.
int cb_micro_batch_take(const cb_example *examples, int count, int budget, int most_marks);

// Packs `count` of the share's examples from `first` on, and uploads them with the heads' targets.
void cb_micro_batch_load(cb_micro_batch *mb, cb_backend *backend, cb_share share, int first,
                         int count, const cb_head *heads, int head_count);

#endif
