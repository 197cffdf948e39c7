// Arm's I8MM: a 6 x 16 micro-kernel of SMMLA, which multiplies two steps of two rows and two
// columns into a 2 x 2 block of sums.
#include "cpu/kernels/neon/primitives.h"

#include "cpu/kernels/vector/dequantize.h"

enum { PAIRS = 3, ROWS = 2 * PAIRS };

// An odd last step is paired with the zeros after a's rows.
static void multiply(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    const cb_micro_kernel_args t = *call;
    const cb_word *a_rows[ROWS], *b = t.b;
    flags sums[PAIRS][TILE_VECTORS][2] = {0}; // a vector of b has two pairs of columns
    UNROLLED for (int i = 0; i < ROWS; i++) {
        a_rows[i] = t.a.words + CB_MIN(i, t.rows - 1) * t.a.row_stride;
    }
    cb_fetch_ahead(call);
    for (int k = 0; k < t.steps; k += 2, b += 2 * SPAN) {
        int8x16_t x[PAIRS];
        UNROLLED for (int i = 0; i < PAIRS; i++) {
            x[i] = vcombine_s8(vld1_s8((const int8_t *)(a_rows[2 * i] + k)),
                               vld1_s8((const int8_t *)(a_rows[2 * i + 1] + k)));
        }
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            const floats first = load(b + v * LANES, LANES);
            const floats second = load(b + SPAN + v * LANES, LANES);
            const int8x16_t left = (int8x16_t)vzip1q_f32(first, second);
            const int8x16_t right = (int8x16_t)vzip2q_f32(first, second);
            UNROLLED for (int i = 0; i < PAIRS; i++) {
                sums[i][v][0] = vmmlaq_s32(sums[i][v][0], x[i], left);
                sums[i][v][1] = vmmlaq_s32(sums[i][v][1], x[i], right);
            }
        }
    }
    UNROLLED for (int i = 0; i < PAIRS; i++) {
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            const int64x2_t left = (int64x2_t)sums[i][v][0], right = (int64x2_t)sums[i][v][1];
            if (2 * i < t.rows)
                dequantize(&t, 2 * i, v * LANES, (flags)vzip1q_s64(left, right));
            if (2 * i + 1 < t.rows)
                dequantize(&t, 2 * i + 1, v * LANES, (flags)vzip2q_s64(left, right));
        }
    }
}

static double peak_loop(int rounds) {
    enum { CHAINS = 24 };
    volatile uint32_t unknown = 0x01020304;
    const int8x16_t x = (int8x16_t)splat_word(unknown);
    flags sums[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = (flags)splat_word(unknown);
    for (int round = 0; round < rounds; round++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = vmmlaq_s32(sums[i], x, x);
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) unknown = sums[i][0];
    return 2.0 * 2 * 2 * 8 * CHAINS * rounds;
}

void cb_kernels_fill_neon_i8mm(cb_kernels *kernels) {
    kernels->int8_ukernel =
        (cb_micro_kernel){"I8MM int8", CB_I8, ROWS, SPAN, 256, multiply, .b_limit = CB_INT8_LIMIT};
    kernels->peak_loop_int8 = peak_loop;
}
