// FlashAttention over packed sequences. A thread block takes one tile of one head of one sequence,
// and goes through the other side's tiles, so only a tile of scores ever exists. The backward pass
// recomputes them. It runs once for the queries, and once for the keys and values, so that no two
// blocks add to the same result.
#pragma once

#include <initializer_list>

#include "gpu/cuda/tile.cuh"

namespace cb {

// A cb_attention with no host pointers, to pass to a kernel.
struct attention {
    cb_rows queries, keys;
    int size; // of a head
    cb_dropout dropout;
    cb_tensor query, key, value, logsumexp, context;
    cb_tensor d_context = {}, d_query = {}, d_key = {}, d_value = {};

    attention(const cb_attention *a, cb_tensor result)
        : queries(*a->queries), keys(*a->keys), size(a->query.columns / a->heads),
          dropout(a->dropout), query(a->query), key(a->key), value(a->value),
          logsumexp(a->logsumexp), context(result) {}

    __device__ int length(const cb_rows &side) const {
        return side.start[blockIdx.x + 1] - side.start[blockIdx.x];
    }

    // The block's own sequence and head, from that row on. Past the end it has no rows.
    __device__ patch patch_at(const cb_rows &side, int row) const {
        return {side.start[blockIdx.x] + row, CB_MIN(TILE, length(side) - row),
                static_cast<int>(blockIdx.y) * size, size};
    }

    // Of this lane's key, in the tile that starts at `first_key`.
    __device__ float kept(int query_row, int first_key) const {
        return dropout_factor(dropout_of_row(dropout, queries, query_row),
                              blockIdx.y * length(keys) + first_key + lane());
    }

    __device__ float scale() const {
        return 1 / sqrtf(static_cast<float>(size));
    }
};

template <typename Operand> struct attention_tiles {
    tile<Operand> query, key, value, weights; // the last: what dropout leaves of the softmax
    tile<float> scores, result;
    // Only in the backward pass, whose results are d_query, or d_key and d_value.
    tile<Operand> d_context = {}, d_scores = {};
    tile<float> d_weights = {}, second_result = {};
    int bytes;

    __host__ __device__ attention_tiles(char *memory, int head_size, bool is_backward) {
        const int width = CB_ROUND_UP(head_size, FRAGMENT);
        tile_maker<Operand> maker = {memory};
        query = maker.template make<Operand>(width);
        key = maker.template make<Operand>(width);
        value = maker.template make<Operand>(width);
        scores = maker.template make<float>(TILE);
        weights = maker.make_operand_for(scores);
        result = maker.template make<float>(width);
        if (is_backward) {
            d_context = maker.template make<Operand>(width);
            d_weights = maker.template make<float>(TILE);
            d_scores = maker.make_operand_for(d_weights);
            second_result = maker.template make<float>(width);
        }
        bytes = maker.used;
    }
};

constexpr int WARP_ROWS = TILE / WARPS; // a warp has rows warp(), warp() + WARPS, ...

// Online softmax: it is kept relative to the largest score so far, and rescaled when that grows.
template <typename Operand> __global__ void attend_kernel(attention a) {
    CB_SHARED_MEMORY(memory);
    const attention_tiles<Operand> t(memory, a.size, false);
    const patch queries = a.patch_at(a.queries, static_cast<int>(blockIdx.z) * TILE);
    if (queries.rows <= 0)
        return;
    float largest[WARP_ROWS], total[WARP_ROWS];
    for (int n = 0; n < WARP_ROWS; n++)
        largest[n] = -INFINITY, total[n] = 0;
    load(t.query, a.query, queries);
    zero(t.result);
    for (int first_key = 0; first_key < a.length(a.keys); first_key += TILE) {
        const patch keys = a.patch_at(a.keys, first_key);
        load(t.key, a.key, keys);
        load(t.value, a.value, keys);
        __syncthreads();
        multiply<PLAIN, TRANSPOSED>(t.scores, t.query, t.key, false);
        __syncthreads();
        for (int n = 0, i = warp(); n < WARP_ROWS; n++, i += WARPS) {
            if (i >= queries.rows) {
                put(t.weights(i, lane()), 0);
                continue;
            }
            const float score = lane() < keys.rows ? t.scores(i, lane()) * a.scale() : -INFINITY;
            const float top = fmaxf(largest[n], warp_max(score));
            const float weight = expf(score - top), shrink = expf(largest[n] - top);
            largest[n] = top;
            total[n] = total[n] * shrink + warp_sum(weight);
            put(t.weights(i, lane()), weight * a.kept(queries.first_row + i, first_key));
            for (int j = lane(); j < a.size; j += LANES)
                t.result(i, j) *= shrink;
        }
        __syncthreads();
        multiply<PLAIN, PLAIN>(t.result, t.weights, t.value, true);
        __syncthreads();
    }
    for (int n = 0, i = warp(); n < WARP_ROWS; n++, i += WARPS) {
        for (int j = lane(); i < queries.rows && j < a.size; j += LANES)
            t.result(i, j) /= total[n];
        if (i < queries.rows && lane() == 0)
            set(a.logsumexp, queries.first_row + i, static_cast<int>(blockIdx.y),
                largest[n] + logf(total[n]));
    }
    store(a.context, queries, t.result);
}

// With p the softmax, q what dropout leaves of it and g that one's gradient, the scores' gradient
// is (q g - p sum(q g)) * scale. The sum over all keys equals context . d_context.
template <typename Operand>
__device__ void find_score_gradients(const attention &a, const attention_tiles<Operand> &t,
                                     patch queries, patch keys, int first_key) {
    for (int i = warp(); i < TILE; i += WARPS) {
        float q = 0, gradient = 0;
        if (i < queries.rows) {
            const int row = queries.first_row + i;
            float expected = 0;
            for (int j = queries.first_column + lane(); j < queries.first_column + a.size;
                 j += LANES)
                expected += get(a.context, row, j) * get(a.d_context, row, j);
            expected = warp_sum(expected);
            const float logsumexp = get(a.logsumexp, row, static_cast<int>(blockIdx.y));
            const float p =
                lane() < keys.rows ? expf(t.scores(i, lane()) * a.scale() - logsumexp) : 0;
            q = p * a.kept(row, first_key);
            gradient = (q * t.d_weights(i, lane()) - p * expected) * a.scale();
        }
        put(t.weights(i, lane()), q);
        put(t.d_scores(i, lane()), gradient);
    }
}

template <typename Operand> __global__ void attend_backward_kernel(attention a, bool is_for_keys) {
    CB_SHARED_MEMORY(memory);
    const attention_tiles<Operand> t(memory, a.size, true);
    const int own_start = static_cast<int>(blockIdx.z) * TILE;
    const patch own = a.patch_at(is_for_keys ? a.keys : a.queries, own_start);
    if (own.rows <= 0)
        return;
    zero(t.result);
    zero(t.second_result);
    for (int start = 0; start < a.length(is_for_keys ? a.queries : a.keys); start += TILE) {
        const int first_key = is_for_keys ? own_start : start;
        const patch queries = is_for_keys ? a.patch_at(a.queries, start) : own,
                    keys = a.patch_at(a.keys, first_key);
        if (is_for_keys || start == 0) {
            load(t.query, a.query, queries);
            load(t.d_context, a.d_context, queries);
        }
        if (!is_for_keys || start == 0) {
            load(t.key, a.key, keys);
            load(t.value, a.value, keys);
        }
        __syncthreads();
        multiply<PLAIN, TRANSPOSED>(t.scores, t.query, t.key, false);
        multiply<PLAIN, TRANSPOSED>(t.d_weights, t.d_context, t.value, false);
        __syncthreads();
        find_score_gradients(a, t, queries, keys, first_key);
        __syncthreads();
        if (is_for_keys) {
            multiply<TRANSPOSED, PLAIN>(t.result, t.d_scores, t.query, true);
            multiply<TRANSPOSED, PLAIN>(t.second_result, t.weights, t.d_context, true);
        } else {
            multiply<PLAIN, PLAIN>(t.result, t.d_scores, t.key, true);
        }
        __syncthreads();
    }
    store(is_for_keys ? a.d_key : a.d_query, own, t.result);
    if (is_for_keys)
        store(a.d_value, own, t.second_result);
}

inline int attention_bytes(const device &d, int head_size, bool is_backward) {
    return d.backend.activation_type == CB_BF16
               ? attention_tiles<bf16>(nullptr, head_size, is_backward).bytes
               : attention_tiles<float>(nullptr, head_size, is_backward).bytes;
}

// Beyond 48 KiB, a kernel must ask for its shared memory.
inline void allow_attention(device &d) {
    constexpr cudaFuncAttribute LIMIT = cudaFuncAttributeMaxDynamicSharedMemorySize;
    const bool is_bf16 = d.backend.activation_type == CB_BF16;
    CB_CUDA(d, cudaFuncSetAttribute(is_bf16 ? attend_kernel<bf16> : attend_kernel<float>, LIMIT,
                                    d.most_shared_bytes));
    CB_CUDA(d, cudaFuncSetAttribute(is_bf16 ? attend_backward_kernel<bf16>
                                            : attend_backward_kernel<float>,
                                    LIMIT, d.most_shared_bytes));
}

inline dim3 attention_blocks(const device &d, const cb_attention *op) {
    return dim3(op->keys->sequences, op->heads, CB_CEIL_DIV(d.max_length, TILE));
}

inline void attend(cb_backend *backend, const cb_attention *op, cb_tensor context) {
    device &d = device_of(backend);
    const attention a(op, context);
    launch_blocks(d,
                  backend->activation_type == CB_BF16 ? attend_kernel<bf16> : attend_kernel<float>,
                  attention_blocks(d, op), attention_bytes(d, a.size, false), a);
}

inline void attend_backward(cb_backend *backend, const cb_attention *op, cb_tensor d_context,
                            cb_tensor d_query, cb_tensor d_key, cb_tensor d_value) {
    device &d = device_of(backend);
    attention a(op, op->context);
    a.d_context = d_context, a.d_query = d_query, a.d_key = d_key, a.d_value = d_value;
    for (const bool is_for_keys : {false, true})
        launch_blocks(d,
                      backend->activation_type == CB_BF16 ? attend_backward_kernel<bf16>
                                                          : attend_backward_kernel<float>,
                      attention_blocks(d, op), attention_bytes(d, a.size, true), a, is_for_keys);
}

} // namespace cb
