// An encoder block is the architecture of a Transformer layer. A family names its block, and the
// encoder stacks layers of it. H is the hidden size.
#ifndef CB_MODEL_BLOCKS_BLOCK_H
#define CB_MODEL_BLOCKS_BLOCK_H

#include "core/model/micro_batch.h"

// The encoder fills in all but `output`. Tensors are held by address, as they get their memory only
// after everything is declared.
typedef struct {
    const cb_config *config;
    int index;
    bool is_last;              // then it computes only the micro-batch's wanted rows
    bool needs_input_gradient; // false if the stage below is frozen
    const cb_tensor *input;    // [tokens, H]
    const cb_tensor *output;   // [tokens or wanted rows, H]
    const cb_tensor *d_hidden; // [rows, H] fp32
    const cb_tensor *d_sum;    // [rows, H] fp32 scratch
    const cb_position_bias *position_bias;
    void *own, *shared; // the block's state: this layer's, and all layers'; at first zero
    cb_param *params;   // consecutive in the registry
    size_t param_count;
} cb_layer;

struct cb_block_kind {
    size_t own_size, shared_size; // in bytes
    // Declares the layer's parameters and tensors, and sets `output`. The layers are declared from
    // the first up, and the frozen ones (registry->frozen) come first.
    void (*declare)(cb_layer *layer, cb_registry *registry);
    // input -> output
    void (*forward)(const cb_layer *layer, cb_backend *backend, const cb_pass *pass);
    // d_hidden comes in as the output's gradient, and leaves as the input's if that is needed.
    void (*backward)(const cb_layer *layer, cb_backend *backend, const cb_pass *pass);
};

// BERT's: LayerNorm after each residual connection.
extern const cb_block_kind CB_POST_NORM_BLOCK;
// ModernBERT's: LayerNorm before each sublayer, rotary positions and a gated activation.
extern const cb_block_kind CB_PRE_NORM_BLOCK;

#endif
