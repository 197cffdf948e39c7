// AMX: 32 x 32 micro-kernels in bf16 and int8. Of the eight tile registers, each 16 rows of 16
// words, four accumulate c, two hold a run of a and two a run of b.
#include "cpu/kernels/avx512/primitives.h"

#include "cpu/kernels/vector/dequantize.h"

enum { HALF = 16, SIZE = 2 * HALF, ROW_BYTES = HALF * sizeof(cb_word) };

// gcc's tile intrinsics do not tell it that they use memory.
static inline void memory_barrier(void) {
    __asm__ volatile("" ::: "memory");
}

// The registers' shapes are state of the thread, and slow to set.
static void configure_once(void) {
    static const struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1,
                .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    static _Thread_local bool is_configured;
    if (!is_configured)
        _tile_loadconfig(&shapes);
    is_configured = true;
}

// The registers' numbers have to be literals.
#define MULTIPLY_TILES(type, sums, a, b)                                                           \
    do {                                                                                           \
        if ((type) == CB_I8)                                                                       \
            _tile_dpbssd(sums, a, b);                                                              \
        else                                                                                       \
            _tile_dpbf16ps(sums, a, b);                                                            \
    } while (0)

// c = (add ? c : 0) + a * b, in words. The rows of a run of a lie `row_stride` apart, and its runs
// `run_stride`.
INLINE void multiply_runs(const cb_micro_kernel_args *call, cb_type type, size_t row_stride,
                          size_t run_stride, cb_word *c, size_t c_stride, bool add) {
    const cb_word *a = call->a.words, *b = call->b;
    cb_word *lower = c + HALF * c_stride;
    const size_t a_bytes = row_stride * sizeof *a, c_bytes = c_stride * sizeof *c;
    cb_fetch_ahead(call);
    configure_once();
    memory_barrier();
    if (add) {
        _tile_loadd(0, c, c_bytes);
        _tile_loadd(1, c + HALF, c_bytes);
        _tile_loadd(2, lower, c_bytes);
        _tile_loadd(3, lower + HALF, c_bytes);
    } else {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    }
    // Panel a passes by once, so it is loaded with the hint that leaves b in L1.
    for (int step = 0; step < call->steps; step += CB_RUN, a += run_stride, b += CB_RUN * SIZE) {
        _tile_stream_loadd(4, a, a_bytes);
        _tile_loadd(6, b, 2 * ROW_BYTES);
        MULTIPLY_TILES(type, 0, 4, 6);
        _tile_loadd(7, b + HALF, 2 * ROW_BYTES);
        MULTIPLY_TILES(type, 1, 4, 7);
        _tile_stream_loadd(5, a + HALF * row_stride, a_bytes);
        MULTIPLY_TILES(type, 2, 5, 6);
        MULTIPLY_TILES(type, 3, 5, 7);
    }
    _tile_stored(0, c, c_bytes);
    _tile_stored(1, c + HALF, c_bytes);
    _tile_stored(2, lower, c_bytes);
    _tile_stored(3, lower + HALF, c_bytes);
    memory_barrier();
}

static void multiply_bf16(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    multiply_runs(call, CB_BF16, CB_RUN, CB_RUN * SIZE, (cb_word *)call->c, call->c_stride,
                  call->add);
}

static void multiply_int8(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    _Alignas(64) cb_word sums[SIZE * SIZE];
    multiply_runs(call, CB_I8, call->a.row_stride, CB_RUN, sums, SIZE, false);
    const cb_micro_kernel_args t = *call;
    for (int i = 0; i < t.rows; i++)
        for (int j = 0; j < SIZE; j += LANES)
            dequantize(&t, i, j, (flags)load(sums + i * SIZE + j, LANES));
}

// The operands are not zero, which would save power and so raise the clock.
INLINE double peak_loop(int rounds, cb_type type) {
    _Alignas(64) cb_word operand[HALF * HALF];
    for (int i = 0; i < HALF * HALF; i++)
        operand[i] = 0x3c003c00 | ((uint32_t)cb_random(0, i) & 0x807f807f);
    configure_once();
    memory_barrier();
    _tile_loadd(4, operand, ROW_BYTES);
    _tile_loadd(6, operand, ROW_BYTES);
    for (int round = 0; round < rounds; round++) {
        MULTIPLY_TILES(type, 0, 4, 6);
        MULTIPLY_TILES(type, 1, 4, 6);
        MULTIPLY_TILES(type, 2, 4, 6);
        MULTIPLY_TILES(type, 3, 4, 6);
    }
    memory_barrier();
    return 2.0 * SIZE * SIZE * cb_depth_of_step(type) * CB_RUN * rounds;
}

static double peak_loop_bf16(int rounds) {
    return peak_loop(rounds, CB_BF16);
}

static double peak_loop_int8(int rounds) {
    return peak_loop(rounds, CB_I8);
}

void cb_kernels_fill_amx(cb_kernels *kernels) {
    kernels->bf16_ukernel =
        (cb_micro_kernel){"AMX bf16", CB_BF16, SIZE, SIZE, 256, multiply_bf16, .takes_runs = true};
    kernels->int8_ukernel = (cb_micro_kernel){"AMX int8",
                                              CB_I8,
                                              SIZE,
                                              SIZE,
                                              256,
                                              multiply_int8,
                                              .takes_runs = true,
                                              .b_limit = CB_INT8_LIMIT};
    kernels->peak_loop_bf16 = peak_loop_bf16;
    kernels->peak_loop_int8 = peak_loop_int8;
    kernels->is_slow_on_small_bf16 = true;
}
