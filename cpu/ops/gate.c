// Gated activations, made of the epilogue kernel. u is the input's first half, and g its second.
#include "cpu/state.h"

typedef struct {
    const cb_cpu *cpu;
    const cb_rows *rows;
    const cb_gate *op;
    cb_tensor output, d_input; // backward, `output` is its gradient
} job;

static cb_view half_of(cb_tensor tensor, int half) {
    return cb_view_at(cb_view_of(tensor), 0, (size_t)half * tensor.columns / 2);
}

static void forward_item(void *context, size_t item, int thread) {
    const job *j = context;
    const cb_block block = cb_row_item_block(item, j->rows->count, j->output.columns);
    (void)thread;
    j->cpu->kernels.epilogue(
        &(cb_epilogue){.input = cb_view_at(half_of(j->op->input, 0), block.row, 0),
                       .activation = j->op->activation,
                       .factor = half_of(j->op->input, 1),
                       .dropout = j->op->dropout,
                       .tokens = j->rows,
                       .output = cb_view_of(j->output)},
        block);
}

// With d the output's gradient after dropout:
//     d_g = activation(u) * d      d_u = activation'(u) * g * d
static void backward_item(void *context, size_t item, int thread) {
    const job *j = context;
    const cb_kernels *kernels = &j->cpu->kernels;
    const cb_block block = cb_row_item_block(item, j->rows->count, j->output.columns);
    const cb_view derivative = cb_view_of_floats(cb_scratch_of(j->cpu, thread), 0);
    const cb_epilogue times_d = {.input = derivative,
                                 .factor = cb_view_of(j->output),
                                 .dropout = j->op->dropout,
                                 .tokens = j->rows,
                                 .output = half_of(j->d_input, 0)};
    const cb_epilogue times_g = {
        .input = derivative, .factor = half_of(j->op->input, 1), .output = derivative};
    cb_epilogue d_g = times_d;
    d_g.activation = j->op->activation, d_g.derivative = derivative,
    d_g.output = half_of(j->d_input, 1);
    for (int i = block.row; i < block.row + block.rows; i++) {
        const cb_block row = {i, 1, 0, block.columns};
        d_g.input = cb_view_at(half_of(j->op->input, 0), i, 0);
        kernels->epilogue(&d_g, row);
        kernels->epilogue(&times_g, row);
        kernels->epilogue(&times_d, row);
    }
}

static void run(cb_work_function *item, job j) {
    const int rows = j.rows->count;
    const cb_work work = {"gate", .bytes = cb_bytes_of(j.op->input, rows) +
                                           cb_bytes_of(j.output, rows) +
                                           cb_bytes_of(j.d_input, rows)};
    cb_parallel_work(work, cb_row_items(rows), item, &j);
}

static void gate(cb_backend *backend, const cb_rows *rows, const cb_gate *op, cb_tensor output) {
    run(forward_item, (job){cb_cpu_of(backend), rows, op, .output = output});
}

static void gate_backward(cb_backend *backend, const cb_rows *rows, const cb_gate *op,
                          cb_tensor d_output, cb_tensor d_input) {
    run(backward_item, (job){cb_cpu_of(backend), rows, op, d_output, d_input});
}

void cb_cpu_fill_gate(cb_backend *backend) {
    backend->gate = gate;
    backend->gate_backward = gate_backward;
}
