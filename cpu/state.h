// What the files of the CPU backend share: its state, how it stores parameters, and its operations.
#ifndef CB_CPU_STATE_H
#define CB_CPU_STATE_H

#include <stdatomic.h>

#include "core/base/arithmetic.h"
#include "core/base/thread_pool.h"
#include "cpu/gemm/gemm.h"

// What the update must do for a table's row. Most rows of a vocabulary are in no batch.
typedef enum {
    CB_ROW_STILL,    // has never had a gradient: its moments are zero, and it only decays
    CB_ROW_COASTING, // has moments, and a zero gradient
    CB_ROW_DRIVEN,   // has a gradient in this update
} cb_row_state;

// A vector or a table is stored row-major. A matrix [outputs, inputs] is stored as fp32 panels
// of outputs, [outputs / width][inputs, padded][width]: the weight gradient's tiles land in it
// whole, and in fp32 it is the forward product's operand as it stands. In bf16 a matrix has no
// slot for its value, which is split between that operand and the remainders.
typedef struct {
    const cb_param *param;
    float *slots[CB_PARAM_BUFFERS]; // a frozen parameter has only its value
    // The update's tasks take whole units: a matrix's panels, or the others' rows.
    int units, units_per_task;
    size_t unit_floats;

    cb_panels forward, backward; // of a matrix: the products' operands, by outputs and by inputs
    cb_word *remainders;         // laid out as `forward`
    bool has_gradient;           // of a matrix: else its gradient's memory stands for zero
    double *gradient_squares;    // of a matrix: [units][bands], as the gradient is produced
    bool has_stale_squares;      // as lookups have added to that gradient

    float trust; // LAMB's, in this update

    uint8_t *row_states;           // of a table: a cb_row_state each
    _Atomic uint32_t *row_updates; // of a table: how many each row has taken
} cb_storage;

typedef struct {
    cb_storage *storage;
    int first_unit;
    double squares, bytes;                    // in this update: of its gradients, and what it moves
    double weight_squares, direction_squares; // for LAMB
} cb_update_task;

typedef struct {
    double loss;
    bool is_right, is_near;
} cb_row_loss;

enum { CB_MOST_BEHIND = 16 }; // updates, for a table's row

typedef struct {
    cb_backend backend;
    cb_kernels kernels;
    cb_micro_kernel tile;

    void *pages; // all that follows is in here
    size_t page_bytes;
    cb_storage *storage;
    size_t param_count;
    cb_update_task *update_tasks;
    size_t update_task_count;
    uint32_t updates; // made so far
    cb_adam recent_rules[CB_MOST_BEHIND];
    cb_method method;
    bool decays_last;
    double lamb_decay;   // of this update, before the trust
    cb_row_loss *losses; // [rows] to be added in order
    cb_word *packed;     // one operation's activations, as panels
    float *sums;         // [rows, width] what a norm is about to normalise
    float *scratch;      // for each thread
    size_t scratch_size; // floats that one thread has
    double loss;         // of the update so far
    cb_hits hits;        // likewise
    cb_comm *comm;
    double waiting_seconds, summed_bytes; // in this update
} cb_cpu;

static inline cb_cpu *cb_cpu_of(cb_backend *backend) {
    return (cb_cpu *)backend;
}

static inline cb_storage *cb_storage_of(const cb_param *param) {
    return param->storage;
}

static inline float *cb_slot_of(const cb_param *param, cb_param_buffer slot) {
    return cb_storage_of(param)->slots[slot];
}

// cpu->sums, shaped for a norm with this output.
static inline cb_tensor cb_sums_for(const cb_cpu *cpu, cb_tensor output) {
    return (cb_tensor){cpu->sums, CB_F32, output.capacity, output.columns};
}

static inline double cb_bytes_of(cb_tensor tensor, int rows) {
    return tensor.data ? (double)rows * tensor.columns * (double)cb_type_size(tensor.type) : 0;
}

static inline float *cb_scratch_of(const cb_cpu *cpu, int thread) {
    return cpu->scratch + thread * cpu->scratch_size;
}

// Operations along rows take this many to a task, and those down columns this many columns.
enum { CB_TASK_ROWS = 8, CB_TASK_COLUMNS = 64 };

static inline size_t cb_row_tasks(int rows) {
    return CB_CEIL_DIV(rows, CB_TASK_ROWS);
}

static inline size_t cb_column_tasks(int columns) {
    return CB_CEIL_DIV(columns, CB_TASK_COLUMNS);
}

static inline cb_block cb_row_task_block(size_t task, int rows, int columns) {
    const int row = (int)task * CB_TASK_ROWS;
    return (cb_block){row, CB_MIN(CB_TASK_ROWS, rows - row), 0, columns};
}

static inline cb_block cb_column_task_block(size_t task, int rows, int columns) {
    const int column = (int)task * CB_TASK_COLUMNS;
    return (cb_block){0, rows, column, CB_MIN(CB_TASK_COLUMNS, columns - column)};
}

// Each file fills in its part of the backend.
void cb_cpu_fill_memory(cb_backend *backend);
void cb_cpu_fill_params(cb_backend *backend);
void cb_cpu_fill_dense(cb_backend *backend);
void cb_cpu_fill_norm(cb_backend *backend);
void cb_cpu_fill_attention(cb_backend *backend);
void cb_cpu_fill_rows(cb_backend *backend);
void cb_cpu_fill_loss(cb_backend *backend);
void cb_cpu_fill_update(cb_backend *backend);
void cb_cpu_fill_ranks(cb_backend *backend);

// A part of a matrix that fits in L1: as many inputs of one panel as the panel is wide.
typedef struct {
    _Alignas(64) float joined[CB_MICRO_TILE_MOST * CB_MICRO_TILE_MOST];
    float *values; // [inputs][width]
    size_t offset; // of the square in any of the matrix's slots
    const cb_storage *matrix;
    cb_param_buffer slot;
    int panel, input, inputs;
} cb_square;

// params.c: `input` is a multiple of the panel's width. Close a square whose values were changed,
// which also makes the products' operands of it, and end the task with stream_fence().
void cb_square_open(cb_square *square, const cb_cpu *cpu, const cb_storage *matrix,
                    cb_param_buffer slot, int panel, int input);
void cb_square_close(cb_square *square, const cb_cpu *cpu);

// params.c: one row of a matrix, for lookups. Copies its values, or adds to some of its gradient's
// columns, which must hold a gradient.
void cb_matrix_read_row(const cb_cpu *cpu, const cb_storage *matrix, int row, float *values);
void cb_matrix_add_to_row(const cb_cpu *cpu, const cb_storage *matrix, int row, cb_block columns,
                          cb_view gradient);

// update.c: gives a table's row the updates that it has missed; call it before using the row. If
// several tasks do so at once, one does the work, which is complete only after their parallel-for.
void cb_cpu_catch_up(const cb_cpu *cpu, const cb_storage *storage, int row);

// norm.c: output = norm(cpu->sums).
void cb_cpu_normalize_sums(cb_cpu *cpu, int rows, const cb_norm *norm, cb_tensor output);

// attention.c: the floats of scratch that one thread needs.
size_t cb_cpu_attention_scratch(int max_length, int head_size);

#endif
