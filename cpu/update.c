// The optimiser. It is bound by memory, so it reads each parameter once, and makes the matrices'
// operands in the same pass.
//
// Most rows of a vocabulary are in no batch. Such a row falls behind, and takes the updates that it
// has missed all together, from L1, when it is read or when its turn comes. The arithmetic is the
// same, and so is every bit of the result.
#include "cpu/state.h"

enum { TASKS_PER_CHORE = 16 }; // clearing and measuring are far lighter than updating

static int end_unit(const cb_update_task *task) {
    return CB_MIN(task->first_unit + task->storage->units_per_task, task->storage->units);
}

static float *unit_of(const cb_storage *s, cb_slot slot, int unit) {
    return s->slots[slot] + unit * s->unit_floats;
}

// Whether a unit may have a gradient.
static bool is_driven(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] == CB_ROW_DRIVEN;
}

static bool has_moments(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] != CB_ROW_STILL;
}

// Whether the unit takes part in the update that has this number.
static bool is_due(const cb_storage *s, int unit, uint32_t update) {
    return is_driven(s, unit) || (unit / s->units_per_task + update) % CB_MOST_BEHIND == 0;
}

typedef struct {
    cb_cpu *cpu;
    void (*tend)(const cb_cpu *cpu, cb_update_task *task);
} chore;

static void chore_task(void *context, size_t index, int thread) {
    const chore *c = context;
    (void)thread;
    const size_t end = CB_MIN((index + 1) * TASKS_PER_CHORE, c->cpu->update_task_count);
    for (size_t i = index * TASKS_PER_CHORE; i < end; i++)
        c->tend(c->cpu, &c->cpu->update_tasks[i]);
}

static void run_chore(chore c) {
    cb_parallel_work((cb_work){.name = "gradient norm and clearing"},
                     CB_CEIL_DIV(c.cpu->update_task_count, TASKS_PER_CHORE), chore_task, &c);
}

static void clear_units(const cb_cpu *cpu, cb_update_task *task) {
    const cb_storage *s = task->storage;
    (void)cpu;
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
    for (size_t i = 0; i < cpu->param_count; i++)
        cpu->storage[i].has_gradient = false;
    run_chore((chore){cpu, clear_units});
}

static double gradient_squares(const cb_cpu *cpu, const cb_storage *s, int unit) {
    if (s->param->kind != CB_MATRIX)
        return is_driven(s, unit)
                   ? cpu->kernels.sum_squares(unit_of(s, CB_GRADIENT, unit), s->unit_floats)
                   : 0;
    const int bands = cb_bands_of(&cpu->tile, s->param->columns);
    double squares = 0;
    for (int band = 0; s->has_gradient && band < bands; band++)
        squares += s->gradient_squares[unit * bands + band];
    return squares;
}

// What updating a unit reads and writes.
static size_t update_bytes(const cb_storage *s, int unit) {
    const size_t floats = 2 + 4 * has_moments(s, unit) + is_driven(s, unit);
    const size_t operand = s->backward.words ? cb_type_size(s->backward.type) : 0;
    return s->unit_floats * (floats * sizeof(float) + operand);
}

static void measure_units(const cb_cpu *cpu, cb_update_task *task) {
    const cb_storage *s = task->storage;
    task->squares = task->bytes = 0;
    for (int unit = task->first_unit; unit < end_unit(task); unit++) {
        task->squares += gradient_squares(cpu, s, unit);
        task->bytes += is_due(s, unit, cpu->updates) ? (double)update_bytes(s, unit) : 0;
    }
}

// `values` holds the weights from element `first` of the slots on.
static void step_floats(const cb_cpu *cpu, const cb_storage *s, uint32_t update, float *values,
                        size_t first, size_t count, bool with_gradient, bool with_moments) {
    cb_adam rule = cpu->recent_rules[update % CB_MOST_BEHIND];
    if (s->param->kind == CB_VECTOR)
        rule.keep = 1;
    cpu->kernels.adam(&rule, values, with_gradient ? s->slots[CB_GRADIENT] + first : NULL,
                      with_moments ? s->slots[CB_MOMENT_1] + first : NULL,
                      with_moments ? s->slots[CB_MOMENT_2] + first : NULL, count);
}

static void step_row(const cb_cpu *cpu, const cb_storage *s, uint32_t update, int row,
                     bool with_gradient) {
    step_floats(cpu, s, update, unit_of(s, CB_VALUE, row), row * s->unit_floats, s->unit_floats,
                with_gradient, has_moments(s, row));
}

void cb_cpu_catch_up(const cb_cpu *cpu, const cb_storage *s, int row) {
    if (!s->row_updates || s->row_updates[row] == cpu->updates)
        return;
    uint32_t update = atomic_exchange(&s->row_updates[row], cpu->updates);
    for (; update != cpu->updates; update++)
        step_row(cpu, s, update, row, false);
}

// A square at a time, which is still in L1 when the operands are made from it.
static void step_panel(const cb_cpu *cpu, const cb_storage *s, int panel) {
    const int width = cpu->tile.columns;
    cb_square q;
    for (int input = 0; input < s->param->columns; input += width) {
        cb_square_open(&q, cpu, s, CB_VALUE, panel, input);
        step_floats(cpu, s, cpu->updates, q.values, q.offset, (size_t)q.inputs * width,
                    s->has_gradient, true);
        cb_square_close(&q, cpu);
    }
}

static void step_task(void *context, size_t index, int thread) {
    const cb_cpu *cpu = context;
    const cb_update_task *task = &cpu->update_tasks[index];
    const cb_storage *s = task->storage;
    (void)thread;
    for (int unit = task->first_unit; unit < end_unit(task); unit++) {
        if (s->param->kind == CB_MATRIX) {
            step_panel(cpu, s, unit);
        } else if (is_due(s, unit, cpu->updates)) {
            cb_cpu_catch_up(cpu, s, unit);
            step_row(cpu, s, cpu->updates, unit, is_driven(s, unit));
            if (s->row_updates)
                atomic_store_explicit(&s->row_updates[unit], cpu->updates + 1,
                                      memory_order_relaxed);
        }
    }
    cpu->kernels.stream_fence();
}

static cb_status update(cb_backend *backend, const cb_update_rule *rule, cb_update_result *result,
                        cb_error *err) {
    cb_cpu *cpu = cb_cpu_of(backend);
    (void)err;
    run_chore((chore){cpu, measure_units});
    cb_work work = {.name = "update"};
    double squares = 0;
    for (size_t i = 0; i < cpu->update_task_count; i++) {
        squares += cpu->update_tasks[i].squares;
        work.bytes += cpu->update_tasks[i].bytes;
    }
    const double norm = sqrt(squares);
    *result = (cb_update_result){cpu->loss, norm, isfinite(cpu->loss) && isfinite(norm)};
    if (!result->applied)
        return CB_OK;

    cpu->recent_rules[cpu->updates % CB_MOST_BEHIND] =
        (cb_adam){.clip = rule->clip > 0 ? (float)fmin(1, rule->clip / (norm + 1e-6)) : 1,
                  .beta1 = (float)rule->beta1,
                  .beta2 = (float)rule->beta2,
                  .rest1 = (float)(1 - rule->beta1),
                  .rest2 = (float)(1 - rule->beta2),
                  .keep = (float)(1 - rule->rate * rule->decay),
                  .step = (float)(rule->rate / rule->correction1),
                  .unbias = (float)(1 / sqrt(rule->correction2)),
                  .epsilon = (float)rule->epsilon};
    cb_parallel_work(work, cpu->update_task_count, step_task, cpu);
    cpu->updates++;
    return CB_OK;
}

void cb_cpu_fill_update(cb_backend *backend) {
    backend->clear_gradients = clear_gradients;
    backend->update = update;
}
