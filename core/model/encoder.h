// The encoder: embeddings and a stack of layers, forward and backward, one stage at a time.
#ifndef CB_MODEL_ENCODER_H
#define CB_MODEL_ENCODER_H

#include "core/model/micro_batch.h"

// What a layer computes on the way. H is the hidden size and I the intermediate one.
typedef struct {
    cb_tensor query, key, value, context; // [rows, H]
    cb_tensor log_sum;                    // [rows, heads]
    cb_tensor attended;                   // [rows, H] after the first norm
    cb_tensor expanded;                   // [rows, I]
    cb_tensor output;                     // [rows, H]
} cb_activations;

typedef struct {
    cb_dense query, key, value, projection, expansion, contraction;
    cb_norm attention_norm, output_norm;
    cb_activations own;
    const cb_activations *activations; // its own; frozen layers all use the first layer's
} cb_layer;

typedef struct {
    const cb_config *config;
    cb_backend *backend;
    int frozen_stages; // the embeddings are stage 0, and layer i is stage i + 1

    cb_param *words, *positions, *types;
    cb_norm embedding_norm;
    cb_tensor embedded; // [rows, H]
    // Only if the tables have another width, E.
    cb_dense widening;
    cb_tensor narrow;                 // [rows, E]
    cb_tensor d_narrow, d_narrow_sum; // [rows, E] fp32

    cb_layer *layers;
    cb_tensor picked; // [wanted rows, H] the part of the last layer's input that it works on

    // Gradients on their way down, which all layers share.
    cb_tensor d_hidden, d_attended;              // [rows, H] fp32: the residual stream
    cb_tensor d_picked;                          // [wanted rows, H] fp32
    cb_tensor d_linear, d_query, d_key, d_value; // [rows, H]
    cb_tensor d_expanded;                        // [rows, I]
} cb_encoder;

// One trip of a piece through the model.
typedef struct {
    const cb_micro_batch *piece;
    bool drops;        // whether dropout is on
    uint64_t step_key; // of its masks
} cb_pass;

static inline cb_dropout cb_pass_dropout(const cb_pass *pass, int layer, cb_dropout_site site,
                                         double rate) {
    return pass->drops ? cb_dropout_at(pass->step_key, layer, site, rate) : (cb_dropout){0};
}

// Free the encoder whatever the result.
cb_status cb_encoder_declare(cb_encoder *encoder, cb_registry *registry, cb_backend *backend,
                             int frozen_stages, cb_error *err);
void cb_encoder_free(cb_encoder *encoder);

// Run the stages upwards. The last computes only the piece's wanted rows, into this tensor:
void cb_encoder_forward(cb_encoder *encoder, const cb_pass *pass, int stage);
cb_tensor cb_encoder_output(const cb_encoder *encoder);
// With the output's gradient in d_hidden, run the stages that are not frozen downwards.
void cb_encoder_backward(cb_encoder *encoder, const cb_pass *pass, int stage);

// The parameters of a stage, which are consecutive.
cb_param *cb_encoder_params(const cb_encoder *encoder, int stage, size_t *count);

#endif
