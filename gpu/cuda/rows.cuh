// Kernels that walk along rows or down columns: activations, dropout, LayerNorm and embeddings.
// A lane always takes the same columns of its row, so it may read back what it wrote.
#pragma once

#include "gpu/cuda/device.cuh"

namespace cb {

__device__ inline float activate(cb_activation activation, float x, float &derivative) {
    constexpr float ROOT_HALF = 0.70710678f, ROOT_2_OVER_PI = 0.79788456f;
    derivative = 1;
    if (activation == CB_GELU) {
        const float cdf = 0.5f * erfcf(-x * ROOT_HALF);
        derivative = cdf + x * expf(-0.5f * x * x) * (0.5f * ROOT_2_OVER_PI);
        return x * cdf;
    }
    if (activation == CB_GELU_TANH) {
        const float cubic = 0.044715f * x * x, t = tanhf(ROOT_2_OVER_PI * x * (1 + cubic));
        derivative = 0.5f * (1 + t) + 0.5f * ROOT_2_OVER_PI * x * (1 - t * t) * (1 + 3 * cubic);
        return 0.5f * x * (1 + t);
    }
    if (activation == CB_TANH) {
        const float t = tanhf(x);
        derivative = 1 - t * t;
        return t;
    }
    if (activation == CB_RELU)
        derivative = x > 0 ? 1 : 0;
    return x * derivative;
}

// What happens to each element on its way from `input` to `output`, in this order.
struct epilogue {
    cb_tensor input, output;
    const int32_t *input_rows = nullptr; // which they are, if not all
    const float *bias = nullptr;
    cb_activation activation = CB_IDENTITY;
    cb_tensor derivative = {}; // receives the activation's derivative
    cb_tensor factor = {};
    cb_dropout dropout = {};
    cb_rows tokens = {}; // what the rows are, for dropout
    const int32_t *output_rows = nullptr;
    cb_tensor addend = {}; // has the output's rows
};

__device__ inline void epilogue_row(const epilogue &e, int row) {
    const int from = e.input_rows ? e.input_rows[row] : row,
              to = e.output_rows ? e.output_rows[row] : row;
    const cb_dropout token = dropout_of_row(e.dropout, e.tokens, row);
    for (int j = lane(); j < e.output.columns; j += LANES) {
        float derivative,
            x = activate(e.activation, get(e.input, from, j) + (e.bias ? e.bias[j] : 0),
                         derivative);
        if (e.derivative.data)
            set(e.derivative, row, j, derivative);
        if (e.factor.data)
            x *= get(e.factor, row, j);
        x *= dropout_factor(token, j);
        set(e.output, to, j, e.addend.data ? x + get(e.addend, to, j) : x);
    }
}

__global__ void epilogue_kernel(int rows, epilogue e) {
    if (item() < rows)
        epilogue_row(e, item());
}

// A cb_norm with device pointers, to pass to a kernel.
struct norm_layer {
    const float *weight, *bias;
    float epsilon;
    cb_tensor normalized, rstd;

    explicit norm_layer(const cb_norm *n)
        : weight(storage_of(n->weight).buffers[CB_VALUE]),
          bias(storage_of(n->bias).buffers[CB_VALUE]), epsilon(n->epsilon),
          normalized(n->normalized), rstd(n->rstd) {}
};

// The epilogue, whose output is fp32, and then LayerNorm.
__global__ void norm_kernel(int rows, epilogue e, norm_layer norm, cb_tensor output) {
    const int row = item(), width = output.columns;
    if (row >= rows)
        return;
    epilogue_row(e, row);
    float sum = 0, squares = 0;
    for (int j = lane(); j < width; j += LANES)
        sum += get(e.output, row, j);
    const float mean = warp_sum(sum) / static_cast<float>(width);
    for (int j = lane(); j < width; j += LANES) {
        const float x = get(e.output, row, j) - mean;
        squares += x * x;
    }
    const float rstd = 1 / sqrtf(warp_sum(squares) / static_cast<float>(width) + norm.epsilon);
    for (int j = lane(); j < width; j += LANES) {
        const float x = (get(e.output, row, j) - mean) * rstd;
        if (norm.normalized.data)
            set(norm.normalized, row, j, x);
        set(output, row, j, x * norm.weight[j] + norm.bias[j]);
    }
    if (norm.rstd.data && lane() == 0)
        set(norm.rstd, row, 0, rstd);
}

// Leaves the gradient of the norm's input in the epilogue's input, and applies the epilogue if it
// has an output.
__global__ void norm_backward_kernel(int rows, cb_tensor d_output, norm_layer norm, epilogue e) {
    const int row = item(), width = d_output.columns;
    if (row >= rows)
        return;
    float sum = 0, dot = 0;
    for (int j = lane(); j < width; j += LANES) {
        const float d = get(d_output, row, j) * norm.weight[j];
        sum += d;
        dot += d * get(norm.normalized, row, j);
    }
    sum = warp_sum(sum) / static_cast<float>(width);
    dot = warp_sum(dot) / static_cast<float>(width);
    for (int j = lane(); j < width; j += LANES) {
        const float correction = sum + dot * get(norm.normalized, row, j);
        set(e.input, row, j,
            (get(d_output, row, j) * norm.weight[j] - correction) * get(norm.rstd, row, 0));
    }
    if (e.output.data)
        epilogue_row(e, row);
}

constexpr int BAND_ROWS = 128;

// An item is 32 columns of a band of rows: sums[band] = (or +=) the sum of values * factor.
__global__ void column_kernel(int items, cb_tensor values, cb_tensor factor, int rows,
                              int band_rows, cb_tensor sums, bool add) {
    const int strips = CB_CEIL_DIV(values.columns, LANES), band = item() / strips,
              j = item() % strips * LANES + lane();
    if (item() >= items || j >= values.columns)
        return;
    float sum = 0;
    for (int i = band * band_rows; i < CB_MIN(rows, (band + 1) * band_rows); i++)
        sum += get(values, i, j) * (factor.data ? get(factor, i, j) : 1);
    set(sums, band, j, add ? get(sums, band, j) + sum : sum);
}

inline void add_column_sums(device &d, int rows, cb_tensor values, cb_tensor factor,
                            const cb_param *vector) {
    const int strips = CB_CEIL_DIV(values.columns, LANES), bands = CB_CEIL_DIV(rows, BAND_ROWS);
    const cb_tensor partial = floats_at(d.partial_sums, values.columns);
    launch(d, column_kernel, strips * bands, values, factor, rows, BAND_ROWS, partial, false);
    launch(d, column_kernel, strips, partial, cb_tensor{}, bands, bands,
           buffer_of(vector, CB_GRADIENT), true);
}

inline void norm_backward(cb_backend *backend, const cb_rows *rows, const cb_norm *norm,
                          cb_dropout dropout, cb_tensor d_output, cb_tensor d_sum,
                          cb_tensor d_linear) {
    device &d = device_of(backend);
    epilogue e = {d_sum, d_linear};
    e.factor = norm->input_derivative, e.dropout = dropout, e.tokens = *rows;
    launch(d, norm_backward_kernel, rows->count, d_output, norm_layer(norm), e);
    add_column_sums(d, rows->count, d_output, norm->normalized, norm->weight);
    add_column_sums(d, rows->count, d_output, {}, norm->bias);
}

inline void embed(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups, int count,
                  const cb_norm *norm, cb_tensor output) {
    device &d = device_of(backend);
    for (int n = 0; n < count; n++) {
        epilogue e = {buffer_of(lookups[n].embedding, CB_VALUE), floats_at(d.sums, output.columns),
                      lookups[n].ids};
        e.addend = n > 0 ? e.output : cb_tensor{};
        if (n + 1 < count)
            launch(d, epilogue_kernel, rows->count, e);
        else
            launch(d, norm_kernel, rows->count, e, norm_layer(norm), output);
    }
}

// A deterministic scatter-add, with no atomics. Within each window of rows, the first with some id
// is the leader, and sums all with that id in order. With `leaders`, the sum goes to the leader's
// own row of `to`, and `leaders` gets its id, or -1 for any other row. Without, the sum is added to
// the id's row.
__global__ void merge_kernel(int rows, const int32_t *ids, int32_t padding_id, int window,
                             cb_tensor from, cb_tensor to, int32_t *leaders) {
    const int row = item();
    if (row >= rows)
        return;
    const int32_t id = ids[row];
    const int begin = row / window * window, end = CB_MIN(begin + window, rows),
              target = leaders ? row : id;
    bool leads = id != padding_id && id >= 0;
    for (int first = begin; first < end && leads; first += LANES) {
        const int mine = first + lane();
        for (unsigned same = __ballot_sync(ALL_LANES, mine < end && ids[mine] == id); same && leads;
             same &= same - 1) {
            const int other = first + __ffs(static_cast<int>(same)) - 1;
            leads = other >= row;
            for (int j = lane(); leads && j < to.columns; j += LANES)
                set(to, target, j,
                    get(from, other, j) + (leaders && other == row ? 0 : get(to, target, j)));
        }
    }
    if (leaders && lane() == 0)
        leaders[row] = leads ? id : -1;
}

// In two rounds, so that no warp sums a whole batch's rows.
inline void embed_backward(cb_backend *backend, const cb_rows *rows, const cb_lookup *lookups,
                           int count, cb_tensor d_sum) {
    device &d = device_of(backend);
    const cb_tensor merged = floats_at(d.sums, d_sum.columns);
    for (const cb_lookup *l = lookups; l < lookups + count; l++) {
        launch(d, merge_kernel, rows->count, l->ids, l->padding_id, BAND_ROWS, d_sum, merged,
               d.leaders);
        launch(d, merge_kernel, rows->count, d.leaders, -1, rows->count, merged,
               buffer_of(l->embedding, CB_GRADIENT), nullptr);
    }
}

inline void dropout(cb_backend *backend, const cb_rows *rows, cb_dropout site, cb_tensor values) {
    epilogue e = {values, values};
    e.dropout = site, e.tokens = *rows;
    if (site.threshold > 0)
        launch(device_of(backend), epilogue_kernel, rows->count, e);
}

inline void gather(cb_backend *backend, const cb_rows *selection, cb_tensor all, cb_tensor picked) {
    launch(device_of(backend), epilogue_kernel, selection->count,
           epilogue{all, picked, selection->source});
}

inline void scatter_add(cb_backend *backend, const cb_rows *selection, cb_tensor picked,
                        cb_tensor all) {
    epilogue e = {picked, all};
    e.output_rows = selection->source, e.addend = all;
    launch(device_of(backend), epilogue_kernel, selection->count, e);
}

inline void clear(cb_backend *backend, const cb_rows *rows, cb_tensor values) {
    device &d = device_of(backend);
    const size_t bytes = cb_type_size(values.type) * values.columns * rows->count;
    CB_CUDA(d, cudaMemsetAsync(values.data, 0, bytes, d.stream));
}

} // namespace cb
