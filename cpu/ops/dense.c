// Linear layers. Each call is up to two parallel-fors: one packs the activations that the tile
// cannot read as they stand, and one multiplies.
#include "cpu/state.h"

enum {
    MOST_PARTS = 1 + 2 * CB_MOST_BRANCHES,
    TASKS_PER_THREAD = 8, // so that the wait for the last task is short
};

// The tasks of several packings, or of several products, numbered as one run.
typedef struct {
    size_t starts[MOST_PARTS + 1];
    int parts;
    cb_work work;
} task_list;

// Returns the new part's index.
static int add_part(task_list *list, size_t tasks) {
    list->starts[list->parts + 1] = list->starts[list->parts] + tasks;
    return list->parts++;
}

// Also makes `task` its number within the part.
static int find_part(const task_list *list, size_t *task) {
    int part = 0;
    while (*task >= list->starts[part + 1])
        part++;
    *task -= list->starts[part];
    return part;
}

typedef struct {
    cb_cpu *cpu;
    int rows;
    size_t packed_words;
    task_list packing, multiplying;
    cb_packing packings[MOST_PARTS];
    cb_gemm products[MOST_PARTS];
} job;

static cb_panels add_packing(job *j, cb_tensor from, cb_side side, bool depth_first) {
    const cb_micro_kernel *tile = &j->cpu->tile;
    if (side == CB_SIDE_A && !depth_first && tile->takes_strides &&
        cb_is_in_words(cb_view_of(from), tile->type, from.columns))
        return cb_panels_in_place(tile, cb_view_of(from), j->rows, from.columns);
    const cb_panels panels =
        cb_panels_at(j->cpu->packed + j->packed_words, tile, side,
                     depth_first ? from.columns : j->rows, depth_first ? j->rows : from.columns);
    const cb_packing packing = {panels, cb_view_of(from), depth_first};
    j->packings[add_part(&j->packing, cb_packing_tasks(&packing))] = packing;
    j->packed_words += cb_panels_size(panels);
    j->packing.work.bytes +=
        cb_bytes_of(from, j->rows) + sizeof(cb_word) * (double)panels.breadth * panels.steps;
    return panels;
}

// `share` is the product's part of the tasks that keep the team evenly busy.
static void add_product(job *j, cb_gemm product, double share) {
    const int threads = cb_pool_threads();
    const size_t wanted = threads == 1 ? 1 : (size_t)ceil(share * TASKS_PER_THREAD * threads);
    const size_t tasks = cb_gemm_partition(&j->cpu->tile, &product, wanted);
    j->products[add_part(&j->multiplying, tasks)] = product;
    j->multiplying.work.flops += cb_gemm_flops(&product);
}

static void pack_task(void *context, size_t task, int thread) {
    const job *j = context;
    (void)thread;
    const int part = find_part(&j->packing, &task);
    cb_packing_run(&j->cpu->kernels, &j->packings[part], task);
}

static void product_task(void *context, size_t task, int thread) {
    const job *j = context;
    const int part = find_part(&j->multiplying, &task);
    cb_gemm_run(&j->cpu->kernels, &j->cpu->tile, &j->products[part], task,
                cb_scratch_of(j->cpu, thread));
}

static void run(job *j) {
    const task_list *packing = &j->packing, *multiplying = &j->multiplying;
    if (packing->parts > 0)
        cb_parallel_work(packing->work, packing->starts[packing->parts], pack_task, j);
    cb_parallel_work(multiplying->work, multiplying->starts[multiplying->parts], product_task, j);
}

// map(input * weight' + bias) for each branch; `map` lacks what the branches give.
static void multiply_forward(cb_cpu *cpu, const cb_rows *rows, cb_tensor input,
                             const cb_branch *branches, int count, cb_epilogue map) {
    if (rows->count == 0)
        return;
    job j = {.cpu = cpu,
             .rows = rows->count,
             .packing.work.name = "packing, forward",
             .multiplying.work.name = "products, forward"};
    const cb_panels a = add_packing(&j, input, CB_SIDE_A, false);
    for (int i = 0; i < count; i++) {
        const cb_dense *layer = branches[i].layer;
        map.bias = cb_slot_of(layer->bias, CB_VALUE);
        map.activation = layer->activation;
        map.slope = cb_view_of(layer->slope);
        map.output = cb_view_of(branches[i].values);
        const cb_term term = {a, cb_storage_of(layer->weight)->forward};
        add_product(&j, (cb_gemm){{term}, 1, .map = map}, 1.0 / count);
    }
    run(&j);
}

static void dense(cb_backend *backend, const cb_rows *rows, cb_tensor input,
                  const cb_branch *branches, int count) {
    multiply_forward(cb_cpu_of(backend), rows, input, branches, count, (cb_epilogue){0});
}

static void dense_norm(cb_backend *backend, const cb_rows *rows, const cb_dense *layer,
                       cb_dropout dropout, const cb_norm *norm, cb_tensor input, cb_tensor residual,
                       cb_tensor output) {
    cb_cpu *cpu = cb_cpu_of(backend);
    const cb_branch branch = {layer, cb_sums_for(cpu, output)};
    multiply_forward(
        cpu, rows, input, &branch, 1,
        (cb_epilogue){.dropout = dropout, .tokens = rows, .addend = cb_view_of(residual)});
    cb_cpu_normalize_sums(cpu, rows->count, norm, output);
}

// d_weight'[inputs, outputs] += input' * d_linear, and d_bias += the sum of d_linear's rows
static void add_weight_gradient(job *j, cb_panels input, cb_branch branch, double share) {
    cb_storage *weight = cb_storage_of(branch.layer->weight);
    const cb_term term = {input, add_packing(j, branch.values, CB_SIDE_B, true)};
    const cb_panel_result result = {.values = weight->slots[CB_GRADIENT],
                                    .stride = weight->unit_floats,
                                    .add = weight->has_gradient,
                                    .squares = weight->gradient_squares,
                                    .b_sums = cb_slot_of(branch.layer->bias, CB_GRADIENT)};
    add_product(j, (cb_gemm){{term}, 1, .panels = result}, share);
    weight->has_gradient = true;
}

// d_input[rows, inputs] = the sum of the branches' d_linear * weight
static void add_input_gradient(job *j, const cb_branch *branches, int count,
                               cb_input_gradient d_input) {
    const cb_view into = cb_view_of(d_input.into);
    cb_gemm product = {.term_count = count,
                       .map = {.factor = cb_view_of(d_input.slope),
                               .addend = d_input.add ? into : (cb_view){0},
                               .output = into}};
    for (int i = 0; i < count; i++)
        product.terms[i] = (cb_term){add_packing(j, branches[i].values, CB_SIDE_A, false),
                                     cb_storage_of(branches[i].layer->weight)->backward};
    add_product(j, product, 0.25);
}

static void dense_backward(cb_backend *backend, const cb_rows *rows, cb_tensor input,
                           const cb_branch *branches, int count, cb_input_gradient d_input) {
    cb_cpu *cpu = cb_cpu_of(backend);
    if (rows->count == 0)
        return;
    job j = {.cpu = cpu,
             .rows = rows->count,
             .packing.work.name = "packing, backward",
             .multiplying.work.name = "products, backward"};
    // The weights' tasks are the shorter ones, so they come last and even out the finish.
    if (d_input.into.data)
        add_input_gradient(&j, branches, count, d_input);
    const cb_panels packed_input = add_packing(&j, input, CB_SIDE_A, true);
    for (int i = 0; i < count; i++)
        add_weight_gradient(&j, packed_input, branches[i], 1.0 / count);
    run(&j);
}

void cb_cpu_fill_dense(cb_backend *backend) {
    backend->dense = dense;
    backend->dense_norm = dense_norm;
    backend->dense_backward = dense_backward;
}
