// Mean pooling. A work item is one sequence.
#include "cpu/state.h"

typedef struct {
    const cb_cpu *cpu;
    const cb_rows *rows;
    cb_tensor values, means; // or their gradients
} job;

static cb_block rows_of(const job *j, size_t sequence) {
    const int32_t *start = j->rows->start + sequence;
    return (cb_block){start[0], start[1] - start[0], 0, j->values.columns};
}

// Gives each row of `to` the sum of the rows of `from`, over the sequence's length.
static void spread_sum(const job *j, cb_tensor from, cb_block summed, cb_tensor to, cb_block filled,
                       int thread) {
    float *sums = cb_scratch_of(j->cpu, thread);
    memset(sums, 0, summed.columns * sizeof *sums);
    j->cpu->kernels.sum_columns(cb_view_at(cb_view_of(from), summed.row, 0), (cb_view){0},
                                summed.rows, summed.columns, sums);
    for (int k = 0; k < summed.columns; k++)
        sums[k] /= (float)CB_MAX(summed.rows, filled.rows);
    j->cpu->kernels.epilogue(&(cb_epilogue){cb_view_of_floats(sums, 0), .output = cb_view_of(to)},
                             filled);
}

static void forward_item(void *context, size_t item, int thread) {
    const job *j = context;
    spread_sum(j, j->values, rows_of(j, item), j->means,
               (cb_block){(int)item, 1, 0, j->means.columns}, thread);
}

static void backward_item(void *context, size_t item, int thread) {
    const job *j = context;
    spread_sum(j, j->means, (cb_block){(int)item, 1, 0, j->means.columns}, j->values,
               rows_of(j, item), thread);
}

static void run(cb_work_function *item, job j) {
    cb_parallel_work((cb_work){"moving rows", .bytes = cb_bytes_of(j.values, j.rows->count)},
                     j.rows->sequences, item, &j);
}

static void average(cb_backend *backend, const cb_rows *rows, cb_tensor values, cb_tensor means) {
    run(forward_item, (job){cb_cpu_of(backend), rows, values, means});
}

static void average_backward(cb_backend *backend, const cb_rows *rows, cb_tensor d_means,
                             cb_tensor d_values) {
    run(backward_item, (job){cb_cpu_of(backend), rows, d_values, d_means});
}

void cb_cpu_fill_average(cb_backend *backend) {
    backend->average = average;
    backend->average_backward = average_backward;
}
