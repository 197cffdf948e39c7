// Operations that move whole rows: embeddings, selections and dropout.
#include "cpu/state.h"

// to[to_row] = from[from_row], or += it, in some columns.
static void move_row(const cb_kernels *kernels, cb_view to, int to_row, cb_view from, int from_row,
                     cb_block block, bool add) {
    const cb_epilogue epilogue = {.input = cb_view_at(from, from_row, block.column),
                                  .addend = add ? to : (cb_view){0},
                                  .output = to};
    kernels->epilogue(&epilogue, (cb_block){to_row, 1, block.column, block.columns});
}

static cb_view embedding_view(const cb_lookup *lookup, cb_param_buffer buffer) {
    return cb_view_of_floats(cb_param_data(lookup->embedding, buffer), lookup->embedding->columns);
}

typedef struct {
    const cb_cpu *cpu;
    int rows, width;
    const cb_lookup *lookups;
    int lookup_count;
    cb_view sums; // or their gradient
} embedding_job;

static void catch_up_item(void *context, size_t item, int thread) {
    const embedding_job *j = context;
    (void)thread;
    const cb_block block = cb_row_item_block(item, j->rows, j->width);
    for (int i = block.row; i < block.row + block.rows; i++)
        for (int n = 0; n < j->lookup_count; n++)
            cb_cpu_catch_up(j->cpu, cb_storage_of(j->lookups[n].embedding), j->lookups[n].ids[i]);
}

static void embed_item(void *context, size_t item, int thread) {
    const embedding_job *j = context;
    const cb_block block = cb_row_item_block(item, j->rows, j->width);
    const cb_view copy = cb_view_of_floats(cb_scratch_of(j->cpu, thread), j->width);
    for (int i = block.row; i < block.row + block.rows; i++) {
        for (const cb_lookup *l = j->lookups; l < j->lookups + j->lookup_count; l++) {
            const bool is_matrix = l->embedding->kind == CB_MATRIX;
            if (is_matrix)
                cb_matrix_read_row(j->cpu, cb_storage_of(l->embedding), l->ids[i], copy.data);
            move_row(&j->cpu->kernels, j->sums, i, is_matrix ? copy : embedding_view(l, CB_VALUE),
                     is_matrix ? 0 : l->ids[i], block, l > j->lookups);
        }
    }
}

static void embed(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups, int count,
                  const cb_norm *norm, cb_tensor output) {
    cb_cpu *cpu = cb_cpu_of(backend);
    embedding_job j = {cpu,     rows->count, output.columns,
                       lookups, count,       cb_view_of_floats(cpu->norm_input, output.columns)};
    const cb_work work = {"embeddings",
                          .bytes = (count + 1) *
                                   cb_bytes_of(cb_norm_input_for(cpu, norm, output), rows->count)};
    for (const cb_lookup *l = lookups; l < lookups + count; l++)
        if (l->embedding->is_tied)
            cb_cpu_finish_update_of(cpu, cb_storage_of(l->embedding));
    cb_parallel_work((cb_work){.name = work.name}, cb_row_items(rows->count), catch_up_item, &j);
    cb_parallel_work(work, cb_row_items(rows->count), embed_item, &j);
    cb_cpu_normalize(cpu, rows->count, norm, output);
}

// Tokens can share an id, so to need no atomics a work item is a strip of one embedding matrix's
// columns, for all tokens in order.
static void embed_backward_item(void *context, size_t item, int thread) {
    const embedding_job *j = context;
    (void)thread;
    const cb_lookup *lookup = &j->lookups[item % j->lookup_count];
    const cb_block strip = cb_column_item_block(item / j->lookup_count, j->rows, j->width);
    cb_storage *storage = lookup->embedding->storage;
    for (int i = 0; i < j->rows; i++) {
        const int32_t id = lookup->ids[i];
        if (id == lookup->padding_id)
            continue;
        if (lookup->embedding->kind == CB_MATRIX) {
            cb_matrix_add_to_row(storage, id, strip, cb_view_at(j->sums, i, 0));
            continue;
        }
        move_row(&j->cpu->kernels, embedding_view(lookup, CB_GRADIENT), id, j->sums, i, strip,
                 true);
        if (strip.column == 0)
            storage->row_states[id] = CB_ROW_HAS_GRADIENT;
    }
}

static void embed_backward(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups,
                           int count, cb_tensor d_sum) {
    embedding_job j = {cb_cpu_of(backend), rows->count, d_sum.columns, lookups, count,
                       cb_view_of(d_sum)};
    for (const cb_lookup *l = lookups; l < lookups + count; l++) {
        cb_storage *s = cb_storage_of(l->embedding);
        if (l->embedding->kind == CB_MATRIX && !s->has_gradient) // no masked token yet
            memset(s->buffers[CB_GRADIENT].data, 0, s->units * s->unit_floats * sizeof(float));
        s->has_gradient = s->has_stale_squares = l->embedding->kind == CB_MATRIX;
    }
    const cb_work work = {"embeddings", .bytes = (2 * count + 1) * cb_bytes_of(d_sum, rows->count)};
    cb_parallel_work(work, count * cb_column_items(d_sum.columns), embed_backward_item, &j);
}

typedef struct {
    const cb_kernels *kernels;
    const cb_rows *rows;
    cb_tensor values; // of the rows
    cb_tensor all;    // what they are a selection of
    cb_dropout dropout;
} rows_job;

static cb_block block_of(const rows_job *j, size_t item) {
    return cb_row_item_block(item, j->rows->count, j->values.columns);
}

static void gather_item(void *context, size_t item, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, item);
    for (int i = block.row; i < block.row + block.rows; i++)
        move_row(j->kernels, cb_view_of(j->values), i, cb_view_of(j->all), j->rows->source[i],
                 block, false);
}

static void scatter_item(void *context, size_t item, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, item);
    for (int i = block.row; i < block.row + block.rows; i++)
        move_row(j->kernels, cb_view_of(j->all), j->rows->source[i], cb_view_of(j->values), i,
                 block, true);
}

static void dropout_item(void *context, size_t item, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, item);
    const cb_view values = cb_view_of(j->values);
    j->kernels->epilogue(&(cb_epilogue){.input = cb_view_at(values, block.row, 0),
                                        .dropout = j->dropout,
                                        .tokens = j->rows,
                                        .output = values},
                         block);
}

static void clear_item(void *context, size_t item, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, item);
    const size_t row_bytes = block.columns * cb_type_size(j->values.type);
    memset((char *)j->values.data + block.row * row_bytes, 0, block.rows * row_bytes);
}

static void run(cb_backend *backend, cb_work_function *item, rows_job j) {
    j.kernels = &cb_cpu_of(backend)->kernels;
    const cb_work work = {"moving rows", .bytes = 2 * cb_bytes_of(j.values, j.rows->count)};
    cb_parallel_work(work, cb_row_items(j.rows->count), item, &j);
}

static void gather(cb_backend *backend, const cb_rows *selection, cb_tensor all, cb_tensor picked) {
    run(backend, gather_item, (rows_job){.rows = selection, .values = picked, .all = all});
}

static void scatter_add(cb_backend *backend, const cb_rows *selection, cb_tensor picked,
                        cb_tensor all) {
    run(backend, scatter_item, (rows_job){.rows = selection, .values = picked, .all = all});
}

static void dropout(cb_backend *backend, const cb_rows *rows, cb_dropout site, cb_tensor values) {
    if (site.threshold > 0)
        run(backend, dropout_item, (rows_job){.rows = rows, .values = values, .dropout = site});
}

static void clear(cb_backend *backend, const cb_rows *rows, cb_tensor values) {
    run(backend, clear_item, (rows_job){.rows = rows, .values = values});
}

void cb_cpu_fill_rows(cb_backend *backend) {
    backend->embed = embed;
    backend->embed_backward = embed_backward;
    backend->gather = gather;
    backend->scatter_add = scatter_add;
    backend->dropout = dropout;
    backend->clear = clear;
}
