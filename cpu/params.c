// Moves parameters between Transformers' layout and ours, and keeps the weight matrices packed.
#include "cpu/state.h"

static size_t forward_offset(const cb_square *q) {
    const cb_panels *forward = &q->matrix->forward;
    return q->panel * forward->stride + cb_steps_of(forward->type, q->input) * forward->width;
}

// In its buffer, or none if a bf16 matrix's value is asked for.
static cb_view stored_square(const cb_square *q) {
    const size_t width = q->matrix->ukernel->columns;
    return cb_view_at(q->matrix->buffers[q->buffer], q->panel, q->input * width);
}

static void convert_square(const cb_square *q, const cb_cpu *cpu, cb_view to, cb_view from) {
    cpu->kernels.epilogue(
        &(cb_epilogue){.input = from, .output = to},
        (cb_block){.rows = 1, .columns = q->inputs * q->matrix->ukernel->columns});
}

void cb_square_open(cb_square *q, const cb_cpu *cpu, const cb_storage *matrix,
                    cb_param_buffer buffer, int panel, int input) {
    const int width = matrix->ukernel->columns;
    q->matrix = matrix, q->buffer = buffer, q->panel = panel, q->input = input;
    q->inputs = CB_MIN(width, matrix->param->columns - input);
    q->values = q->joined;
    const cb_view stored = stored_square(q);
    if (!stored.data)
        cpu->kernels.join(q->joined, matrix->forward.words + forward_offset(q),
                          matrix->remainders + forward_offset(q), cb_steps_of(CB_BF16, q->inputs),
                          width);
    else if (stored.type == CB_BF16)
        convert_square(q, cpu, cb_view_of_floats(q->joined, 0), stored);
    else
        q->values = stored.data;
}

// The backward operand is packed in L1 and written with non-temporal stores: it will not be read
// before the rest of the model has passed through the caches.
void cb_square_close(cb_square *q, const cb_cpu *cpu) {
    const cb_kernels *kernels = &cpu->kernels;
    const cb_panels *backward = &q->matrix->backward;
    const cb_type type = q->matrix->ukernel->type;
    const int width = q->matrix->ukernel->columns;
    if (q->matrix->buffers[q->buffer].type == CB_BF16)
        convert_square(q, cpu, stored_square(q), cb_view_of_floats(q->joined, 0));
    if (q->buffer != CB_VALUE || type == CB_I8)
        return;
    _Alignas(64) uint16_t rounded[CB_MICRO_TILE_MOST * CB_MICRO_TILE_MOST];
    if (type == CB_BF16)
        kernels->split(q->values, q->matrix->forward.words + forward_offset(q),
                       q->matrix->remainders + forward_offset(q), rounded,
                       cb_steps_of(type, q->inputs), width);
    if (!backward->words)
        return;
    _Alignas(64) cb_word transposed[CB_MICRO_TILE_MOST * CB_MICRO_TILE_MOST];
    const cb_view operand = {type == CB_BF16 ? (void *)rounded : q->values, width, type};
    const size_t words = cb_steps_of(type, width) * width;
    cb_pack_rows(kernels, transposed, type, width, operand, q->inputs, width);
    kernels->stream(backward->words + q->input / width * backward->stride + q->panel * words,
                    transposed, words);
}

// An output's scale depends on all its inputs, so int8 waits for the whole panel, which is in L2.
void cb_panel_close(const cb_cpu *cpu, const cb_storage *matrix, int panel) {
    if (matrix->ukernel->type != CB_I8)
        return;
    cb_quantize_forward(&cpu->kernels, &matrix->forward, panel,
                        cb_unit_data(matrix, CB_VALUE, panel));
    if (matrix->backward.words)
        cb_transpose_quantized(&cpu->kernels, &matrix->backward, &matrix->forward, panel);
}

void cb_matrix_read_row(const cb_cpu *cpu, const cb_storage *matrix, int row, float *values) {
    const int width = matrix->ukernel->columns;
    cb_square q;
    for (int input = 0; input < matrix->param->columns; input += width) {
        cb_square_open(&q, cpu, matrix, CB_VALUE, row / width, input);
        for (int i = 0; i < q.inputs; i++)
            values[input + i] = q.values[i * width + row % width];
    }
}

void cb_matrix_add_to_row(const cb_storage *matrix, int row, cb_block columns, cb_view gradient) {
    const int width = matrix->ukernel->columns;
    float *first = cb_unit_data(matrix, CB_GRADIENT, row / width) + row % width;
    for (int j = columns.column; j < columns.column + columns.columns; j++)
        first[(size_t)j * width] += cb_view_get(gradient, 0, j);
}

typedef struct {
    cb_cpu *cpu;
    const cb_storage *storage;
    cb_param_buffer buffer;
    int first, count; // rows
    float *rows;
    bool is_write;
} transfer;

static void transfer_panel(const transfer *t, cb_word *outside, int row, int rows) {
    const int width = t->storage->ukernel->columns, columns = t->storage->param->columns;
    const cb_kernels *kernels = &t->cpu->kernels;
    cb_square q;
    for (int input = 0; input < columns; input += width) {
        cb_square_open(&q, t->cpu, t->storage, t->buffer, row / width, input);
        cb_word *inside = (cb_word *)q.values + row % width;
        if (t->is_write) {
            kernels->transpose(inside, width, outside + input, columns, rows, q.inputs);
            cb_square_close(&q, t->cpu);
        } else {
            kernels->transpose(outside + input, columns, inside, width, q.inputs, rows);
        }
    }
    if (t->is_write && t->buffer == CB_VALUE)
        cb_panel_close(t->cpu, t->storage, row / width);
    kernels->stream_fence();
}

static bool is_all_zero(const cb_word *words, int count) {
    return words[0] == 0 && memcmp(words, words + 1, (count - 1) * sizeof *words) == 0;
}

static bool is_only_quantized(const cb_storage *s) {
    return s->ukernel->type == CB_I8 && !s->buffers[CB_VALUE].data;
}

// A work item moves the rows of one panel, or as many of a parameter that has no panels.
static void transfer_rows(void *context, size_t item, int thread) {
    const transfer *t = context;
    const int width = t->storage->ukernel->columns, columns = t->storage->param->columns;
    const int panel = t->first / width + (int)item;
    const int row = CB_MAX(t->first, panel * width);
    const int rows = CB_MIN(t->first + t->count, (panel + 1) * width) - row;
    float *outside = t->rows + (size_t)(row - t->first) * columns;
    if (is_only_quantized(t->storage)) {
        for (int i = 0; i < rows; i++)
            cb_quantize_forward_row(&t->cpu->kernels, &t->storage->forward, row + i,
                                    outside + (size_t)i * columns, cb_scratch_of(t->cpu, thread));
        return;
    }
    if (t->storage->param->kind == CB_MATRIX) {
        transfer_panel(t, (cb_word *)outside, row, rows);
        return;
    }
    for (int i = row; i < row + rows; i++)
        cb_cpu_catch_up(t->cpu, t->storage, i);
    float *inside = cb_unit_data(t->storage, t->buffer, row);
    memcpy(t->is_write ? inside : outside, t->is_write ? outside : inside,
           (size_t)rows * columns * sizeof *inside);
    uint8_t *states = t->storage->row_states;
    for (int i = 0; t->is_write && t->buffer != CB_VALUE && states && i < rows; i++)
        if (!is_all_zero((const cb_word *)inside + (size_t)i * columns, columns))
            states[row + i] = CB_MAX(states[row + i], CB_ROW_HAS_MOMENTS);
}

static void run_transfer(transfer t) {
    const int width = t.storage->ukernel->columns;
    cb_cpu_finish_update(t.cpu);
    cb_parallel_for(CB_CEIL_DIV(t.first + t.count, width) - t.first / width, transfer_rows, &t);
}

static void write_param(cb_backend *backend, cb_param *param, cb_param_buffer buffer, int first,
                        int count, const float *rows) {
    run_transfer((transfer){cb_cpu_of(backend), cb_storage_of(param), buffer, first, count,
                            (float *)rows, true});
}

static cb_status read_param(cb_backend *backend, const cb_param *param, cb_param_buffer buffer,
                            int first, int count, float *rows, cb_error *err) {
    const cb_storage *storage = param->storage;
    if (is_only_quantized(storage))
        return CB_FAIL(err, CB_FAILED, "%s is held only in int8, and cannot be read.", param->name);
    if (buffer == CB_GRADIENT && param->kind == CB_MATRIX && !storage->has_gradient)
        memset(rows, 0, (size_t)count * param->columns * sizeof *rows);
    else
        run_transfer((transfer){cb_cpu_of(backend), storage, buffer, first, count, rows, false});
    return CB_OK;
}

void cb_cpu_fill_params(cb_backend *backend) {
    backend->write_param = write_param;
    backend->read_param = read_param;
}
