// A batch of token ids as Python hands it over: [{"ids": [...], "first_length": N, "target": X}].
#ifndef CB_TESTS_BATCH_H
#define CB_TESTS_BATCH_H

#include "core/model/model.h"

enum { MOST_EXAMPLES = 32, MOST_LENGTH = 128 };

typedef struct {
    cb_example examples[MOST_EXAMPLES];
    int32_t ids[MOST_EXAMPLES][MOST_LENGTH];
    int count;
} batch;

// Reads the "batch" member of the object, for a model of that config.
cb_status read_batch(const json_t *object, const cb_config *config, batch *b, cb_error *err);

// The model that Transformers' sequence classifier is for that config, ready for such batches.
cb_model_spec classifier_spec(const cb_config *config);

#endif
