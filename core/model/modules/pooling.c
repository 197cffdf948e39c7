#include "core/model/modules/pooling.h"

#include "core/base/arithmetic.h"

const char *const CB_POOLING_NAMES[] = {"cls",          "max",       "mean", "mean_sqrt_len_tokens",
                                        "weightedmean", "lasttoken", NULL};

int cb_pooling_width(const cb_pooling *p) {
    return p->module_count > 0 ? p->modules[p->module_count - 1].outputs
                               : p->mode_count * p->hidden;
}

bool cb_pooling_normalizes(const cb_pooling *p) {
    return p->module_count > 0 && p->modules[p->module_count - 1].kind == CB_NORMALIZE_MODULE;
}

// A module's input and its output.
size_t cb_pooling_room(const cb_pooling *p) {
    int widest = p->mode_count * p->hidden;
    for (int i = 0; i < p->module_count; i++)
        widest = CB_MAX(widest, p->modules[i].outputs);
    return 2 * (size_t)widest;
}

// ---- Pooling

static void take_maximum(const float *states, int first, int length, int hidden, float *to) {
    for (int i = first + 1; i < length; i++)
        for (int j = 0; j < hidden; j++)
            to[j] = CB_MAX(to[j], states[(size_t)i * hidden + j]);
}

// A weighted mean weighs each token by its position, from 1.
static void take_mean(cb_pooling_mode mode, const float *states, int first, int length, int hidden,
                      float *to) {
    float total = 0;
    memset(to, 0, hidden * sizeof *to);
    for (int i = first; i < length; i++) {
        const float weight = mode == CB_POOL_WEIGHTED_MEAN ? (float)(i + 1) : 1;
        const float *state = states + (size_t)i * hidden;
        total += weight;
#pragma omp simd
        for (int j = 0; j < hidden; j++)
            to[j] += weight * state[j];
    }
    const float divisor = mode == CB_POOL_MEAN_SQRT_LENGTH ? sqrtf(total) : total;
    for (int j = 0; j < hidden; j++)
        to[j] /= divisor;
}

static void pool(cb_pooling_mode mode, const float *states, int first, int length, int hidden,
                 float *to) {
    memcpy(to, states + (size_t)(mode == CB_POOL_LAST ? length - 1 : first) * hidden,
           hidden * sizeof *to);
    if (mode == CB_POOL_MAX)
        take_maximum(states, first, length, hidden, to);
    else if (mode != CB_POOL_CLS && mode != CB_POOL_LAST)
        take_mean(mode, states, first, length, hidden, to);
}

// ---- Modules

static double dot(const float *a, const float *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

void cb_normalize_vector(float *x, int width) {
    const double norm = fmax(sqrt(dot(x, x, width)), 1e-12);
    for (int i = 0; i < width; i++)
        x[i] = (float)(x[i] / norm);
}

static void layer_norm(const cb_module *m, float *x) {
    double mean = 0;
    for (int i = 0; i < m->inputs; i++)
        mean += x[i] / (double)m->inputs;
    for (int i = 0; i < m->inputs; i++)
        x[i] = (float)(x[i] - mean);
    const double rstd = 1 / sqrt(dot(x, x, m->inputs) / m->inputs + 1e-5);
    for (int i = 0; i < m->inputs; i++)
        x[i] = (float)(x[i] * rstd * m->weight[i] + m->bias[i]);
}

static void dense(const cb_module *m, float *x, float *scratch) {
    for (int i = 0; i < m->outputs; i++) {
        const size_t row = (size_t)i * m->inputs;
        const double sum = dot(m->weight + row, x, m->inputs) + (m->bias ? m->bias[i] : 0);
        const double residual = !m->has_residual ? 0
                                : m->shortcut    ? dot(m->shortcut + row, x, m->inputs)
                                                 : x[i];
        scratch[i] = (float)(cb_module_activate(m->activation, sum) + residual);
    }
    memcpy(x, scratch, m->outputs * sizeof *x);
}

void cb_pooling_apply(const cb_pooling *p, const float *states, int first, int length,
                      float *room) {
    for (int i = 0; i < p->mode_count; i++)
        pool(p->modes[i], states, first, length, p->hidden, room + (size_t)i * p->hidden);
    for (const cb_module *m = p->modules; m < p->modules + p->module_count; m++) {
        if (m->kind == CB_DENSE_MODULE)
            dense(m, room, room + cb_pooling_room(p) / 2);
        else if (m->kind == CB_LAYER_NORM_MODULE)
            layer_norm(m, room);
        else
            cb_normalize_vector(room, m->inputs);
    }
}
