// The MLM head: logits = norm(gelu(transform(masked token))) * word_embeddings' + bias
#include "core/model/heads/head.h"

static void declare(cb_head *head, cb_registry *registry) {
    const cb_config *c = registry->config;
    const cb_family *f = c->family;
    registry->part = CB_PART_HEAD;
    registry->scope[0] = '\0';
    cb_declare_dense(registry, &head->transform, f->mlm_transform, c->hidden, c->embedding,
                     f->transforms_with_gelu ? CB_GELU : c->activation);
    cb_declare_norm(registry, &head->norm, f->mlm_norm, c->embedding);
    cb_declare_tied_dense(registry, &head->output, f->mlm_output);
    cb_declare_tensor(registry, &head->transformed, registry->activation_type, c->embedding);
    if (registry->training) {
        cb_declare_tensor(registry, &head->d_transformed, CB_F32, c->embedding);
        cb_declare_tensor(registry, &head->d_sum, CB_F32, c->embedding);
        cb_declare_tensor(registry, &head->d_linear, registry->activation_type, c->embedding);
    }
}

static void forward(cb_head *head, cb_backend *b, const cb_rows *rows, cb_dropout none) {
    b->dense_norm(b, rows, &head->transform, none, &head->norm, head->input, (cb_tensor){0},
                  head->transformed);
    cb_dense_forward(b, rows, &head->output, head->transformed, head->logits);
}

static void backward(cb_head *head, cb_backend *b, const cb_rows *rows, cb_dropout none) {
    head->norm.input_derivative = head->transform.derivative;
    cb_dense_backward(b, rows, &head->output, head->transformed, head->d_logits,
                      (cb_input_gradient){.into = head->d_transformed});
    b->norm_backward(b, rows, &head->norm, none, head->d_transformed, head->d_sum, head->d_linear);
    cb_dense_backward(b, rows, &head->transform, head->input, head->d_linear,
                      (cb_input_gradient){.into = head->d_input});
}

const cb_head_kind CB_MLM_HEAD = {declare, cb_pick_marks, cb_weigh_marks,
                                  forward, backward,      cb_count_marks};
