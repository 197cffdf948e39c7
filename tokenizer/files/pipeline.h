// Checks the steps of a tokenizer.json against those that are implemented. Transformers 4 runs the
// file's steps, and 5 those of the tokenizer's class, so a step that we lack is refused in any
// class.
#ifndef CB_TOKENIZER_FILES_PIPELINE_H
#define CB_TOKENIZER_FILES_PIPELINE_H

#include "tokenizer/files/files.h"

typedef struct {
    const char *type;   // NULL ends a list
    const char *fields; // a JSON object that lists the values each field may have; or NULL
    bool is_optional;
} cb_pipeline_step;

// `stage` is "normalizer" or "pre_tokenizer". It must be these steps, in this order.
cb_status cb_check_steps(const cb_json_file *pipeline, const char *stage,
                         const cb_pipeline_step *steps, cb_error *err);
// `fields` are as a step's.
cb_status cb_check_model(const cb_json_file *pipeline, const char *fields, cb_error *err);

// A stage's step of that type, or NULL.
json_t *cb_find_step(const json_t *pipeline, const char *stage, const char *type);

// Whether the post-processor adds any token.
bool cb_pipeline_has_template(const json_t *pipeline);
// Takes a tokenizer with its roles and its class's `doubles_sep` and `lacks_token_types`. Sets
// those two as the post-processor and the settings have them, or refuses a template that they
// cannot describe.
cb_status cb_read_template(const cb_tokenizer_files *files, cb_tokenizer *tokenizer, cb_error *err);

#endif
