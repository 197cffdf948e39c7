// A trained model, loaded for inference: what `eval` and `predict` share.
#ifndef CB_LIB_PREDICT_PREDICTOR_H
#define CB_LIB_PREDICT_PREDICTOR_H

#include "core/data/dataset.h"
#include "core/tasks/task.h"
#include "lib/model_files.h"
#include "lib/options/column_flags.h"
#include "lib/session.h"

typedef struct {
    const char *model, *tokenizer;
} cb_model_settings;

extern const cb_option CB_TRAINED_MODEL_OPTIONS[];

// Start from {0}.
typedef struct {
    cb_model_files files;
    cb_task task;
    cb_layout layout;      // for its data
    bool is_cross_encoder; // a reranker or an NLI model that corebert did not train
    cb_model model;
} cb_predictor;

// Reads all but the weights. Free the predictor whatever the result.
cb_status cb_predictor_open(cb_predictor *predictor, const cb_model_settings *model,
                            const cb_column_settings *columns, cb_error *err);
// Says which columns are read. Warns of pairs for a model of single texts, and the reverse.
cb_status cb_predictor_check_texts(const cb_predictor *predictor, const cb_records *records,
                                   cb_error *err);
cb_status cb_predictor_load(cb_predictor *predictor, const cb_session *session, cb_error *err);
// Warns if any of the rows were cut.
void cb_predictor_log_truncated(const cb_predictor *predictor, const char *path, size_t truncated,
                                size_t rows);
void cb_predictor_free(cb_predictor *predictor);

// Those two for a model that has no task: its files alone, and these heads.
cb_status cb_predictor_open_files(cb_predictor *predictor, const cb_model_settings *model,
                                  cb_error *err);
cb_status cb_predictor_load_as(cb_predictor *predictor, cb_model_spec spec,
                               const cb_session *session, cb_error *err);

#endif
