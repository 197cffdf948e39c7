// Linear layers. Each call is two parallel-fors: one packs the activations, one multiplies.
#include "cpu/state.h"

typedef struct {
    cb_cpu *cpu;
    cb_packing packings[3];
    size_t packing_tasks[3];
    int packing_count;
    cb_product products[2];
    size_t product_tasks[2];
    int product_count;
    // The bias gradient is summed beside the packing, from the same lines.
    cb_tensor d_linear;
    float *d_bias;
    int rows;
} job;

static cb_panels add_packing(job *j, cb_tensor from, int rows, int width, bool depth_first) {
    cb_packing *packing = &j->packings[j->packing_count];
    *packing = (cb_packing){
        .panels =
            cb_panels_at(j->cpu->packed[j->packing_count], j->cpu->tile.type, width,
                         depth_first ? from.columns : rows, depth_first ? rows : from.columns),
        .from = cb_view_of(from),
        .depth_first = depth_first,
    };
    j->packing_tasks[j->packing_count++] = cb_packing_tasks(packing);
    return packing->panels;
}

// Returns its number of tasks.
static size_t add_product(job *j, cb_product product) {
    const size_t tasks = cb_product_divide(&product, cb_team_threads());
    j->products[j->product_count] = product;
    return j->product_tasks[j->product_count++] = tasks;
}

static size_t bias_tasks(const job *j) {
    return j->d_bias ? cb_column_tasks(j->d_linear.columns) : 0;
}

static void pack_task(void *context, size_t task, int thread) {
    const job *j = context;
    (void)thread;
    if (task < bias_tasks(j)) {
        const cb_block strip = cb_column_task_block(task, j->rows, j->d_linear.columns);
        j->cpu->kernels.sum_columns(cb_view_at(cb_view_of(j->d_linear), 0, strip.column),
                                    (cb_view){0}, strip.rows, strip.columns,
                                    j->d_bias + strip.column);
        return;
    }
    int i = 0;
    for (task -= bias_tasks(j); task >= j->packing_tasks[i]; i++)
        task -= j->packing_tasks[i];
    cb_packing_run(&j->cpu->kernels, &j->packings[i], task);
}

static void product_task(void *context, size_t task, int thread) {
    const job *j = context;
    const int i = task >= j->product_tasks[0];
    cb_product_run(&j->cpu->kernels, &j->cpu->tile, &j->products[i],
                   i ? task - j->product_tasks[0] : task, cb_scratch_of(j->cpu, thread));
}

static void run(job *j) {
    const size_t *packings = j->packing_tasks;
    cb_parallel_for(bias_tasks(j) + packings[0] + packings[1] + packings[2], pack_task, j);
    cb_parallel_for(j->product_tasks[0] + j->product_tasks[1], product_task, j);
}

// map(input * weight' + bias)
static void multiply_forward(cb_cpu *cpu, const cb_rows *rows, const cb_dense *layer,
                             cb_tensor input, cb_map map) {
    if (rows->count == 0)
        return;
    job j = {.cpu = cpu};
    map.bias = cb_slot_of(layer->bias, CB_VALUE);
    add_product(&j, (cb_product){.a = add_packing(&j, input, rows->count, cpu->tile.rows, false),
                                 .b = cb_cpu_fresh_matrix(cpu, layer->weight)->forward,
                                 .map = map});
    run(&j);
}

static void dense(cb_backend *backend, const cb_rows *rows, const cb_dense *layer, cb_tensor input,
                  cb_tensor output) {
    multiply_forward(cb_cpu_of(backend), rows, layer, input,
                     (cb_map){.activation = layer->activation,
                              .slope = cb_view_of(layer->slope),
                              .output = cb_view_of(output)});
}

static void dense_norm(cb_backend *backend, const cb_rows *rows, const cb_dense *layer,
                       cb_dropout dropout, const cb_norm *norm, cb_tensor input, cb_tensor residual,
                       cb_tensor output) {
    cb_cpu *cpu = cb_cpu_of(backend);
    multiply_forward(cpu, rows, layer, input,
                     (cb_map){.dropout = dropout,
                              .tokens = rows,
                              .addend = cb_view_of(residual),
                              .output = cb_view_of_floats(cpu->sums, output.columns)});
    cb_cpu_normalize_sums(cpu, rows->count, norm, output);
}

static void dense_backward(cb_backend *backend, const cb_rows *rows, const cb_dense *layer,
                           cb_tensor input, cb_tensor d_linear, cb_flow d_input) {
    cb_cpu *cpu = cb_cpu_of(backend);
    const cb_tile *tile = &cpu->tile;
    const int count = rows->count;
    if (count == 0)
        return;
    cb_storage *weight = cb_cpu_fresh_matrix(cpu, layer->weight);
    job j = {.cpu = cpu,
             .d_linear = d_linear,
             .d_bias = cb_slot_of(layer->bias, CB_GRADIENT),
             .rows = count};

    // d_weight'[inputs, outputs] += input' * d_linear
    cb_product d_weight = {.panels = {.values = weight->slots[CB_GRADIENT],
                                      .stride = weight->unit_floats,
                                      .add = weight->has_gradient,
                                      .squares = cpu->partials}};
    d_weight.a = add_packing(&j, input, count, tile->rows, true);
    d_weight.b = add_packing(&j, d_linear, count, tile->columns, true);
    const size_t weight_tasks = add_product(&j, d_weight);

    // d_input[rows, inputs] = d_linear * weight. Its tasks are the finer ones, so they come last.
    if (d_input.into.data) {
        const cb_view into = cb_view_of(d_input.into);
        add_product(&j, (cb_product){.a = add_packing(&j, d_linear, count, tile->rows, false),
                                     .b = weight->backward,
                                     .map = {.factor = cb_view_of(d_input.slope),
                                             .addend = d_input.add ? into : (cb_view){0},
                                             .output = into}});
    }
    run(&j);

    weight->has_gradient = true;
    weight->gradient_squares = 0;
    for (size_t task = 0; task < weight_tasks; task++)
        weight->gradient_squares += cpu->partials[task];
}

void cb_cpu_fill_dense(cb_backend *backend) {
    backend->dense = dense;
    backend->dense_norm = dense_norm;
    backend->dense_backward = dense_backward;
}
