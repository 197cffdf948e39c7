// Linear layers: a cuBLAS GEMM into fp32, and then our epilogue kernel.
#pragma once

#include "gpu/cuda/rows.cuh"

namespace cb {

// c[rows][columns] = (add ? c : 0) + a * b, where a or b may be stored transposed. These arrays are
// row-major, which cuBLAS reads as their transposes, so it computes c' = b' * a'.
inline void multiply(device &d, cb_tensor c, int rows, int depth, cb_tensor a,
                     cublasOperation_t a_is, cb_tensor b, cublasOperation_t b_is, bool add) {
    const float one = 1, kept = add ? 1 : 0;
    const cudaDataType type = a.type == CB_BF16 ? CUDA_R_16BF : CUDA_R_32F;
    if (rows > 0 && depth > 0)
        CB_CUDA(d, cublasGemmEx(d.blas, b_is, a_is, c.columns, rows, depth, &one, b.data, type,
                                b.columns, a.data, type, a.columns, &kept, c.data, CUDA_R_32F,
                                c.columns, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

inline cb_tensor operand_of(const cb_param *weight) {
    bf16 *rounded = storage_of(weight).operand;
    return rounded ? cb_tensor{rounded, CB_BF16, 0, weight->columns} : buffer_of(weight, CB_VALUE);
}

// Leaves input * weight' in `sums`, and returns the epilogue that is left to apply.
inline epilogue multiply_forward(device &d, const cb_rows *rows, const cb_dense *layer,
                                 cb_tensor input, cb_tensor sums, cb_tensor output) {
    multiply(d, sums, rows->count, input.columns, input, CUBLAS_OP_N, operand_of(layer->weight),
             CUBLAS_OP_T, false);
    return {sums,
            output,
            nullptr,
            storage_of(layer->bias).buffers[CB_VALUE],
            layer->activation,
            layer->derivative};
}

inline void dense(cb_backend *backend, const cb_rows *rows, cb_tensor input,
                  const cb_branch *branches, int count) {
    device &d = device_of(backend);
    for (const cb_branch *b = branches; b < branches + count; b++) {
        const cb_tensor sums =
            b->values.type == CB_F32 ? b->values : floats_at(d.sums, b->values.columns);
        launch(d, epilogue_kernel, rows->count,
               multiply_forward(d, rows, b->layer, input, sums, b->values));
    }
}

inline void dense_norm(cb_backend *backend, const cb_rows *rows, const cb_dense *layer,
                       cb_dropout dropout, const cb_norm *norm, cb_tensor input, cb_tensor residual,
                       cb_tensor output) {
    device &d = device_of(backend);
    const cb_tensor sums = floats_at(d.sums, output.columns);
    epilogue e = multiply_forward(d, rows, layer, input, sums, sums);
    e.dropout = dropout, e.tokens = *rows, e.addend = residual;
    launch(d, norm_kernel, rows->count, e, norm_layer(norm), output);
}

inline void dense_backward(cb_backend *backend, const cb_rows *rows, cb_tensor input,
                           const cb_branch *branches, int count, cb_input_gradient d_input) {
    device &d = device_of(backend);
    const bool is_direct = d_input.into.type == CB_F32 && !d_input.derivative.data;
    const cb_tensor sums = is_direct ? d_input.into : floats_at(d.sums, input.columns);
    for (const cb_branch *b = branches; b < branches + count; b++) {
        const cb_param *weight = b->layer->weight;
        cb_tensor d_linear = b->values;
        if (d_linear.type != input.type) {
            d_linear = {d.narrowed, CB_BF16, 0, weight->rows};
            launch(d, epilogue_kernel, rows->count, epilogue{b->values, d_linear});
        }
        if (d_input.into.data)
            multiply(d, sums, rows->count, weight->rows, d_linear, CUBLAS_OP_N, operand_of(weight),
                     CUBLAS_OP_N, b > branches || (is_direct && d_input.add));
        multiply(d, buffer_of(weight, CB_GRADIENT), weight->rows, rows->count, d_linear,
                 CUBLAS_OP_T, input, CUBLAS_OP_N, true);
        add_column_sums(d, rows->count, d_linear, {}, b->layer->bias);
    }
    epilogue e = {sums, d_input.into};
    e.factor = d_input.derivative, e.addend = d_input.add ? d_input.into : cb_tensor{};
    if (d_input.into.data && !is_direct)
        launch(d, epilogue_kernel, rows->count, e);
}

} // namespace cb
