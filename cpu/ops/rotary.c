// Rotary position embeddings. The pass that applies them also splits the fused projection.
#include "cpu/state.h"

typedef struct {
    const cb_rows *rows;
    float theta;
    cb_tensor angles;
} angles_job;

// A work item is one frequency. The angle is rounded to fp32, as in Transformers.
static void angles_item(void *context, size_t item, int thread) {
    const angles_job *j = context;
    const int size = j->angles.columns;
    const float frequency = 1 / (float)pow(j->theta, 2 * (float)item / (float)size);
    float *cosine = (float *)j->angles.data + item;
    (void)thread;
    for (int i = 0; i < j->rows->count; i++, cosine += size) {
        const double angle = (float)j->rows->position[i] * frequency;
        cosine[0] = (float)cos(angle);
        cosine[size / 2] = (float)sin(angle);
    }
}

static void find_angles(cb_backend *backend, const cb_rows *rows, double theta, cb_tensor angles) {
    (void)backend;
    cb_parallel_work((cb_work){"rotary", .bytes = cb_bytes_of(angles, rows->count)},
                     angles.columns / 2, angles_item, &(angles_job){rows, (float)theta, angles});
}

typedef struct {
    const cb_cpu *cpu;
    int rows;
    const cb_rotary *op;
    cb_tensor fused;
    bool is_backward; // then from the parts to `fused`, by the opposite angles
} job;

static void turn_heads(float *row, int width, const float *angles, int size, float sign) {
    const int half = size / 2;
    for (float *head = row; head < row + width; head += size) {
#pragma omp simd
        for (int k = 0; k < half; k++) {
            const float x = head[k], y = head[half + k], cosine = angles[k],
                        sine = sign * angles[half + k];
            head[k] = x * cosine - y * sine;
            head[half + k] = y * cosine + x * sine;
        }
    }
}

static void rotate_item(void *context, size_t item, int thread) {
    const job *j = context;
    const cb_tensor parts[] = {j->op->query, j->op->key, j->op->value}, angles = j->op->angles;
    const cb_block block = cb_row_item_block(item, j->rows, parts[0].columns),
                   row = {0, 1, 0, block.columns};
    const cb_view copy = cb_view_of_floats(cb_scratch_of(j->cpu, thread), 0);
    for (int i = block.row; i < block.row + block.rows; i++) {
        for (size_t p = 0; p < CB_COUNT(parts); p++) {
            const cb_view ends[] = {cb_view_at(cb_view_of(j->fused), i, p * row.columns),
                                    cb_view_at(cb_view_of(parts[p]), i, 0)};
            j->cpu->kernels.epilogue(&(cb_epilogue){ends[j->is_backward], .output = copy}, row);
            if (p < 2)
                turn_heads(copy.data, row.columns,
                           (const float *)angles.data + (size_t)i * angles.columns, angles.columns,
                           j->is_backward ? -1 : 1);
            j->cpu->kernels.epilogue(&(cb_epilogue){copy, .output = ends[!j->is_backward]}, row);
        }
    }
}

static void run(job j) {
    cb_parallel_work((cb_work){"rotary", .bytes = 2 * cb_bytes_of(j.fused, j.rows)},
                     cb_row_items(j.rows), rotate_item, &j);
}

static void rotate(cb_backend *backend, const cb_rows *rows, cb_tensor fused, const cb_rotary *op) {
    run((job){cb_cpu_of(backend), rows->count, op, fused, false});
}

static void rotate_backward(cb_backend *backend, const cb_rows *rows, const cb_rotary *op,
                            cb_tensor d_fused) {
    run((job){cb_cpu_of(backend), rows->count, op, d_fused, true});
}

void cb_cpu_fill_rotary(cb_backend *backend) {
    backend->find_angles = find_angles;
    backend->rotate = rotate;
    backend->rotate_backward = rotate_backward;
}
