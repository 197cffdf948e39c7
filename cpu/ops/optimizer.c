// The optimizer step. It is bound by memory, so it reads each parameter once, and repacks the
// weight matrices in the same pass.
//
// Embedding matrices use lazy Adam, as most of their rows are in no batch. Such a row falls behind,
// and takes the steps that it has missed all together, from L1, when it is read or at least every
// CB_MOST_BEHIND steps. Unlike SparseAdam it skips no step, so every bit is dense Adam's. LAMB
// needs every row's direction, so none falls behind.
#include "cpu/state.h"

enum { LIGHT_PASS_GROUP = 16 }; // of the update's work items make one of a light pass

static int end_unit(const cb_update_item *item) {
    return CB_MIN(item->first_unit + item->storage->units_per_item, item->storage->units);
}

static float *unit_of(const cb_storage *s, cb_param_buffer buffer, int unit) {
    return s->buffers[buffer] + unit * s->unit_floats;
}

static bool may_have_gradient(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] == CB_ROW_HAS_GRADIENT;
}

static bool has_moments(const cb_storage *s, int unit) {
    return !s->row_states || s->row_states[unit] != CB_ROW_NEVER_USED;
}

// Whether the unit is updated in this step.
static bool is_due(const cb_cpu *cpu, const cb_storage *s, int unit) {
    return may_have_gradient(s, unit) || cpu->method == CB_LAMB_STEP ||
           (unit / s->units_per_item + cpu->updates) % CB_MOST_BEHIND == 0;
}

// Clearing the gradients, or taking their norm: far less work than the update.
typedef struct {
    cb_cpu *cpu;
    void (*visit)(const cb_cpu *cpu, cb_update_item *item);
} light_pass;

static void light_pass_item(void *context, size_t index, int thread) {
    const light_pass *pass = context;
    (void)thread;
    const size_t end = CB_MIN((index + 1) * LIGHT_PASS_GROUP, pass->cpu->update_item_count);
    for (size_t i = index * LIGHT_PASS_GROUP; i < end; i++)
        pass->visit(pass->cpu, &pass->cpu->update_items[i]);
}

static void run_light_pass(light_pass pass) {
    cb_parallel_work((cb_work){.name = "gradient norm and clearing"},
                     CB_CEIL_DIV(pass.cpu->update_item_count, LIGHT_PASS_GROUP), light_pass_item,
                     &pass);
}

static void clear_units(const cb_cpu *cpu, cb_update_item *item) {
    const cb_storage *s = item->storage;
    (void)cpu;
    for (int row = item->first_unit; s->param->kind != CB_MATRIX && row < end_unit(item); row++) {
        if (!may_have_gradient(s, row))
            continue;
        memset(unit_of(s, CB_GRADIENT, row), 0, s->unit_floats * sizeof(float));
        if (s->row_states)
            s->row_states[row] = CB_ROW_HAS_MOMENTS;
    }
}

static void clear_gradients(cb_backend *backend) {
    cb_cpu *cpu = cb_cpu_of(backend);
    cpu->loss = 0;
    cpu->hits = (cb_hits){0};
    for (size_t i = 0; i < cpu->param_count; i++)
        cpu->storage[i].has_gradient = cpu->storage[i].has_stale_squares = false;
    run_light_pass((light_pass){cpu, clear_units});
}

static double gradient_squares(const cb_cpu *cpu, const cb_storage *s, int unit) {
    if (s->param->kind != CB_MATRIX || s->has_stale_squares)
        return may_have_gradient(s, unit)
                   ? cpu->kernels.sum_squares(unit_of(s, CB_GRADIENT, unit), s->unit_floats)
                   : 0;
    const int bands = cb_bands_of(s->ukernel, s->param->columns);
    double squares = 0;
    for (int band = 0; s->has_gradient && band < bands; band++)
        squares += s->gradient_squares[unit * bands + band];
    return squares;
}

// What updating a unit reads and writes.
static size_t update_bytes(const cb_storage *s, int unit) {
    const size_t floats = 2 + 4 * has_moments(s, unit) + may_have_gradient(s, unit);
    const size_t operand = !s->backward.words           ? 0
                           : s->backward.type == CB_F32 ? 4
                                                        : 2; // int8 has two
    return s->unit_floats * (floats * sizeof(float) + operand);
}

static void measure_units(const cb_cpu *cpu, cb_update_item *item) {
    const cb_storage *s = item->storage;
    item->squares = item->bytes = 0;
    for (int unit = item->first_unit; unit < end_unit(item); unit++) {
        item->squares += gradient_squares(cpu, s, unit);
        item->bytes += is_due(cpu, s, unit) ? (double)update_bytes(s, unit) : 0;
    }
}

// A step of SGD. NULL stands for zero, as in adam().
static void sgd(const cb_adam_args *args, bool is_nesterov, float *w, const float *g, float *m,
                size_t count) {
    const cb_adam_args r = *args;
    const float fresh = is_nesterov ? r.clip : 0, held = is_nesterov ? r.beta1 : 1;
    for (size_t i = 0; i < count; i++) {
        const float gradient = g ? g[i] : 0, velocity = m ? r.beta1 * m[i] + gradient * r.clip : 0;
        w[i] = w[i] * r.keep - r.step * (fresh * gradient + held * velocity);
        if (m)
            m[i] = velocity;
    }
}

// `values` holds the weights from element `first` of the buffers on.
static void step_floats(const cb_cpu *cpu, const cb_storage *s, uint32_t update, float *values,
                        size_t first, size_t count, bool with_gradient, bool with_moments) {
    const float *g =
        with_gradient && cpu->method != CB_LAMB_STEP ? s->buffers[CB_GRADIENT] + first : NULL;
    float *m = with_moments ? s->buffers[CB_MOMENT_1] + first : NULL;
    cb_adam_args args = cpu->recent_steps[update % CB_MOST_BEHIND];
    if (cpu->method == CB_LAMB_STEP) {
        args.keep = (float)(1 - cpu->lamb_decay * s->trust_ratio);
        args.step *= s->trust_ratio;
    }
    if (s->param->kind == CB_VECTOR)
        args.keep = 1;
    if (cpu->decays_last)
        args.step *= args.keep;
    if (cpu->method == CB_MOMENTUM_STEP || cpu->method == CB_NESTEROV_STEP)
        sgd(&args, cpu->method == CB_NESTEROV_STEP, values, g, m, count);
    else
        cpu->kernels.adam(&args, values, g, m, m ? s->buffers[CB_MOMENT_2] + first : NULL, count);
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

// A square at a time, which is still in L1 when it is repacked.
static void step_panel(const cb_cpu *cpu, const cb_storage *s, int panel) {
    const int width = s->ukernel->columns;
    cb_square q;
    for (int input = 0; input < s->param->columns; input += width) {
        cb_square_open(&q, cpu, s, CB_VALUE, panel, input);
        step_floats(cpu, s, cpu->updates, q.values, q.offset, (size_t)q.inputs * width,
                    s->has_gradient, true);
        cb_square_close(&q, cpu);
    }
    cb_panel_close(cpu, s, panel);
}

static void step_item(void *context, size_t index, int thread) {
    const cb_cpu *cpu = context;
    const cb_update_item *item = &cpu->update_items[index];
    const cb_storage *s = item->storage;
    (void)thread;
    for (int unit = item->first_unit; unit < end_unit(item); unit++) {
        if (s->param->kind == CB_MATRIX) {
            step_panel(cpu, s, unit);
        } else if (is_due(cpu, s, unit)) {
            cb_cpu_catch_up(cpu, s, unit);
            step_row(cpu, s, cpu->updates, unit, may_have_gradient(s, unit));
            if (s->row_updates)
                atomic_store_explicit(&s->row_updates[unit], cpu->updates + 1,
                                      memory_order_relaxed);
        }
    }
    cpu->kernels.stream_fence();
}

typedef struct {
    const cb_cpu *cpu;
    cb_adam_args args; // turns a copy of the weights into their direction, negated
} lamb_pass;

// `weights` are those from element `first` of the buffers on, and stay as they are.
static void add_lamb_norms(const lamb_pass *v, cb_update_item *item, const float *weights,
                           size_t first, size_t count, bool with_gradient, bool with_moments) {
    enum { CHUNK = 1024 };
    const cb_kernels *kernels = &v->cpu->kernels;
    float *const *buffers = item->storage->buffers;
    _Alignas(64) float direction[CHUNK];
    for (size_t at = first; at < first + count; at += CHUNK, weights += CHUNK) {
        const size_t size = CB_MIN(CHUNK, first + count - at);
        memcpy(direction, weights, size * sizeof *weights);
        kernels->adam(&v->args, direction, with_gradient ? buffers[CB_GRADIENT] + at : NULL,
                      with_moments ? buffers[CB_MOMENT_1] + at : NULL,
                      with_moments ? buffers[CB_MOMENT_2] + at : NULL, size);
        item->weight_squares += kernels->sum_squares(weights, size);
        item->direction_squares += kernels->sum_squares(direction, size);
    }
}

static void lamb_norms_item(void *context, size_t index, int thread) {
    const lamb_pass *v = context;
    cb_update_item *item = &v->cpu->update_items[index];
    const cb_storage *s = item->storage;
    const int width = s->ukernel->columns;
    (void)thread;
    item->weight_squares = item->direction_squares = 0;
    cb_square q;
    for (int unit = item->first_unit; unit < end_unit(item); unit++) {
        if (s->param->kind != CB_MATRIX)
            add_lamb_norms(v, item, unit_of(s, CB_VALUE, unit), unit * s->unit_floats,
                           s->unit_floats, may_have_gradient(s, unit), has_moments(s, unit));
        for (int input = 0; s->param->kind == CB_MATRIX && input < s->param->columns;
             input += width) {
            cb_square_open(&q, v->cpu, s, CB_VALUE, unit, input);
            add_lamb_norms(v, item, q.values, q.offset, (size_t)q.inputs * width, s->has_gradient,
                           true);
        }
    }
}

// LAMB's norm pass updates the moments, and takes the norms of the weights and of their directions.
// The arguments that it leaves for the second pass keep the moments as they are.
static void find_trust_ratios(cb_cpu *cpu, const cb_optimizer_step *step, cb_work work) {
    cb_adam_args *second = &cpu->recent_steps[cpu->updates % CB_MOST_BEHIND];
    lamb_pass first = {cpu, *second};
    first.args.keep = (float)-step->decay;
    first.args.step = (float)(1 / step->correction1);
    cb_parallel_work(work, cpu->update_item_count, lamb_norms_item, &first);
    const cb_update_item *end = cpu->update_items + cpu->update_item_count;
    for (const cb_update_item *item = cpu->update_items; item < end;) {
        cb_storage *s = item->storage;
        double weights = 0, direction = 0;
        for (; item < end && item->storage == s; item++)
            weights += item->weight_squares, direction += item->direction_squares;
        const bool adapts = s->param->kind != CB_VECTOR && weights > 0 && direction > 0;
        s->trust_ratio = adapts ? (float)sqrt(weights / direction) : 1;
    }
    second->beta1 = second->beta2 = 1;
    second->rest1 = second->rest2 = 0;
    cpu->lamb_decay = step->rate * step->decay;
}

static cb_status update(cb_backend *backend, const cb_optimizer_step *step,
                        cb_update_result *result, cb_error *err) {
    cb_cpu *cpu = cb_cpu_of(backend);
    (void)err;
    cpu->method = step->method;
    cpu->decays_last = step->decays_last;
    run_light_pass((light_pass){cpu, measure_units});
    cb_work work = {.name = "optimizer step", .is_bound_by_memory = true};
    double squares = 0;
    for (size_t i = 0; i < cpu->update_item_count; i++) {
        squares += cpu->update_items[i].squares;
        work.bytes += cpu->update_items[i].bytes;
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

    cpu->recent_steps[cpu->updates % CB_MOST_BEHIND] =
        (cb_adam_args){.clip = step->clip > 0 ? (float)fmin(1, step->clip / (norm + 1e-6)) : 1,
                       .beta1 = (float)step->beta1,
                       .beta2 = (float)step->beta2,
                       .rest1 = (float)(1 - step->beta1),
                       .rest2 = (float)(1 - step->beta2),
                       .keep = (float)(1 - step->rate * step->decay),
                       .step = (float)(step->rate / step->correction1),
                       .unbias = (float)(1 / sqrt(step->correction2)),
                       .epsilon = (float)step->epsilon};
    if (step->method == CB_LAMB_STEP)
        find_trust_ratios(cpu, step, work);
    cb_parallel_work(work, cpu->update_item_count, step_item, cpu);
    cpu->updates++;
    return CB_OK;
}

void cb_cpu_fill_optimizer(cb_backend *backend) {
    backend->clear_gradients = clear_gradients;
    backend->update = update;
}
