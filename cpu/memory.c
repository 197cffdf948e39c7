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

static cb_panels carve_panels(carver *from, const cb_tile *tile, int breadth, int depth) {
    cb_panels panels = cb_panels_at(NULL, tile->type, tile->columns, breadth, depth);
    panels.words = carve(from, cb_panels_size(panels), sizeof *panels.words);
    return panels;
}

static cb_storage carve_param(carver *from, const cb_tile *tile, const cb_param *param) {
    cb_storage s = {.param = param, .units = param->rows, .unit_floats = param->columns};
    if (param->kind == CB_MATRIX) {
        const int padded = CB_ROUND_UP(param->columns, tile->rows);
        s.units = CB_CEIL_DIV(param->rows, tile->columns);
        s.unit_floats = cb_panels_at(NULL, CB_F32, tile->columns, param->rows, padded).stride;
    }
    s.units_per_task = (int)CB_MAX(UPDATE_TASK_FLOATS / s.unit_floats, 1);
    for (int slot = 0; slot < (param->frozen ? 1 : CB_SLOTS); slot++)
        s.slots[slot] = carve(from, s.units * s.unit_floats + CB_PANEL_SLACK, sizeof(float));

    if (param->kind == CB_TABLE && !param->frozen)
        s.row_states = carve(from, param->rows, sizeof *s.row_states);
    if (param->kind != CB_MATRIX)
        return s;
    if (tile->type == CB_F32)
        s.forward = (cb_panels){(cb_word *)s.slots[CB_VALUE],
                                s.unit_floats,
                                CB_F32,
                                tile->columns,
                                param->rows,
                                param->columns};
    else
        s.forward = carve_panels(from, tile, param->rows, param->columns);
    if (!param->frozen) {
        s.backward = carve_panels(from, tile, param->columns, s.units * tile->columns);
        s.backward.depth = param->rows;
    }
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

static void carve_workspace(cb_cpu *cpu, const cb_memory_plan *plan, carver *from) {
    size_t partials = CB_MAX(cpu->update_task_count, (size_t)plan->max_rows);
    size_t widest = 0, widest_vector = 0;
    for (size_t i = 0; i < plan->param_count; i++) {
        const cb_param *param = &plan->params[i];
        if (param->kind == CB_VECTOR)
            widest_vector = CB_MAX(widest_vector, (size_t)param->columns);
        if (param->kind != CB_MATRIX)
            continue;
        widest = CB_MAX(widest, (size_t)CB_MAX(param->rows, param->columns));
        const size_t tiles = (size_t)CB_CEIL_DIV(param->columns, cpu->tile.rows) *
                             CB_CEIL_DIV(param->rows, cpu->tile.columns);
        partials = CB_MAX(partials, tiles);
    }
    cpu->partials = carve(from, partials, sizeof *cpu->partials);
    // Enough for the widest activation, packed either way, with any padding.
    const size_t elements = (widest + CB_TILE_MOST) * (plan->max_rows + CB_TILE_MOST);
    const size_t words = elements * cb_type_size(cpu->tile.type) / sizeof(cb_word);
    for (size_t i = 0; i < (cpu->update_task_count > 0 ? CB_COUNT(cpu->packed) : 1); i++)
        cpu->packed[i] = carve(from, words + CB_PANEL_SLACK, sizeof(cb_word));
    cpu->sums = carve(from, plan->max_rows * widest_vector, sizeof *cpu->sums);
    const size_t attention = cb_cpu_attention_scratch(plan->max_length, plan->head_size);
    cpu->scratch_size = CB_MAX(attention, CB_BLOCK_FLOATS);
    cpu->scratch = carve(from, cb_team_threads() * cpu->scratch_size, sizeof *cpu->scratch);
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
            *task++ = (cb_update_task){s, unit};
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
