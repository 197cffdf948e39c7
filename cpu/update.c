// The optimiser. It is bound by memory, so it reads each parameter once, and makes the matrices'
// operands in the same pass.
#include "cpu/state.h"

static int end_unit(const cb_update_task *task) {
    return CB_MIN(task->first_unit + task->storage->units_per_task, task->storage->units);
}

static float *unit_of(const cb_storage *s, cb_slot slot, int unit) {
    return s->slots[slot] + unit * s->unit_floats;
}

// Whether a vector, or a table's row, may have a gradient.
static bool is_driven(const cb_storage *s, int row) {
    return !s->row_states || s->row_states[row] == CB_ROW_DRIVEN;
}

static void clear_task(void *context, size_t index, int thread) {
    const cb_update_task *task = &((const cb_cpu *)context)->update_tasks[index];
    const cb_storage *s = task->storage;
    (void)thread;
    for (int row = task->first_unit; s->param->kind != CB_MATRIX && row < end_unit(task); row++) {
        if (!is_driven(s, row))
            continue;
        memset(unit_of(s, CB_GRADIENT, row), 0, s->unit_floats * sizeof(float));
        if (s->row_states)
            s->row_states[row] = CB_ROW_COASTING;
    }
}

static void clear_gradients(cb_backend *backend) {
    cb_cpu *cpu = cb_cpu_of(backend);
    cpu->loss = 0;
    for (size_t i = 0; i < cpu->param_count; i++) {
        cpu->storage[i].has_gradient = false;
        cpu->storage[i].gradient_squares = 0;
    }
    cb_parallel_for(cpu->update_task_count, clear_task, cpu);
}

static void squares_task(void *context, size_t index, int thread) {
    const cb_cpu *cpu = context;
    const cb_update_task *task = &cpu->update_tasks[index];
    const cb_storage *s = task->storage;
    (void)thread;
    double squares = task->first_unit == 0 ? s->gradient_squares : 0;
    for (int row = task->first_unit; s->param->kind != CB_MATRIX && row < end_unit(task); row++)
        if (is_driven(s, row))
            squares += cpu->kernels.sum_squares(unit_of(s, CB_GRADIENT, row), s->unit_floats);
    cpu->partials[index] = squares;
}

static double gradient_norm(cb_cpu *cpu) {
    cb_parallel_for(cpu->update_task_count, squares_task, cpu);
    double squares = 0;
    for (size_t i = 0; i < cpu->update_task_count; i++)
        squares += cpu->partials[i];
    return sqrt(squares);
}

typedef struct {
    const cb_cpu *cpu;
    cb_adam decayed, undecayed;
} job;

static void step_floats(const job *j, const cb_storage *s, size_t first, size_t count,
                        bool has_gradient, bool has_moments) {
    float *const *slots = s->slots;
    j->cpu->kernels.adam(s->param->kind == CB_VECTOR ? &j->undecayed : &j->decayed,
                         slots[CB_VALUE] + first, has_gradient ? slots[CB_GRADIENT] + first : NULL,
                         has_moments ? slots[CB_MOMENT_1] + first : NULL,
                         has_moments ? slots[CB_MOMENT_2] + first : NULL, count);
}

// A square at a time, which is still in L1 when the operands are made from it.
static void step_panel(const job *j, const cb_storage *s, int panel) {
    const int width = j->cpu->tile.columns, inputs = s->param->columns;
    for (int input = 0; input < inputs; input += width) {
        const int count = CB_MIN(width, inputs - input);
        step_floats(j, s, panel * s->unit_floats + (size_t)input * width, (size_t)count * width,
                    s->has_gradient, true);
        cb_cpu_derive_operands(j->cpu, s, panel, input, count);
    }
}

static void step_task(void *context, size_t index, int thread) {
    const job *j = context;
    const cb_update_task *task = &j->cpu->update_tasks[index];
    const cb_storage *s = task->storage;
    (void)thread;
    for (int unit = task->first_unit; unit < end_unit(task); unit++) {
        if (s->param->kind == CB_MATRIX)
            step_panel(j, s, unit);
        else
            step_floats(j, s, unit * s->unit_floats, s->unit_floats, is_driven(s, unit),
                        !s->row_states || s->row_states[unit] != CB_ROW_STILL);
    }
    j->cpu->kernels.stream_fence();
}

static cb_status update(cb_backend *backend, const cb_update_rule *rule, cb_update_result *result,
                        cb_error *err) {
    cb_cpu *cpu = cb_cpu_of(backend);
    (void)err;
    const double norm = gradient_norm(cpu);
    *result = (cb_update_result){cpu->loss, norm, isfinite(cpu->loss) && isfinite(norm)};
    if (!result->applied)
        return CB_OK;

    job j = {.cpu = cpu,
             .undecayed = {.clip = rule->clip > 0 ? (float)fmin(1, rule->clip / (norm + 1e-6)) : 1,
                           .beta1 = (float)rule->beta1,
                           .beta2 = (float)rule->beta2,
                           .rest1 = (float)(1 - rule->beta1),
                           .rest2 = (float)(1 - rule->beta2),
                           .keep = 1,
                           .step = (float)(rule->rate / rule->correction1),
                           .unbias = (float)(1 / sqrt(rule->correction2)),
                           .epsilon = (float)rule->epsilon}};
    j.decayed = j.undecayed;
    j.decayed.keep = (float)(1 - rule->rate * rule->decay);
    cb_parallel_for(cpu->update_task_count, step_task, &j);
    return CB_OK;
}

void cb_cpu_fill_update(cb_backend *backend) {
    backend->clear_gradients = clear_gradients;
    backend->update = update;
}
