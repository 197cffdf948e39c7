// The optimizer step. It is bound by memory, so it reads each parameter once, and repacks the
// weight matrices in the same pass. Their part is deferred to the next forward pass
// (deferred_update.c).
//
// Embedding matrices use lazy Adam, as most of their rows are in no batch. Such a row falls behind,
// and takes the steps that it has missed all together, from L1, when it is read or at least every
// CB_MOST_BEHIND steps. Unlike SparseAdam it skips no step, so every bit is dense Adam's. LAMB
// needs every row's direction, so none falls behind.
#include "cpu/state.h"

enum { LIGHT_PASS_GROUP = 16 }; // of the update's work items make one of a light pass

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
    for (int row = item->first_unit; s->param->kind != CB_MATRIX && row < cb_end_unit(item);
         row++) {
        if (!may_have_gradient(s, row))
            continue;
        memset(cb_unit_data(s, CB_GRADIENT, row), 0, s->unit_floats * sizeof(float));
        if (s->row_states)
            s->row_states[row] = CB_ROW_HAS_MOMENTS;
    }
}

static void clear_gradients(cb_backend *backend, bool accumulates) {
    cb_cpu *cpu = cb_cpu_of(backend);
    cpu->accumulates = accumulates;
    cpu->loss = 0;
    cpu->hits = (cb_hits){0};
    for (size_t i = 0; i < cpu->param_count; i++)
        cpu->storage[i].has_gradient = cpu->storage[i].has_stale_squares = false;
    run_light_pass((light_pass){cpu, clear_units});
}

static double gradient_squares(const cb_cpu *cpu, const cb_storage *s, int unit) {
    if (s->param->kind != CB_MATRIX || s->has_stale_squares)
        return may_have_gradient(s, unit)
                   ? cpu->kernels.sum_squares(cb_unit_data(s, CB_GRADIENT, unit), s->unit_floats)
                   : 0;
    const int bands = cb_bands_of(s->ukernel, s->param->columns);
    double squares = 0;
    for (int band = 0; s->has_gradient && band < bands; band++)
        squares += s->gradient_squares[unit * bands + band];
    return squares;
}

// Values and moments are read and written, the gradient is read, and the operands are written.
static size_t update_bytes(const cb_storage *s, int unit) {
    const size_t moments = cb_type_size(s->buffers[CB_MOMENT_1].type) + sizeof(float);
    const size_t gradient = cb_type_size(s->buffers[CB_GRADIENT].type);
    const size_t operands = s->backward.words ? cb_type_size(cb_state_type(s)) : 0; // int8 has two
    return s->unit_floats * (2 * (sizeof(float) + has_moments(s, unit) * moments) +
                             may_have_gradient(s, unit) * gradient + operands);
}

static void measure_units(const cb_cpu *cpu, cb_update_item *item) {
    const cb_storage *s = item->storage;
    item->squares = item->bytes = 0;
    for (int unit = item->first_unit; unit < cb_end_unit(item); unit++) {
        item->squares += gradient_squares(cpu, s, unit);
        item->bytes += is_due(cpu, s, unit) ? (double)update_bytes(s, unit) : 0;
    }
}

// Consecutive weights of a unit, with their gradient and moments. None stands for zero.
typedef struct {
    float *w;
    cb_view g, m;
    float *v;
    int count;
} weight_run;

static weight_run run_of_row(const cb_storage *s, int row, bool with_gradient) {
    const cb_view none = {0};
    return (weight_run){cb_unit_data(s, CB_VALUE, row),
                        with_gradient ? cb_view_at(s->buffers[CB_GRADIENT], row, 0) : none,
                        has_moments(s, row) ? cb_view_at(s->buffers[CB_MOMENT_1], row, 0) : none,
                        cb_unit_data(s, CB_MOMENT_2, row), (int)s->unit_floats};
}

static weight_run run_of_square(const cb_square *q) {
    const cb_storage *s = q->matrix;
    const size_t first = (size_t)q->input * s->ukernel->columns;
    return (weight_run){
        q->values,
        s->had_gradient ? cb_view_at(s->buffers[CB_GRADIENT], q->panel, first) : (cb_view){0},
        cb_view_at(s->buffers[CB_MOMENT_1], q->panel, first),
        cb_unit_data(s, CB_MOMENT_2, q->panel) + first, q->inputs * s->ukernel->columns};
}

// A step of SGD. It has no second moment, so the weight is the noise for rounding the first.
static void sgd(const cb_adam_args *args, bool is_nesterov, weight_run x) {
    const cb_adam_args r = *args;
    const float fresh = is_nesterov ? r.clip : 0, held = is_nesterov ? r.beta1 : 1;
    for (int i = 0; i < x.count; i++) {
        const float gradient = x.g.data ? cb_view_get(x.g, 0, i) : 0;
        const float velocity = x.m.data ? r.beta1 * cb_view_get(x.m, 0, i) + gradient * r.clip : 0;
        x.w[i] = x.w[i] * r.keep - r.step * (fresh * gradient + held * velocity);
        if (x.m.data)
            cb_view_set(x.m, 0, i,
                        x.m.type == CB_BF16 ? cb_bf16_round_stochastically(velocity, x.w[i])
                                            : velocity);
    }
}

static void step_run(const cb_cpu *cpu, const cb_storage *s, uint32_t update, weight_run x) {
    cb_adam_args args = cpu->recent_steps[update % CB_MOST_BEHIND];
    if (cpu->method == CB_LAMB_STEP) {
        args.keep = (float)(1 - cpu->lamb_decay * s->trust_ratio);
        args.step *= s->trust_ratio;
        x.g.data = NULL; // the moments have taken it in
    }
    if (s->param->kind == CB_VECTOR)
        args.keep = 1;
    if (cpu->decays_last)
        args.step *= args.keep;
    if (cpu->method == CB_MOMENTUM_STEP || cpu->method == CB_NESTEROV_STEP)
        sgd(&args, cpu->method == CB_NESTEROV_STEP, x);
    else
        cpu->kernels.adam(&args, x.w, x.g, x.m, x.v, x.count);
}

void cb_cpu_catch_up(const cb_cpu *cpu, const cb_storage *s, int row) {
    if (!s->row_updates || s->row_updates[row] == cpu->updates)
        return;
    uint32_t update = atomic_exchange(&s->row_updates[row], cpu->updates);
    for (; update != cpu->updates; update++)
        step_run(cpu, s, update, run_of_row(s, row, false));
}

// A square at a time, which is still in L1 when it is repacked.
void cb_cpu_update_panel(const cb_cpu *cpu, const cb_storage *s, int panel, int first, int end) {
    cb_square q;
    for (int input = first; input < end; input += s->ukernel->columns) {
        cb_square_open(&q, cpu, s, CB_VALUE, panel, input);
        step_run(cpu, s, cpu->updates - 1, run_of_square(&q));
        cb_square_close(&q, cpu);
    }
    if (end == s->param->columns)
        cb_panel_close(cpu, s, panel);
}

// Vectors and embedding matrices.
static void step_rows(void *context, size_t index, int thread) {
    const cb_cpu *cpu = context;
    const cb_update_item *item = &cpu->update_items[index];
    const cb_storage *s = item->storage;
    (void)thread;
    for (int row = item->first_unit; !cb_is_deferred(item) && row < cb_end_unit(item); row++) {
        if (!is_due(cpu, s, row))
            continue;
        cb_cpu_catch_up(cpu, s, row);
        step_run(cpu, s, cpu->updates, run_of_row(s, row, may_have_gradient(s, row)));
        if (s->row_updates)
            atomic_store_explicit(&s->row_updates[row], cpu->updates + 1, memory_order_relaxed);
    }
}

typedef struct {
    const cb_cpu *cpu;
    cb_adam_args args; // turns a copy of the weights into their direction, negated
} lamb_pass;

// The weights stay as they are.
static void add_lamb_norms(const lamb_pass *v, cb_update_item *item, weight_run x) {
    enum { CHUNK = 1024 };
    const cb_kernels *kernels = &v->cpu->kernels;
    _Alignas(64) float direction[CHUNK];
    for (int at = 0; at < x.count; at += CHUNK) {
        const int size = CB_MIN(CHUNK, x.count - at);
        memcpy(direction, x.w + at, size * sizeof *x.w);
        kernels->adam(&v->args, direction, cb_view_at(x.g, 0, at), cb_view_at(x.m, 0, at), x.v + at,
                      size);
        item->weight_squares += kernels->sum_squares(x.w + at, size);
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
    for (int unit = item->first_unit; unit < cb_end_unit(item); unit++) {
        if (s->param->kind != CB_MATRIX)
            add_lamb_norms(v, item, run_of_row(s, unit, may_have_gradient(s, unit)));
        for (int input = 0; s->param->kind == CB_MATRIX && input < s->param->columns;
             input += width) {
            cb_square_open(&q, v->cpu, s, CB_VALUE, unit, input);
            add_lamb_norms(v, item, run_of_square(&q));
        }
    }
}

// LAMB's norm pass updates the moments, and takes the norms of the weights and of their directions.
// The arguments that it leaves for the second pass keep the moments as they are.
static void find_trust_ratios(cb_cpu *cpu, const cb_optimizer_step *step) {
    cb_adam_args *second = &cpu->recent_steps[cpu->updates % CB_MOST_BEHIND];
    lamb_pass first = {cpu, *second};
    first.args.keep = (float)-step->decay;
    first.args.step = (float)(1 / step->correction1);
    cb_parallel_work((cb_work){.name = "optimizer step"}, cpu->update_item_count, lamb_norms_item,
                     &first);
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
    cb_cpu_finish_update(cpu);
    cpu->method = step->method;
    cpu->decays_last = step->decays_last;
    run_light_pass((light_pass){cpu, measure_units});
    cb_work work = {.name = "optimizer step"};
    double squares = 0;
    for (size_t i = 0; i < cpu->update_item_count; i++) {
        squares += cpu->update_items[i].squares;
        work.bytes += cb_is_deferred(&cpu->update_items[i]) ? 0 : cpu->update_items[i].bytes;
    }
    work.memory_bytes = work.bytes;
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
    for (size_t i = 0; i < cpu->param_count; i++)
        cpu->storage[i].had_gradient = cpu->storage[i].has_gradient;
    if (step->method == CB_LAMB_STEP)
        find_trust_ratios(cpu, step);
    cb_parallel_work(work, cpu->update_item_count, step_rows, cpu);
    cpu->updates++;
    cpu->claimed_items = cpu->updated_items = 0;
    return CB_OK;
}

void cb_cpu_fill_optimizer(cb_backend *backend) {
    backend->clear_gradients = clear_gradients;
    backend->update = update;
}
