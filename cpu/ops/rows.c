// Operations that move whole rows: embeddings, selections and dropout.
#include "cpu/state.h"

// to[to_row] = from[from_row], or += it, in some columns.
static void move_row(const cb_kernels *kernels, cb_view to, int to_row, cb_view from, int from_row,
                     cb_block block, bool add) {
    const cb_epilogue map = {.input = cb_view_at(from, from_row, block.column),
                             .addend = add ? to : (cb_view){0},
                             .output = to};
    kernels->map(&map, (cb_block){to_row, 1, block.column, block.columns});
}

static cb_view table_view(const cb_lookup *lookup, cb_param_buffer slot) {
    return cb_view_of_floats(cb_slot_of(lookup->table, slot), lookup->table->columns);
}

typedef struct {
    const cb_cpu *cpu;
    int rows, width;
    const cb_lookup *lookups;
    int lookup_count;
    cb_view sums; // or their gradient
} embedding_job;

static void catch_up_task(void *context, size_t task, int thread) {
    const embedding_job *j = context;
    (void)thread;
    const cb_block block = cb_row_task_block(task, j->rows, j->width);
    for (int i = block.row; i < block.row + block.rows; i++)
        for (int n = 0; n < j->lookup_count; n++)
            cb_cpu_catch_up(j->cpu, cb_storage_of(j->lookups[n].table), j->lookups[n].ids[i]);
}

static void embed_task(void *context, size_t task, int thread) {
    const embedding_job *j = context;
    const cb_block block = cb_row_task_block(task, j->rows, j->width);
    const cb_view copy = cb_view_of_floats(cb_scratch_of(j->cpu, thread), j->width);
    for (int i = block.row; i < block.row + block.rows; i++) {
        for (const cb_lookup *l = j->lookups; l < j->lookups + j->lookup_count; l++) {
            const bool is_matrix = l->table->kind == CB_MATRIX;
            if (is_matrix)
                cb_matrix_read_row(j->cpu, cb_storage_of(l->table), l->ids[i], copy.data);
            move_row(&j->cpu->kernels, j->sums, i, is_matrix ? copy : table_view(l, CB_VALUE),
                     is_matrix ? 0 : l->ids[i], block, l > j->lookups);
        }
    }
}

static void embed(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups, int count,
                  const cb_norm *norm, cb_tensor output) {
    cb_cpu *cpu = cb_cpu_of(backend);
    embedding_job j = {cpu,     rows->count, output.columns,
                       lookups, count,       cb_view_of_floats(cpu->sums, output.columns)};
    const cb_work work = {
        "embeddings", .bytes = (count + 1) * cb_bytes_of(cb_sums_for(cpu, output), rows->count)};
    cb_parallel_work((cb_work){.name = work.name}, cb_row_tasks(rows->count), catch_up_task, &j);
    cb_parallel_work(work, cb_row_tasks(rows->count), embed_task, &j);
    cb_cpu_normalize_sums(cpu, rows->count, norm, output);
}

// Tokens can share an entry, so a task is a strip of one table's columns, for all tokens in order.
static void embed_backward_task(void *context, size_t task, int thread) {
    const embedding_job *j = context;
    (void)thread;
    const cb_lookup *lookup = &j->lookups[task % j->lookup_count];
    const cb_block strip = cb_column_task_block(task / j->lookup_count, j->rows, j->width);
    cb_storage *table = lookup->table->storage;
    for (int i = 0; i < j->rows; i++) {
        const int32_t id = lookup->ids[i];
        if (id == lookup->padding_id)
            continue;
        if (lookup->table->kind == CB_MATRIX) {
            cb_matrix_add_to_row(j->cpu, table, id, strip, cb_view_at(j->sums, i, 0));
            continue;
        }
        move_row(&j->cpu->kernels, table_view(lookup, CB_GRADIENT), id, j->sums, i, strip, true);
        if (strip.column == 0)
            table->row_states[id] = CB_ROW_DRIVEN;
    }
}

static void embed_backward(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups,
                           int count, cb_tensor d_sum) {
    embedding_job j = {cb_cpu_of(backend), rows->count, d_sum.columns, lookups, count,
                       cb_view_of(d_sum)};
    for (const cb_lookup *l = lookups; l < lookups + count; l++) {
        cb_storage *s = cb_storage_of(l->table);
        if (l->table->kind == CB_MATRIX && !s->has_gradient) // no row so far had a mask
            memset(s->slots[CB_GRADIENT], 0, s->units * s->unit_floats * sizeof(float));
        s->has_gradient = s->has_stale_squares = l->table->kind == CB_MATRIX;
    }
    const cb_work work = {"embeddings", .bytes = (2 * count + 1) * cb_bytes_of(d_sum, rows->count)};
    cb_parallel_work(work, count * cb_column_tasks(d_sum.columns), embed_backward_task, &j);
}

typedef struct {
    const cb_kernels *kernels;
    const cb_rows *rows;
    cb_tensor values; // of the rows
    cb_tensor all;    // what they are a selection of
    cb_dropout dropout;
} rows_job;

static cb_block block_of(const rows_job *j, size_t task) {
    return cb_row_task_block(task, j->rows->count, j->values.columns);
}

static void gather_task(void *context, size_t task, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, task);
    for (int i = block.row; i < block.row + block.rows; i++)
        move_row(j->kernels, cb_view_of(j->values), i, cb_view_of(j->all), j->rows->source[i],
                 block, false);
}

static void scatter_task(void *context, size_t task, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, task);
    for (int i = block.row; i < block.row + block.rows; i++)
        move_row(j->kernels, cb_view_of(j->all), j->rows->source[i], cb_view_of(j->values), i,
                 block, true);
}

static void dropout_task(void *context, size_t task, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, task);
    const cb_view values = cb_view_of(j->values);
    j->kernels->map(&(cb_epilogue){.input = cb_view_at(values, block.row, 0),
                                   .dropout = j->dropout,
                                   .tokens = j->rows,
                                   .output = values},
                    block);
}

static void clear_task(void *context, size_t task, int thread) {
    const rows_job *j = context;
    (void)thread;
    const cb_block block = block_of(j, task);
    const size_t row_bytes = block.columns * cb_type_size(j->values.type);
    memset((char *)j->values.data + block.row * row_bytes, 0, block.rows * row_bytes);
}

static void run(cb_backend *backend, cb_work_function *task, rows_job j) {
    j.kernels = &cb_cpu_of(backend)->kernels;
    const cb_work work = {"moving rows", .bytes = 2 * cb_bytes_of(j.values, j.rows->count)};
    cb_parallel_work(work, cb_row_tasks(j.rows->count), task, &j);
}

static void gather(cb_backend *backend, const cb_rows *selection, cb_tensor all, cb_tensor picked) {
    run(backend, gather_task, (rows_job){.rows = selection, .values = picked, .all = all});
}

static void scatter_add(cb_backend *backend, const cb_rows *selection, cb_tensor picked,
                        cb_tensor all) {
    run(backend, scatter_task, (rows_job){.rows = selection, .values = picked, .all = all});
}

static void dropout(cb_backend *backend, const cb_rows *rows, cb_dropout site, cb_tensor values) {
    if (site.threshold > 0)
        run(backend, dropout_task, (rows_job){.rows = rows, .values = values, .dropout = site});
}

static void clear(cb_backend *backend, const cb_rows *rows, cb_tensor values) {
    run(backend, clear_task, (rows_job){.rows = rows, .values = values});
}

void cb_cpu_fill_rows(cb_backend *backend) {
    backend->embed = embed;
    backend->embed_backward = embed_backward;
    backend->gather = gather;
    backend->scatter_add = scatter_add;
    backend->dropout = dropout;
    backend->clear = clear;
}
