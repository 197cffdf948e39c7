// Losses and their gradients.
#include "cpu/state.h"

typedef struct {
    cb_loss kind;
    int rows, width;
    const float *logits, *targets;
    float weight;
    float *d_logits;
    double *losses; // [rows]
} job;

static double cross_entropy(const float *logits, int classes, int target, float weight,
                            float *d_logits) {
    float largest = logits[0];
    for (int c = 1; c < classes; c++)
        largest = fmaxf(largest, logits[c]);
    double sum = 0;
    for (int c = 0; c < classes; c++)
        sum += d_logits[c] = expf(logits[c] - largest);
    for (int c = 0; c < classes; c++)
        d_logits[c] = (float)(d_logits[c] / sum - (c == target)) * weight;
    return log(sum) - (logits[target] - largest);
}

static double squared_error(float value, float target, float weight, float *d_value) {
    const float error = value - target;
    *d_value = 2 * error * weight;
    return (double)error * error;
}

static void loss_task(void *context, size_t task, int thread) {
    const job *j = context;
    (void)thread;
    const cb_block block = cb_row_task_block(task, j->rows, j->width);
    for (int i = block.row; i < block.row + block.rows; i++) {
        const float *logits = j->logits + (size_t)i * j->width;
        float *d_logits = j->d_logits + (size_t)i * j->width;
        j->losses[i] =
            j->kind == CB_CROSS_ENTROPY
                ? cross_entropy(logits, j->width, (int)j->targets[i], j->weight, d_logits)
                : squared_error(logits[0], j->targets[i], j->weight, d_logits);
    }
}

static void loss(cb_backend *backend, const cb_rows *rows, cb_loss kind, cb_tensor logits,
                 cb_tensor targets, float weight, cb_tensor d_logits) {
    cb_cpu *cpu = cb_cpu_of(backend);
    job j = {kind,         rows->count, logits.columns, logits.data,
             targets.data, weight,      d_logits.data,  cpu->losses};
    cb_parallel_work((cb_work){.name = "loss"}, cb_row_tasks(rows->count), loss_task, &j);
    for (int i = 0; i < rows->count; i++)
        cpu->loss += weight * j.losses[i];
}

void cb_cpu_fill_loss(cb_backend *backend) {
    backend->loss = loss;
}
