// The MLM head: logits = norm(gelu(transform(masked token))) * word_embeddings' + bias
#include "core/model/heads/head.h"

static void declare(cb_head *head, cb_registry *registry) {
    registry->part = CB_PART_HEAD;
    cb_declare_transform(head, registry);
    cb_declare_tied_dense(registry, &head->output, registry->config->family->mlm_output);
}

const cb_head_kind CB_MLM_HEAD = {declare,
                                  cb_pick_marks,
                                  cb_weigh_marks,
                                  cb_transform_forward,
                                  cb_transform_backward,
                                  .count_rows = cb_count_marks};
