// Small matrices in shared memory, and their GEMMs by a whole thread block: on CUDA cores in fp32,
// and on tensor cores in bf16. The caller places the barriers.
#pragma once

#include <mma.h>

#include <type_traits>

#include "gpu/cuda/device.cuh"

namespace cb {

constexpr int TILE = LANES; // rows of every tile, so that a lane can take one key
constexpr int FRAGMENT = 16;

template <typename Number> struct tile {
    Number *data;
    int columns, stride; // the columns are a multiple of FRAGMENT

    __device__ Number &operator()(int row, int column) const {
        return data[row * stride + column];
    }
};

// Hands out shared memory for a kernel whose operands are of this type, or without any measures it.
template <typename Operand> struct tile_maker {
    char *memory;
    int used = 0;

    // The gap keeps a column's elements in different banks. Tensor cores need it to be 16 bytes.
    template <typename Number> __host__ __device__ tile<Number> make(int columns) {
        const int stride =
            columns +
            (sizeof(Operand) == sizeof(float) ? 1 : 16 / static_cast<int>(sizeof(Number)));
        char *data = memory ? memory + used : nullptr;
        used += TILE * stride * static_cast<int>(sizeof(Number));
        return {reinterpret_cast<Number *>(data), columns, stride};
    }

    // Where an fp32 tile goes to become an operand.
    __host__ __device__ tile<Operand> make_operand_for(tile<float> exact) {
        if constexpr (std::is_same_v<Operand, float>)
            return exact;
        else
            return make<Operand>(exact.columns);
    }
};

// Some rows of one head's columns in a tensor.
struct patch {
    int first_row, rows, first_column, columns;
};

// What lies outside the patch is zero.
template <typename Number> __device__ void load(tile<Number> to, const cb_tensor &from, patch p) {
    for (int i = warp(); i < TILE; i += WARPS)
        for (int j = lane(); j < to.columns; j += LANES)
            put(to(i, j),
                i < p.rows && j < p.columns ? get(from, p.first_row + i, p.first_column + j) : 0);
}

__device__ inline void zero(tile<float> t) {
    load(t, cb_tensor{}, patch{});
}

__device__ inline void store(const cb_tensor &to, patch p, tile<float> from) {
    for (int i = warp(); i < p.rows; i += WARPS)
        for (int j = lane(); j < p.columns; j += LANES)
            set(to, p.first_row + i, p.first_column + j, from(i, j));
}

enum form { PLAIN, TRANSPOSED };

// c = (add ? c : 0) + a * b, either of which may be stored transposed.
template <form A, form B>
__device__ void multiply(tile<float> c, tile<float> a, tile<float> b, bool add) {
    const int depth = A == TRANSPOSED ? TILE : a.columns;
    for (int i = warp(); i < TILE; i += WARPS) {
        for (int j = lane(); j < c.columns; j += LANES) {
            float sum = add ? c(i, j) : 0;
            for (int k = 0; k < depth; k++)
                sum +=
                    (A == TRANSPOSED ? a(k, i) : a(i, k)) * (B == TRANSPOSED ? b(j, k) : b(k, j));
            c(i, j) = sum;
        }
    }
}

template <form A, form B>
__device__ void multiply([[maybe_unused]] tile<float> c, [[maybe_unused]] tile<bf16> a,
                         [[maybe_unused]] tile<bf16> b, [[maybe_unused]] bool add) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    __trap(); // such a card is never given bf16
#else
    namespace wmma = nvcuda::wmma;
    using a_order = std::conditional_t<A == TRANSPOSED, wmma::col_major, wmma::row_major>;
    using b_order = std::conditional_t<B == TRANSPOSED, wmma::col_major, wmma::row_major>;
    constexpr int F = FRAGMENT, DOWN = TILE / F;
    const int depth = A == TRANSPOSED ? TILE : a.columns;
    for (int index = warp(); index < DOWN * c.columns / F; index += WARPS) {
        const int i = index % DOWN * F, j = index / DOWN * F;
        wmma::fragment<wmma::accumulator, F, F, F, float> sums;
        if (add)
            wmma::load_matrix_sync(sums, &c(i, j), c.stride, wmma::mem_row_major);
        else
            wmma::fill_fragment(sums, 0.0f);
        for (int k = 0; k < depth; k += F) {
            wmma::fragment<wmma::matrix_a, F, F, F, bf16, a_order> left;
            wmma::fragment<wmma::matrix_b, F, F, F, bf16, b_order> right;
            wmma::load_matrix_sync(left, A == TRANSPOSED ? &a(k, i) : &a(i, k), a.stride);
            wmma::load_matrix_sync(right, B == TRANSPOSED ? &b(j, k) : &b(k, j), b.stride);
            wmma::mma_sync(sums, left, right, sums);
        }
        wmma::store_matrix_sync(&c(i, j), sums, c.stride, wmma::mem_row_major);
    }
#endif
}

} // namespace cb
