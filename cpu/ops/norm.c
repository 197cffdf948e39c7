// LayerNorm.
#include "cpu/state.h"

typedef struct {
    const cb_cpu *cpu;
    int rows;
    const cb_norm *norm;
    cb_tensor output;
} forward_job;

static void forward_item(void *context, size_t item, int thread) {
    const forward_job *j = context;
    const cb_norm *norm = j->norm;
    (void)thread;
    const cb_block block = cb_row_item_block(item, j->rows, j->output.columns);
    const float *input = cb_norm_input_for(j->cpu, norm, j->output).data;
    const float *bias = norm->bias ? cb_param_data(norm->bias, CB_VALUE) : j->cpu->zeros;
    for (int i = block.row; i < block.row + block.rows; i++) {
        const float rstd = j->cpu->kernels.normalize(
            input + (size_t)i * block.columns, block.columns, cb_param_data(norm->weight, CB_VALUE),
            bias, norm->epsilon, cb_view_at(cb_view_of(norm->normalized), i, 0),
            cb_view_at(cb_view_of(j->output), i, 0));
        if (norm->rstd.data)
            ((float *)norm->rstd.data)[i] = rstd;
    }
}

void cb_cpu_normalize(cb_cpu *cpu, int rows, const cb_norm *norm, cb_tensor output) {
    const cb_work work = {"norm, forward",
                          .bytes = cb_bytes_of(cb_norm_input_for(cpu, norm, output), rows) +
                                   cb_bytes_of(norm->normalized, rows) + cb_bytes_of(output, rows)};
    cb_parallel_work(work, cb_row_items(rows), forward_item,
                     &(forward_job){cpu, rows, norm, output});
}

typedef struct {
    const cb_cpu *cpu;
    const cb_rows *rows;
    const cb_norm *norm;
    cb_dropout dropout;
    cb_view d_output, d_sum, d_linear;
    int width;
} backward_job;

// The parameters' gradients are sums down whole columns, so they need no partial sums.
static void sum_parameter_gradients(const backward_job *j, cb_block strip) {
    const cb_view d_output = cb_view_at(j->d_output, 0, strip.column);
    const cb_view normalized = cb_view_at(cb_view_of(j->norm->normalized), 0, strip.column);
    j->cpu->kernels.sum_columns(d_output, normalized, strip.rows, strip.columns,
                                cb_param_data(j->norm->weight, CB_GRADIENT) + strip.column);
    if (j->norm->bias)
        j->cpu->kernels.sum_columns(d_output, (cb_view){0}, strip.rows, strip.columns,
                                    cb_param_data(j->norm->bias, CB_GRADIENT) + strip.column);
}

static void find_input_gradient(const backward_job *j, cb_block block, float *scratch) {
    const float *rstd = j->norm->rstd.data;
    const bool adds = j->norm->stream.data != NULL;
    const cb_epilogue sum = {cb_view_of_floats(scratch, 0), .addend = j->d_sum, .output = j->d_sum};
    for (int i = block.row; i < block.row + block.rows; i++) {
        j->cpu->kernels.normalize_backward(
            cb_view_at(j->d_output, i, 0), cb_view_at(cb_view_of(j->norm->normalized), i, 0),
            j->width, cb_param_data(j->norm->weight, CB_VALUE), rstd[i],
            adds ? scratch : cb_view_at(j->d_sum, i, 0).data);
        if (adds)
            j->cpu->kernels.epilogue(&sum, (cb_block){i, 1, 0, j->width});
    }
    if (j->d_linear.data)
        j->cpu->kernels.epilogue(&(cb_epilogue){.input = cb_view_at(j->d_sum, block.row, 0),
                                                .factor = cb_view_of(j->norm->input_derivative),
                                                .dropout = j->dropout,
                                                .tokens = j->rows,
                                                .output = j->d_linear},
                                 block);
}

static void backward_item(void *context, size_t item, int thread) {
    const backward_job *j = context;
    const size_t strips = cb_column_items(j->width);
    if (item < strips)
        sum_parameter_gradients(j, cb_column_item_block(item, j->rows->count, j->width));
    else
        find_input_gradient(j, cb_row_item_block(item - strips, j->rows->count, j->width),
                            cb_scratch_of(j->cpu, thread));
}

static void norm_backward(cb_backend *backend, const cb_rows *rows, const cb_norm *norm,
                          cb_dropout dropout, cb_tensor d_output, cb_tensor d_sum,
                          cb_tensor d_linear) {
    backward_job j = {.cpu = cb_cpu_of(backend),

                      .rows = rows,
                      .norm = norm,
                      .dropout = dropout,
                      .d_output = cb_view_of(d_output),
                      .d_sum = cb_view_of(d_sum),
                      .d_linear = cb_view_of(d_linear),
                      .width = d_output.columns};
    cb_work work = {.name = "norm, backward"};
    const cb_tensor moved[] = {d_output, norm->normalized, d_sum, d_linear};
    for (size_t i = 0; i < CB_COUNT(moved); i++)
        work.bytes += cb_bytes_of(moved[i], rows->count);
    cb_parallel_work(work, cb_column_items(j.width) + cb_row_items(rows->count), backward_item, &j);
}

void cb_cpu_fill_norm(cb_backend *backend) {
    backend->norm_backward = norm_backward;
}
