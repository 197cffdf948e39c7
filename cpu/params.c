// Moves parameters between Transformers' layout and ours, and keeps the matrices' operands.
#include "cpu/state.h"

typedef struct {
    const cb_cpu *cpu;
    const cb_storage *storage;
    cb_slot slot;
    int first, count; // rows
    float *rows;
    bool is_write;
} transfer;

// A task moves the rows that lie in one run of as many rows as a panel has.
static void transfer_rows(void *context, size_t task, int thread) {
    const transfer *t = context;
    (void)thread;
    const int width = t->cpu->tile.columns, columns = t->storage->param->columns;
    const int panel = t->first / width + (int)task;
    const int row = CB_MAX(t->first, panel * width);
    const int rows = CB_MIN(t->first + t->count, (panel + 1) * width) - row;
    cb_word *outside = (cb_word *)t->rows + (size_t)(row - t->first) * columns;
    cb_word *inside = (cb_word *)t->storage->slots[t->slot];
    if (t->storage->param->kind != CB_MATRIX) {
        inside += (size_t)row * columns;
        memcpy(t->is_write ? inside : outside, t->is_write ? outside : inside,
               (size_t)rows * columns * sizeof *inside);
        return;
    }
    inside += panel * t->storage->unit_floats + row % width;
    if (t->is_write)
        t->cpu->kernels.transpose(inside, width, outside, columns, rows, columns);
    else
        t->cpu->kernels.transpose(outside, columns, inside, width, columns, rows);
}

static void run_transfer(transfer t) {
    const int width = t.cpu->tile.columns;
    cb_parallel_for(CB_CEIL_DIV(t.first + t.count, width) - t.first / width, transfer_rows, &t);
}

static void write_param(cb_backend *backend, cb_param *param, cb_slot slot, int first, int count,
                        const float *rows) {
    cb_storage *storage = param->storage;
    run_transfer((transfer){cb_cpu_of(backend), storage, slot, first, count, (float *)rows, true});
    if (slot == CB_VALUE)
        storage->is_stale = true;
    for (int i = first; slot != CB_VALUE && storage->row_states && i < first + count; i++)
        storage->row_states[i] = CB_MAX(storage->row_states[i], CB_ROW_COASTING);
}

static void read_param(cb_backend *backend, const cb_param *param, cb_slot slot, int first,
                       int count, float *rows) {
    const cb_storage *storage = param->storage;
    if (slot == CB_GRADIENT && param->kind == CB_MATRIX && !storage->has_gradient)
        memset(rows, 0, (size_t)count * param->columns * sizeof *rows);
    else
        run_transfer((transfer){cb_cpu_of(backend), storage, slot, first, count, rows, false});
}

// Each square of the panel is packed in L1 and streamed out: it will not be read before the rest
// of the model has passed through the caches.
void cb_cpu_derive_operands(const cb_cpu *cpu, const cb_storage *matrix, int panel, int first,
                            int count) {
    const cb_kernels *kernels = &cpu->kernels;
    const cb_panels *forward = &matrix->forward, *backward = &matrix->backward;
    const cb_type type = cpu->tile.type;
    const int width = cpu->tile.columns;
    const float *values = matrix->slots[CB_VALUE] + panel * matrix->unit_floats;
    _Alignas(64) cb_word square[CB_TILE_MOST * CB_TILE_MOST];
    for (int input = first; input < first + count; input += width) {
        const int inputs = CB_MIN(width, first + count - input);
        const cb_view from = cb_view_of_floats(values + input * width, width); // [inputs][width]
        if (type != CB_F32) {
            kernels->pack_columns(square, 0, type, width, from, inputs, width);
            kernels->stream(forward->words + panel * forward->stride +
                                cb_steps_of(type, input) * width,
                            square, cb_steps_of(type, inputs) * width);
        }
        if (backward->words) {
            const size_t words = cb_steps_of(type, width) * width;
            cb_pack_rows(kernels, square, type, width, from, inputs, width);
            kernels->stream(backward->words + input / width * backward->stride + panel * words,
                            square, words);
        }
    }
}

typedef struct {
    const cb_cpu *cpu;
    const cb_storage *matrix;
} refresh;

static void refresh_panel(void *context, size_t panel, int thread) {
    const refresh *r = context;
    (void)thread;
    cb_cpu_derive_operands(r->cpu, r->matrix, (int)panel, 0, r->matrix->param->columns);
    r->cpu->kernels.stream_fence();
}

cb_storage *cb_cpu_fresh_matrix(cb_cpu *cpu, const cb_param *param) {
    cb_storage *matrix = param->storage;
    if (matrix->is_stale)
        cb_parallel_for(matrix->units, refresh_panel, &(refresh){cpu, matrix});
    matrix->is_stale = false;
    return matrix;
}

void cb_cpu_fill_params(cb_backend *backend) {
    backend->write_param = write_param;
    backend->read_param = read_param;
}
