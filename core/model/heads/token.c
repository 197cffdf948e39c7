// logits = output(dropout(token)): of each word's first subword for tags, and of all tokens for
// spans.
#include "core/model/heads/head.h"

static void declare_output(cb_head *head, cb_registry *registry, const char *module) {
    registry->part = CB_PART_HEAD;
    registry->scope[0] = '\0';
    cb_declare_dense(registry, &head->output, module, registry->config->hidden, head->spec.outputs,
                     CB_IDENTITY);
}

static void forward(cb_head *head, cb_backend *b, const cb_rows *rows, cb_dropout none) {
    (void)none;
    cb_dense_forward(b, rows, &head->output, head->input, head->logits);
}

static void backward(cb_head *head, cb_backend *b, const cb_rows *rows, cb_dropout none) {
    (void)none;
    cb_dense_backward(b, rows, &head->output, head->input, head->d_logits,
                      (cb_input_gradient){.into = head->d_input});
}

static void declare_for_tags(cb_head *head, cb_registry *registry) {
    declare_output(head, registry, "classifier");
    head->input_dropout = &registry->config->tag_dropout;
}

int cb_pick_marks(const cb_head *head, const cb_example *example, int32_t *positions,
                  float *targets) {
    (void)head;
    for (int i = 0; i < example->mark_count; i++) {
        positions[i] = example->marks[i].position;
        targets[i] = (float)example->marks[i].id;
    }
    return example->mark_count;
}

double cb_weigh_marks(const cb_head *head, const cb_example *example) {
    const float *weights = head->spec.class_weights;
    double terms = 0;
    for (int i = 0; i < example->mark_count; i++)
        terms += weights ? weights[example->marks[i].id] : 1;
    return terms;
}

int cb_count_marks(const cb_example *example) {
    return example->mark_count;
}

const cb_head_kind CB_TAG_HEAD = {declare_for_tags, cb_pick_marks,  cb_weigh_marks,       forward,
                                  backward,         cb_count_marks, .is_for_a_task = true};

static void declare_for_spans(cb_head *head, cb_registry *registry) {
    declare_output(head, registry, "qa_outputs");
    head->input_dropout = &registry->config->span_dropout;
}

// The marks are the answer's first token, with id 0, and its last, with id 1.
static int pick_all(const cb_head *head, const cb_example *example, int32_t *positions,
                    float *targets) {
    (void)head;
    for (int i = 0; i < example->length; i++, targets += 2) {
        positions[i] = i;
        for (int end = 0; end < 2; end++)
            targets[end] = end < example->mark_count && example->marks[end].position == i;
    }
    return example->length;
}

static double count_one(const cb_head *head, const cb_example *example) {
    (void)head, (void)example;
    return 1;
}

int cb_count_tokens(const cb_example *example) {
    return example->length;
}

const cb_head_kind CB_SPAN_HEAD = {
    declare_for_spans,    pick_all, count_one, forward, backward, cb_count_tokens,
    .is_for_a_task = true};
