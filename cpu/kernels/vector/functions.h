// Elementary functions and dropout masks on vectors, each good to about 2e-7.
#ifndef CB_CPU_VECTOR_FUNCTIONS_H
#define CB_CPU_VECTOR_FUNCTIONS_H

#include "cpu/kernels/vector/lanes.h"

// For x <= 0, or a little above. e^x = 2^n * e^r with |r| <= ln(2) / 2, by Taylor's series.
INLINE floats exponential(floats x) {
    const flags underflows = x < -87.0f;
    const floats rounder = splat(CB_ROUNDER);
    const floats shifted = multiply_add(x, splat((float)M_LOG2E), rounder);
    const floats n = shifted - rounder;
    floats r = multiply_add(n, splat(-0.693359375f), x); // ln(2), in two parts
    r = multiply_add(n, splat(2.12194440e-4f), r);
    floats series = splat(1.0f / 720);
    series = multiply_add(series, r, splat(1.0f / 120));
    series = multiply_add(series, r, splat(1.0f / 24));
    series = multiply_add(series, r, splat(1.0f / 6));
    series = multiply_add(series, r, splat(0.5f));
    series = multiply_add(series, r, splat(1));
    series = multiply_add(series, r, splat(1));
    return zero_unless(~underflows, series * (floats)(((words)shifted + 127) << 23));
}

INLINE floats magnitude(floats x) {
    return (floats)((words)x & 0x7fffffff);
}

INLINE floats hyperbolic_tangent(floats x) {
    const floats e = exponential(-2.0f * magnitude(x));
    return (floats)((words)((1.0f - e) / (1.0f + e)) | ((words)x & 0x80000000U));
}

// The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, halved. Its
// exponential is also the density that the derivative needs.
INLINE floats gelu(floats x, floats *derivative) {
    const floats density = exponential(-0.5f * x * x);
    const floats t =
        1.0f / multiply_add(magnitude(x), splat((float)(0.3275911 * M_SQRT1_2)), splat(1));
    floats tail = splat(0.5f * 1.061405429f);
    tail = multiply_add(tail, t, splat(0.5f * -1.453152027f));
    tail = multiply_add(tail, t, splat(0.5f * 1.421413741f));
    tail = multiply_add(tail, t, splat(0.5f * -0.284496736f));
    tail = multiply_add(tail, t, splat(0.5f * 0.254829592f));
    tail = tail * t * density;
    const floats cdf = choose(x < 0.0f, tail, 1.0f - tail);
    *derivative = multiply_add(x * (float)(0.5 * M_2_SQRTPI * M_SQRT1_2), density, cdf);
    return x * cdf;
}

INLINE floats activate(cb_activation activation, floats x, floats *derivative) {
    switch (activation) {
    case CB_GELU:
        return gelu(x, derivative);
    case CB_GELU_TANH: {
        const float k = (float)(M_2_SQRTPI * M_SQRT1_2);
        const floats cubic = 0.044715f * x * x;
        const floats t = hyperbolic_tangent(k * x * (1.0f + cubic));
        *derivative = 0.5f * (1.0f + t) + 0.5f * k * x * (1.0f - t * t) * (1.0f + 3.0f * cubic);
        return 0.5f * x * (1.0f + t);
    }
    case CB_RELU:
        *derivative = zero_unless(x > 0.0f, splat(1));
        return x * *derivative;
    case CB_TANH: {
        const floats t = hyperbolic_tangent(x);
        *derivative = 1.0f - t * t;
        return t;
    }
    case CB_IDENTITY:
        break;
    }
    *derivative = splat(1);
    return x;
}

// cb_dropout_keeps for the elements from `element` on, as factors: the scale or 0.
INLINE floats mask(cb_dropout token, uint32_t element) {
    words bits = lane_numbers() + (element + (uint32_t)token.key);
    bits = (bits ^ bits >> 16) * (uint32_t)CB_DROPOUT_MIX_1 ^ (uint32_t)(token.key >> 32);
    bits = (bits ^ bits >> 15) * (uint32_t)CB_DROPOUT_MIX_2;
    return zero_unless((bits ^ bits >> 16) >= token.threshold, splat(token.scale));
}

#endif
