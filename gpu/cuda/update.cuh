// The optimizer step. The device itself decides whether to clip or skip, so the host waits only
// once.
#pragma once

#include "gpu/cuda/ranks.cuh"

namespace cb {

// A cb_optimizer_step in the kernels' terms.
struct step_args {
    cb_method method;
    bool decays_last;
    float rate, decay, beta1, beta2, rest1, rest2, unbias1, unbias2, epsilon;
};

__global__ void squares_kernel(int count, const chunk *chunks, float *squares) {
    if (item() >= count)
        return;
    const chunk c = chunks[item()];
    float sum = 0;
    for (int i = lane(); i < c.count; i += LANES)
        sum += c.at.buffers[CB_GRADIENT][i] * c.at.buffers[CB_GRADIENT][i];
    sum = warp_sum(sum);
    if (lane() == 0)
        squares[2 * item()] = sum;
}

// Of every second number.
__device__ inline double sum_of_chunks(const float *squares, int count) {
    double sum = 0;
    for (int i = lane(); i < count; i += LANES)
        sum += squares[2 * i];
    return warp_sum(sum);
}

__global__ void clip_kernel(int items, int chunks, const float *squares, double limit,
                            totals *so_far) {
    if (item() >= items)
        return;
    const double norm = sqrt(sum_of_chunks(squares, chunks));
    if (lane() > 0)
        return;
    so_far->result.gradient_norm = norm;
    so_far->result.applied = isfinite(norm) && isfinite(so_far->result.loss);
    so_far->clip = limit > 0 ? static_cast<float>(fmin(1.0, limit / (norm + 1e-6))) : 1;
}

__device__ inline void update_moments(const step_args &r, const storage &s, int i, float gradient) {
    float &m = s.buffers[CB_MOMENT_1][i], &v = s.buffers[CB_MOMENT_2][i];
    if (r.method == CB_MOMENTUM_STEP || r.method == CB_NESTEROV_STEP) {
        m = r.beta1 * m + gradient;
        return;
    }
    m = r.beta1 * m + r.rest1 * gradient;
    v = r.beta2 * v + r.rest2 * gradient * gradient;
}

__device__ inline float direction(const step_args &r, const storage &s, int i, float gradient) {
    const float m = s.buffers[CB_MOMENT_1][i];
    if (r.method == CB_MOMENTUM_STEP || r.method == CB_NESTEROV_STEP)
        return r.method == CB_NESTEROV_STEP ? gradient + r.beta1 * m : m;
    return m * r.unbias1 / (sqrtf(s.buffers[CB_MOMENT_2][i]) * r.unbias2 + r.epsilon);
}

// LAMB's norm pass updates the moments, and sums the squares of the weights and of their
// directions.
__global__ void lamb_norms_kernel(int count, const chunk *chunks, step_args r, const totals *so_far,
                                  float *squares) {
    if (item() >= count || !so_far->result.applied)
        return;
    const chunk c = chunks[item()];
    float weights = 0, steps = 0;
    for (int i = lane(); i < c.count; i += LANES) {
        update_moments(r, c.at, i, c.at.buffers[CB_GRADIENT][i] * so_far->clip);
        const float w = c.at.buffers[CB_VALUE][i], step = direction(r, c.at, i, 0) + r.decay * w;
        weights += w * w, steps += step * step;
    }
    weights = warp_sum(weights), steps = warp_sum(steps);
    if (lane() < 2)
        squares[2 * item() + lane()] = lane() == 0 ? weights : steps;
}

// A parameter's first chunk puts its trust ratio in place of its own first sum. Every lane has read
// that by then, as it has taken part in the warp's sums.
__global__ void trust_ratio_kernel(int count, const chunk *chunks, const totals *so_far,
                                   float *squares) {
    if (item() >= count || !so_far->result.applied || chunks[item()].first_sibling != item())
        return;
    const chunk c = chunks[item()];
    const double weights = sum_of_chunks(squares + 2 * item(), c.siblings);
    const double steps = sum_of_chunks(squares + 2 * item() + 1, c.siblings);
    if (lane() == 0)
        squares[2 * item()] = weights > 0 && steps > 0 && !c.is_vector
                                  ? static_cast<float>(sqrt(weights / steps))
                                  : 1;
}

__global__ void step_kernel(int count, const chunk *chunks, step_args r, const totals *so_far,
                            const float *squares) {
    if (item() >= count || !so_far->result.applied)
        return;
    const chunk c = chunks[item()];
    const float rate = r.method == CB_LAMB_STEP ? r.rate * squares[2 * c.first_sibling] : r.rate;
    const float keep = c.is_vector ? 1 : 1 - rate * r.decay,
                step = r.decays_last ? rate * keep : rate, clip = so_far->clip;
    for (int i = lane(); i < c.count; i += LANES) {
        const float gradient = c.at.buffers[CB_GRADIENT][i] * clip;
        if (r.method != CB_LAMB_STEP)
            update_moments(r, c.at, i, gradient);
        float &w = c.at.buffers[CB_VALUE][i];
        w = w * keep - step * direction(r, c.at, i, gradient);
        if (c.at.operand)
            put(c.at.operand[i], w);
    }
}

inline void clear_gradients(cb_backend *backend, bool /*accumulates*/) {
    device &d = device_of(backend);
    CB_CUDA(d, cudaMemsetAsync(d.gradients, 0, d.gradient_count * sizeof(float), d.stream));
    CB_CUDA(d, cudaMemsetAsync(d.step_totals, 0, sizeof(totals), d.stream));
}

inline cb_status update(cb_backend *backend, const cb_optimizer_step *step,
                        cb_update_result *result, cb_error *err) {
    device &d = device_of(backend);
    const auto f = [](double x) { return static_cast<float>(x); };
    const step_args r = {step->method,
                         step->decays_last,
                         f(step->rate),
                         f(step->decay),
                         f(step->beta1),
                         f(step->beta2),
                         f(1 - step->beta1),
                         f(1 - step->beta2),
                         f(1 / step->correction1),
                         f(1 / sqrt(step->correction2)),
                         f(step->epsilon)};
    launch(d, squares_kernel, d.chunk_count, d.chunks, d.chunk_squares);
    launch(d, clip_kernel, 1, d.chunk_count, d.chunk_squares, step->clip, d.step_totals);
    if (r.method == CB_LAMB_STEP) {
        launch(d, lamb_norms_kernel, d.chunk_count, d.chunks, r, d.step_totals, d.chunk_squares);
        launch(d, trust_ratio_kernel, d.chunk_count, d.chunks, d.step_totals, d.chunk_squares);
    }
    launch(d, step_kernel, d.chunk_count, d.chunks, r, d.step_totals, d.chunk_squares);
    CB_CUDA(d, cudaMemcpyAsync(d.host_totals, d.step_totals, sizeof(totals), cudaMemcpyDeviceToHost,
                               d.stream));
    CB_TRY(wait(d, err));
    *result = d.host_totals->result;
    measure_traffic(d, result);
    return CB_OK;
}

} // namespace cb
