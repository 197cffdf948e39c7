// All of a model's memory is one block of huge pages. One walk over the plan lays it out: a first
// time to measure it, and a second to hand out its parts.
#include "core/base/memory.h"
#include "cpu/state.h"

enum {
    UPDATE_TASK_FLOATS = 1 << 16,
    TOUCH_BYTES = 2 << 20,
    // Each part starts some lines after the last one ends. Arrays that are walked together would
    // otherwise lie a multiple of 4 KiB apart and compete for the same cache sets.
    STAGGER_BYTES = 5 * 64,
};

typedef struct {
    char *base; // NULL while measuring
    size_t used;
} carver;

static void *carve(carver *from, size_t count, size_t item_size) {
    void *part = from->base ? from->base + from->used : NULL;
    from->used += CB_ROUND_UP(count * item_size, 64) + STAGGER_BYTES;
    return part;
}

static cb_panels carve_panels(carver *from, const cb_micro_kernel *tile, int breadth, int depth) {
    cb_panels panels = cb_panels_at(NULL, tile, CB_SIDE_B, breadth, depth);
    panels.words = carve(from, cb_panels_size(panels), sizeof *panels.words);
    return panels;
}

static void carve_operands(carver *from, const cb_micro_kernel *tile, cb_storage *s) {
    const cb_param *param = s->param;
    if (tile->type == CB_F32) {
        s->forward = cb_panels_at((cb_word *)s->slots[CB_VALUE], tile, CB_SIDE_B, param->rows,
                                  param->columns);
        s->forward.stride = s->unit_floats;
    } else {
        s->forward = carve_panels(from, tile, param->rows, param->columns);
        s->remainders = carve(from, cb_panels_size(s->forward), sizeof *s->remainders);
    }
    if (param->frozen)
        return;
    s->backward =
        carve_panels(from, tile, param->columns, s->units * tile->columns); // whole squares
    s->gradient_squares = carve(from, (size_t)s->units * cb_bands_of(tile, param->columns),
                                sizeof *s->gradient_squares);
}

static cb_storage carve_param(carver *from, const cb_micro_kernel *tile, const cb_param *param) {
    const bool is_matrix = param->kind == CB_MATRIX;
    cb_storage s = {.param = param, .units = param->rows, .unit_floats = param->columns};
    if (is_matrix) {
        s.units = CB_CEIL_DIV(param->rows, tile->columns);
        s.unit_floats =
            CB_ROUND_UP((size_t)CB_ROUND_UP(param->columns, tile->rows) * tile->columns, 16);
    }
    s.units_per_task = (int)CB_MAX(UPDATE_TASK_FLOATS / s.unit_floats, 1);
    for (int slot = 0; slot < (param->frozen ? 1 : CB_PARAM_BUFFERS); slot++)
        if (slot != CB_VALUE || !is_matrix || tile->type == CB_F32)
            s.slots[slot] = carve(from, s.units * s.unit_floats + CB_PANEL_SLACK, sizeof(float));
    if (param->kind == CB_TABLE && !param->frozen) {
        s.row_states = carve(from, param->rows, sizeof *s.row_states);
        s.row_updates = carve(from, param->rows, sizeof *s.row_updates);
    }
    if (is_matrix)
        carve_operands(from, tile, &s);
    return s;
}

static void carve_params(cb_cpu *cpu, const cb_memory_plan *plan, carver *from) {
    cpu->storage = carve(from, plan->param_count, sizeof *cpu->storage);
    cpu->param_count = plan->param_count;
    cpu->update_task_count = 0;
    for (size_t i = 0; i < plan->param_count; i++) {
        const cb_storage storage = carve_param(from, &cpu->tile, &plan->params[i]);
        if (!plan->params[i].frozen)
            cpu->update_task_count += CB_CEIL_DIV(storage.units, storage.units_per_task);
        if (from->base) {
            cpu->storage[i] = storage;
            plan->params[i].storage = &cpu->storage[i];
        }
    }
    cpu->update_tasks = carve(from, cpu->update_task_count, sizeof *cpu->update_tasks);
}

// The words of an activation, packed for either side and either way.
static size_t packed_words(const cb_micro_kernel *tile, int rows, int columns) {
    size_t most = 0;
    for (cb_side side = CB_SIDE_A; side <= CB_SIDE_B; side++) {
        most = CB_MAX(most, cb_panels_size(cb_panels_at(NULL, tile, side, rows, columns)));
        most = CB_MAX(most, cb_panels_size(cb_panels_at(NULL, tile, side, columns, rows)));
    }
    return most;
}

static void carve_workspace(cb_cpu *cpu, const cb_memory_plan *plan, carver *from) {
    const cb_micro_kernel *tile = &cpu->tile;
    size_t packed = 0;
    for (size_t i = 0; i < plan->param_count; i++) {
        const cb_param *param = &plan->params[i];
        if (param->kind != CB_MATRIX)
            continue;
        // The backward pass packs the input, and each branch's gradient twice.
        const size_t branches = param->frozen                   ? 0
                                : param->rows == param->columns ? CB_MOST_BRANCHES
                                                                : 1;
        const int rows = param->most_rows > 0 ? param->most_rows : plan->max_rows;
        const size_t words = packed_words(tile, rows, param->columns) +
                             2 * branches * packed_words(tile, rows, param->rows);
        packed = CB_MAX(packed, words);
    }
    cpu->losses = carve(from, plan->max_rows, sizeof *cpu->losses);
    cpu->packed = carve(from, packed, sizeof *cpu->packed);
    cpu->sums = carve(from, (size_t)plan->max_rows * plan->norm_width, sizeof *cpu->sums);
    const size_t attention = cb_cpu_attention_scratch(plan->max_length, plan->head_size);
    cpu->scratch_size = CB_MAX(attention, CB_BLOCK_FLOATS);
    cpu->scratch = carve(from, cb_pool_threads() * cpu->scratch_size, sizeof *cpu->scratch);
}

static size_t lay_out(cb_cpu *cpu, const cb_memory_plan *plan, char *base) {
    carver from = {base, 0};
    carve_params(cpu, plan, &from);
    carve_workspace(cpu, plan, &from);
    for (size_t i = 0; i < plan->tensor_count; i++) {
        cb_tensor *tensor = plan->tensors[i];
        tensor->data =
            carve(&from, (size_t)tensor->capacity * tensor->columns, cb_type_size(tensor->type));
    }
    return from.used;
}

static size_t measure(cb_backend *backend, const cb_memory_plan *plan) {
    cb_cpu trial = *cb_cpu_of(backend);
    return lay_out(&trial, plan, NULL);
}

// Taking every page now makes a lack of memory show before the first step, and spreads the pages
// over the NUMA nodes of the threads that will share them.
static void touch_pages(void *context, size_t task, int thread) {
    const cb_cpu *cpu = context;
    (void)thread;
    const size_t end = CB_MIN((task + 1) * TOUCH_BYTES, cpu->page_bytes);
    for (size_t byte = task * TOUCH_BYTES; byte < end; byte += 4096)
        ((volatile char *)cpu->pages)[byte] = 0;
}

static void list_update_tasks(cb_cpu *cpu) {
    cb_update_task *task = cpu->update_tasks;
    for (cb_storage *s = cpu->storage; s < cpu->storage + cpu->param_count; s++)
        for (int unit = 0; !s->param->frozen && unit < s->units; unit += s->units_per_task)
            *task++ = (cb_update_task){.storage = s, .first_unit = unit};
}

static cb_status allocate(cb_backend *backend, const cb_memory_plan *plan, cb_error *err) {
    cb_cpu *cpu = cb_cpu_of(backend);
    cpu->page_bytes = measure(backend, plan);
    cpu->pages = cb_pages_allocate(cpu->page_bytes, err);
    if (!cpu->pages)
        return CB_FAILED;
    cb_parallel_for(CB_CEIL_DIV(cpu->page_bytes, TOUCH_BYTES), touch_pages, cpu);
    lay_out(cpu, plan, cpu->pages);
    list_update_tasks(cpu);
    return CB_OK;
}

static void upload(cb_backend *backend, cb_tensor into, const void *host, size_t bytes) {
    (void)backend;
    memcpy(into.data, host, bytes);
}

static cb_status download(cb_backend *backend, cb_tensor from, void *host, size_t bytes,
                          cb_error *err) {
    (void)backend, (void)err;
    memcpy(host, from.data, bytes);
    return CB_OK;
}

void cb_cpu_fill_memory(cb_backend *backend) {
    backend->measure = measure;
    backend->allocate = allocate;
    backend->upload = upload;
    backend->download = download;
}
