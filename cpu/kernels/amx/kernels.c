// AMX: a 32 x 32 bf16 micro-kernel. Of the eight tile registers, each 16 rows of 16 words, four
// accumulate c, two hold a run of a and two a run of b.
#include <immintrin.h>

#include "cpu/kernels/kernels.h"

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

static void multiply(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    (void)ukernel;
    const cb_word *a = call->a.words, *b = call->b;
    float *c = call->c, *lower = c + HALF * call->c_stride;
    const size_t c_bytes = call->c_stride * sizeof *c;
    cb_fetch_ahead(call);
    configure_once();
    memory_barrier();
    if (call->add) {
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
    for (int step = 0; step < call->steps; step += CB_RUN, a += CB_RUN * SIZE, b += CB_RUN * SIZE) {
        _tile_stream_loadd(4, a, ROW_BYTES);
        _tile_loadd(6, b, 2 * ROW_BYTES);
        _tile_dpbf16ps(0, 4, 6);
        _tile_loadd(7, b + HALF, 2 * ROW_BYTES);
        _tile_dpbf16ps(1, 4, 7);
        _tile_stream_loadd(5, a + HALF * CB_RUN, ROW_BYTES);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, c, c_bytes);
    _tile_stored(1, c + HALF, c_bytes);
    _tile_stored(2, lower, c_bytes);
    _tile_stored(3, lower + HALF, c_bytes);
    memory_barrier();
}

// The operands are not zero, which would save power and so raise the clock.
static double peak_loop(int rounds) {
    _Alignas(64) cb_word operand[HALF * HALF];
    for (int i = 0; i < HALF * HALF; i++)
        operand[i] = 0x3c003c00 | ((uint32_t)cb_random(0, i) & 0x807f807f);
    configure_once();
    memory_barrier();
    _tile_loadd(4, operand, ROW_BYTES);
    _tile_loadd(6, operand, ROW_BYTES);
    for (int round = 0; round < rounds; round++) {
        _tile_dpbf16ps(0, 4, 6);
        _tile_dpbf16ps(1, 4, 6);
        _tile_dpbf16ps(2, 4, 6);
        _tile_dpbf16ps(3, 4, 6);
    }
    memory_barrier();
    return 2.0 * SIZE * SIZE * 2 * CB_RUN * rounds;
}

void cb_kernels_fill_amx(cb_kernels *kernels) {
    kernels->bf16_ukernel =
        (cb_micro_kernel){"AMX bf16", CB_BF16, SIZE, SIZE, 256, multiply, .takes_runs = true};
    kernels->peak_loop_bf16 = peak_loop;
    kernels->is_slow_on_small_bf16 = true;
}
