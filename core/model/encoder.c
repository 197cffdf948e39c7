#include "core/model/encoder.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

enum { MOST_LOOKUPS = 3 };

static int list_lookups(const cb_encoder *e, const cb_micro_batch *piece,
                        cb_lookup lookups[MOST_LOOKUPS]) {
    int count = 0;
    lookups[count++] = (cb_lookup){e->words, piece->words, e->config->padding_id};
    if (e->types)
        lookups[count++] = (cb_lookup){e->types, piece->types, -1};
    lookups[count++] = (cb_lookup){e->positions, piece->positions, e->config->first_position - 1};
    return count;
}

static cb_dropout embedding_dropout(const cb_encoder *e, const cb_pass *pass) {
    return cb_pass_dropout(pass, 0, CB_SITE_EMBEDDINGS, e->config->hidden_dropout);
}

static void embeddings_forward(cb_encoder *e, const cb_pass *pass) {
    cb_backend *b = e->backend;
    const cb_rows *tokens = &pass->piece->tokens;
    const cb_tensor normalized = e->widening.weight ? e->narrow : e->embedded;
    cb_lookup lookups[MOST_LOOKUPS];
    b->embed(b, tokens, lookups, list_lookups(e, pass->piece, lookups), &e->embedding_norm,
             normalized);
    b->dropout(b, tokens, embedding_dropout(e, pass), normalized);
    if (e->widening.weight)
        cb_dense_forward(b, tokens, &e->widening, e->narrow, e->embedded);
}

static void embeddings_backward(cb_encoder *e, const cb_pass *pass) {
    cb_backend *b = e->backend;
    const cb_rows *tokens = &pass->piece->tokens;
    const cb_tensor d_normalized = e->widening.weight ? e->d_narrow : e->d_hidden;
    const cb_tensor d_sum = e->widening.weight ? e->d_narrow_sum : e->d_attended;
    cb_lookup lookups[MOST_LOOKUPS];
    if (e->widening.weight)
        cb_dense_backward(b, tokens, &e->widening, e->narrow, e->d_hidden,
                          (cb_input_gradient){.into = e->d_narrow});
    b->dropout(b, tokens, embedding_dropout(e, pass), d_normalized);
    b->norm_backward(b, tokens, &e->embedding_norm, (cb_dropout){0}, d_normalized, d_sum,
                     (cb_tensor){0});
    b->embed_backward(b, tokens, lookups, list_lookups(e, pass->piece, lookups), d_sum);
}

// A layer makes keys and values of all tokens, and everything else of `rows`: in the last layer
// those that a head reads, and in the others all.
typedef struct {
    bool is_last;
    const cb_rows *tokens, *rows;
    cb_tensor input, row_input; // of the tokens and of the rows
    cb_attention attention;
    cb_dropout projection_dropout, output_dropout;
} wiring;

static wiring wire(const cb_encoder *e, const cb_pass *pass, int index) {
    const cb_config *c = e->config;
    const cb_activations *a = e->layers[index].activations;
    wiring w = {
        .is_last = index == c->layers - 1,
        .tokens = &pass->piece->tokens,
        .input = index == 0 ? e->embedded : e->layers[index - 1].activations->output,
        .projection_dropout =
            cb_pass_dropout(pass, index, CB_SITE_PROJECTION,
                            c->family->lacks_projection_dropout ? 0 : c->hidden_dropout),
        .output_dropout = cb_pass_dropout(pass, index, CB_SITE_FEED_FORWARD, c->hidden_dropout),
    };
    w.rows = w.is_last ? &pass->piece->wanted : w.tokens;
    w.row_input = w.is_last ? e->picked : w.input;
    w.attention = (cb_attention){
        .queries = w.rows,
        .keys = w.tokens,
        .heads = c->heads,
        .dropout = cb_pass_dropout(pass, index, CB_SITE_ATTENTION, c->attention_dropout),
        .query = a->query,
        .key = a->key,
        .value = a->value,
        .log_sum = a->log_sum,
        .context = a->context,
    };
    return w;
}

// attended = norm(dropout(projection(attention(input))) + input)
// output   = norm(dropout(contraction(gelu(expansion(attended)))) + attended)
static void layer_forward(cb_encoder *e, const cb_pass *pass, int index) {
    cb_backend *b = e->backend;
    const cb_layer *l = &e->layers[index];
    const cb_activations *a = l->activations;
    const wiring w = wire(e, pass, index);

    const cb_branch branches[] = {{&l->key, a->key}, {&l->value, a->value}, {&l->query, a->query}};
    b->dense(b, w.tokens, w.input, branches, w.is_last ? 2 : 3);
    if (w.is_last) {
        b->gather(b, w.rows, w.input, w.row_input);
        cb_dense_forward(b, w.rows, &l->query, w.row_input, a->query);
    }
    b->attend(b, &w.attention, a->context);
    b->dense_norm(b, w.rows, &l->projection, w.projection_dropout, &l->attention_norm, a->context,
                  w.row_input, a->attended);

    cb_dense_forward(b, w.rows, &l->expansion, a->attended, a->expanded);
    b->dense_norm(b, w.rows, &l->contraction, w.output_dropout, &l->output_norm, a->expanded,
                  a->attended, a->output);
}

// d_hidden comes in as the output's gradient, and leaves as the input's. Each norm's backward
// pass starts a gradient with the residual's share, and the branch then adds its own.
static void layer_backward(cb_encoder *e, const cb_pass *pass, int index) {
    cb_backend *b = e->backend;
    const cb_layer *l = &e->layers[index];
    const cb_activations *a = l->activations;
    const wiring w = wire(e, pass, index);

    b->norm_backward(b, w.rows, &l->output_norm, w.output_dropout, e->d_hidden, e->d_attended,
                     e->d_linear);
    cb_dense_backward(b, w.rows, &l->contraction, a->expanded, e->d_linear,
                      (cb_input_gradient){.into = e->d_expanded, .slope = l->expansion.slope});
    cb_dense_backward(b, w.rows, &l->expansion, a->attended, e->d_expanded,
                      (cb_input_gradient){.into = e->d_attended, .add = true});

    const cb_tensor d_row_input = w.is_last ? e->d_picked : e->d_hidden;
    b->norm_backward(b, w.rows, &l->attention_norm, w.projection_dropout, e->d_attended,
                     d_row_input, e->d_linear);
    const cb_tensor d_context = e->d_attended; // free again
    cb_dense_backward(b, w.rows, &l->projection, a->context, e->d_linear,
                      (cb_input_gradient){.into = d_context});
    b->attend_backward(b, &w.attention, d_context, e->d_query, e->d_key, e->d_value);

    const bool flows_on = index >= e->frozen_stages; // the stage below learns
    const cb_tensor none = {0}, d_input = flows_on ? e->d_hidden : none;
    const cb_branch branches[] = {
        {&l->key, e->d_key}, {&l->value, e->d_value}, {&l->query, e->d_query}};
    b->dense_backward(b, w.tokens, w.input, branches, w.is_last ? 2 : 3,
                      (cb_input_gradient){.into = d_input, .add = !w.is_last});
    if (w.is_last) {
        cb_dense_backward(b, w.rows, &l->query, w.row_input, e->d_query,
                          (cb_input_gradient){.into = flows_on ? d_row_input : none, .add = true});
        if (flows_on)
            b->scatter_add(b, w.rows, d_row_input, d_input);
    }
}

void cb_encoder_forward(cb_encoder *encoder, const cb_pass *pass, int stage) {
    if (stage == 0)
        embeddings_forward(encoder, pass);
    else
        layer_forward(encoder, pass, stage - 1);
}

void cb_encoder_backward(cb_encoder *encoder, const cb_pass *pass, int stage) {
    if (stage == 0)
        embeddings_backward(encoder, pass);
    else
        layer_backward(encoder, pass, stage - 1);
}

cb_tensor cb_encoder_output(const cb_encoder *encoder) {
    return encoder->layers[encoder->config->layers - 1].activations->output;
}

cb_param *cb_encoder_params(const cb_encoder *e, int stage, size_t *count) {
    cb_param *first = stage == 0 ? e->words : e->layers[stage - 1].query.weight;
    const cb_param *end =
        stage == 0 ? e->layers[0].query.weight : e->layers[stage - 1].output_norm.bias + 1;
    *count = (size_t)(end - first);
    return first;
}

static void declare_embeddings(cb_encoder *e, cb_registry *registry) {
    const cb_config *c = e->config;
    snprintf(registry->scope, sizeof registry->scope, "%s", c->family->prefix);
    e->words = registry->words =
        cb_declare_table(registry, "embeddings.word_embeddings", c->vocabulary);
    e->positions = cb_declare_table(registry, "embeddings.position_embeddings", c->positions);
    if (c->types > 0)
        e->types = cb_declare_table(registry, "embeddings.token_type_embeddings", c->types);
    cb_declare_norm(registry, &e->embedding_norm, "embeddings.LayerNorm", c->embedding);
    cb_declare_tensor(registry, &e->embedded, registry->activation_type, c->hidden);
    if (c->embedding == c->hidden)
        return;
    cb_declare_dense(registry, &e->widening, "embeddings_project", c->embedding, c->hidden,
                     CB_IDENTITY);
    cb_declare_tensor(registry, &e->narrow, registry->activation_type, c->embedding);
    if (registry->frozen)
        return;
    cb_declare_tensor(registry, &e->d_narrow, CB_F32, c->embedding);
    cb_declare_tensor(registry, &e->d_narrow_sum, CB_F32, c->embedding);
}

static void declare_layer(cb_encoder *e, cb_registry *registry, int index) {
    const cb_config *c = e->config;
    const cb_layer_names *f = c->family->names;
    const int H = c->hidden, I = c->intermediate;
    cb_layer *l = &e->layers[index];
    snprintf(registry->scope, sizeof registry->scope, "%s%s%d.", c->family->prefix, f->layer,
             index);
    cb_declare_dense(registry, &l->query, f->query, H, H, CB_IDENTITY);
    cb_declare_dense(registry, &l->key, f->key, H, H, CB_IDENTITY);
    cb_declare_dense(registry, &l->value, f->value, H, H, CB_IDENTITY);
    cb_declare_dense(registry, &l->projection, f->projection, H, H, CB_IDENTITY);
    cb_declare_norm(registry, &l->attention_norm, f->attention_norm, H);
    cb_declare_dense(registry, &l->expansion, f->expansion, H, I, c->activation);
    cb_declare_dense(registry, &l->contraction, f->contraction, I, H, CB_IDENTITY);
    cb_declare_norm(registry, &l->output_norm, f->output_norm, H);

    // With no backward pass to come, a layer's output may overwrite its input.
    l->activations = registry->frozen ? &e->layers[0].own : &l->own;
    if (l->activations != &l->own)
        return;
    cb_activations *a = &l->own;
    cb_tensor *narrow[] = {&a->query, &a->key, &a->value, &a->context, &a->attended, &a->output};
    for (size_t i = 0; i < CB_COUNT(narrow); i++)
        cb_declare_tensor(registry, narrow[i], registry->activation_type, H);
    cb_declare_tensor(registry, &a->expanded, registry->activation_type, I);
    cb_declare_tensor(registry, &a->log_sum, CB_F32, c->heads);
}

static void declare_gradients(cb_encoder *e, cb_registry *registry) {
    const int H = e->config->hidden;
    cb_tensor *exact[] = {&e->d_hidden, &e->d_attended, &e->d_picked};
    for (size_t i = 0; i < CB_COUNT(exact); i++)
        cb_declare_tensor(registry, exact[i], CB_F32, H);
    cb_tensor *operands[] = {&e->d_linear, &e->d_query, &e->d_key, &e->d_value};
    for (size_t i = 0; i < CB_COUNT(operands); i++)
        cb_declare_tensor(registry, operands[i], registry->activation_type, H);
    cb_declare_tensor(registry, &e->d_expanded, registry->activation_type, e->config->intermediate);
}

cb_status cb_encoder_declare(cb_encoder *e, cb_registry *registry, cb_backend *backend,
                             int frozen_stages, cb_error *err) {
    *e = (cb_encoder){.config = registry->config, .backend = backend};
    e->frozen_stages = frozen_stages;
    CB_TRY(CB_NEW(e->layers, e->config->layers, err));
    registry->part = CB_PART_ENCODER;
    registry->frozen = frozen_stages > 0;
    declare_embeddings(e, registry);
    for (int i = 0; i < e->config->layers; i++) {
        registry->frozen = frozen_stages > i + 1;
        declare_layer(e, registry, i);
    }
    cb_declare_tensor(registry, &e->picked, registry->activation_type, e->config->hidden);
    if (registry->training)
        declare_gradients(e, registry);
    return CB_OK;
}

void cb_encoder_free(cb_encoder *encoder) {
    free(encoder->layers);
    *encoder = (cb_encoder){0};
}
