// The optimiser. It is bound by memory, so it reads each parameter once, and makes the matrices'
// operands in the same pass.
//
// Most rows of a vocabulary are in no batch. Such a row falls behind, and takes the updates that it
// has missed all together, from L1, when it is read or when its turn comes. The arithmetic is the
// same, and so is every bit of the result. LAMB needs every row's direction, so none falls behind.
#include "cpu/state.h"

enum { TASKS_PER_CHORE = 16 }; // clearing and measuring are far lighter than updating

static int end_unit(const cb_update_task *task) {
    return CB_MIN(task->first_unit + task->storage->units_per_task, task->storage->units);
}

static float *unit_of(const cb_storage *s, cb_param_buffer slot, int unit) {
    return s->slots[slot] + unit * s->unit_floats;
}

// Whether a unit may have a gradient.
static bool is_driven(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] == CB_ROW_DRIVEN;
}

static bool has_moments(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] != CB_ROW_STILL;
}

// Whether the unit takes part in this update.
static bool is_due(const cb_cpu *cpu, const cb_storage *s, int unit) {
    return is_driven(s, unit) || cpu->method == CB_LAMB_STEP ||
           (unit / s->units_per_task + cpu->updates) % CB_MOST_BEHIND == 0;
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
    cpu->hits = (cb_hits){0};
    for (size_t i = 0; i < cpu->param_count; i++)
        cpu->storage[i].has_gradient = cpu->storage[i].has_stale_squares = false;
    run_chore((chore){cpu, clear_units});
}

static double gradient_squares(const cb_cpu *cpu, const cb_storage *s, int unit) {
    if (s->param->kind != CB_MATRIX || s->has_stale_squares)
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
        task->bytes += is_due(cpu, s, unit) ? (double)update_bytes(s, unit) : 0;
    }
}

// A step of SGD. NULL stands for zero, as in adam().
static void descend(const cb_adam *rule, bool looks_ahead, float *w, const float *g, float *m,
                    size_t count) {
    const cb_adam r = *rule;
    const float fresh = looks_ahead ? r.clip : 0, held = looks_ahead ? r.beta1 : 1;
    for (size_t i = 0; i < count; i++) {
        const float gradient = g ? g[i] : 0, velocity = m ? r.beta1 * m[i] + gradient * r.clip : 0;
        w[i] = w[i] * r.keep - r.step * (fresh * gradient + held * velocity);
        if (m)
            m[i] = velocity;
    }
}

// `values` holds the weights from element `first` of the slots on.
static void step_floats(const cb_cpu *cpu, const cb_storage *s, uint32_t update, float *values,
                        size_t first, size_t count, bool with_gradient, bool with_moments) {
    const float *g =
        with_gradient && cpu->method != CB_LAMB_STEP ? s->slots[CB_GRADIENT] + first : NULL;
    float *m = with_moments ? s->slots[CB_MOMENT_1] + first : NULL;
    cb_adam rule = cpu->recent_rules[update % CB_MOST_BEHIND];
    if (cpu->method == CB_LAMB_STEP) {
        rule.keep = (float)(1 - cpu->lamb_decay * s->trust);
        rule.step *= s->trust;
    }
    if (s->param->kind == CB_VECTOR)
        rule.keep = 1;
    if (cpu->decays_last)
        rule.step *= rule.keep;
    if (cpu->method == CB_MOMENTUM_STEP || cpu->method == CB_NESTEROV_STEP)
        descend(&rule, cpu->method == CB_NESTEROV_STEP, values, g, m, count);
    else
        cpu->kernels.adam(&rule, values, g, m, m ? s->slots[CB_MOMENT_2] + first : NULL, count);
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
        } else if (is_due(cpu, s, unit)) {
            cb_cpu_catch_up(cpu, s, unit);
            step_row(cpu, s, cpu->updates, unit, is_driven(s, unit));
            if (s->row_updates)
                atomic_store_explicit(&s->row_updates[unit], cpu->updates + 1,
                                      memory_order_relaxed);
        }
    }
    cpu->kernels.stream_fence();
}

typedef struct {
    const cb_cpu *cpu;
    cb_adam rule; // turns a copy of the weights into their direction, negated
} survey;

// `weights` are those from element `first` of the slots on, and stay as they are.
static void survey_floats(const survey *v, cb_update_task *task, const float *weights, size_t first,
                          size_t count, bool with_gradient, bool with_moments) {
    enum { PART = 1024 };
    const cb_kernels *kernels = &v->cpu->kernels;
    float *const *slots = task->storage->slots;
    _Alignas(64) float direction[PART];
    for (size_t at = first; at < first + count; at += PART, weights += PART) {
        const size_t size = CB_MIN(PART, first + count - at);
        memcpy(direction, weights, size * sizeof *weights);
        kernels->adam(&v->rule, direction, with_gradient ? slots[CB_GRADIENT] + at : NULL,
                      with_moments ? slots[CB_MOMENT_1] + at : NULL,
                      with_moments ? slots[CB_MOMENT_2] + at : NULL, size);
        task->weight_squares += kernels->sum_squares(weights, size);
        task->direction_squares += kernels->sum_squares(direction, size);
    }
}

static void survey_task(void *context, size_t index, int thread) {
    const survey *v = context;
    cb_update_task *task = &v->cpu->update_tasks[index];
    const cb_storage *s = task->storage;
    const int width = v->cpu->tile.columns;
    (void)thread;
    task->weight_squares = task->direction_squares = 0;
    cb_square q;
    for (int unit = task->first_unit; unit < end_unit(task); unit++) {
        if (s->param->kind != CB_MATRIX)
            survey_floats(v, task, unit_of(s, CB_VALUE, unit), unit * s->unit_floats,
                          s->unit_floats, is_driven(s, unit), has_moments(s, unit));
        for (int input = 0; s->param->kind == CB_MATRIX && input < s->param->columns;
             input += width) {
            cb_square_open(&q, v->cpu, s, CB_VALUE, unit, input);
            survey_floats(v, task, q.values, q.offset, (size_t)q.inputs * width, s->has_gradient,
                          true);
        }
    }
}

// LAMB's first pass moves the moments and measures. The rule that it leaves for the second holds
// the moments still.
static void find_trusts(cb_cpu *cpu, const cb_optimizer_step *rule, cb_work work) {
    cb_adam *second = &cpu->recent_rules[cpu->updates % CB_MOST_BEHIND];
    survey first = {cpu, *second};
    first.rule.keep = (float)-rule->decay;
    first.rule.step = (float)(1 / rule->correction1);
    cb_parallel_work(work, cpu->update_task_count, survey_task, &first);
    const cb_update_task *end = cpu->update_tasks + cpu->update_task_count;
    for (const cb_update_task *task = cpu->update_tasks; task < end;) {
        cb_storage *s = task->storage;
        double weights = 0, direction = 0;
        for (; task < end && task->storage == s; task++)
            weights += task->weight_squares, direction += task->direction_squares;
        const bool adapts = s->param->kind != CB_VECTOR && weights > 0 && direction > 0;
        s->trust = adapts ? (float)sqrt(weights / direction) : 1;
    }
    second->beta1 = second->beta2 = 1;
    second->rest1 = second->rest2 = 0;
    cpu->lamb_decay = rule->rate * rule->decay;
}

static cb_status update(cb_backend *backend, const cb_optimizer_step *rule,
                        cb_update_result *result, cb_error *err) {
    cb_cpu *cpu = cb_cpu_of(backend);
    (void)err;
    cpu->method = rule->method;
    cpu->decays_last = rule->decays_last;
    run_chore((chore){cpu, measure_units});
    cb_work work = {.name = "update"};
    double squares = 0;
    for (size_t i = 0; i < cpu->update_task_count; i++) {
        squares += cpu->update_tasks[i].squares;
        work.bytes += cpu->update_tasks[i].bytes;
    }
    const double norm = sqrt(squares);
    *result = (cb_update_result){cpu->loss,
                                 norm,
                                 isfinite(cpu->loss) && isfinite(norm),
                                 cpu->hits,
                                 cpu->waiting_seconds,
                                 cpu->summed_bytes};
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
    if (rule->method == CB_LAMB_STEP)
        find_trusts(cpu, rule, work);
    cb_parallel_work(work, cpu->update_task_count, step_task, cpu);
    cpu->updates++;
    return CB_OK;
}

void cb_cpu_fill_update(cb_backend *backend) {
    backend->clear_gradients = clear_gradients;
    backend->update = update;
}
