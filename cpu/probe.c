#include "cpu/probe.h"

#include <stdatomic.h>

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/thread_pool.h"

enum {
    ROUNDS = 20000,         // of one peak loop: a small fraction of a millisecond
    WINDOWS = 5,            // the best of which counts, because disturbances only slow
    MEMORY_BYTES = 1 << 28, // more than most caches hold
    CHUNK_BYTES = 1 << 20,
    CHUNKS = MEMORY_BYTES / CHUNK_BYTES,
};

typedef struct probe probe;
struct probe {
    cb_kernels kernels;
    double (*peak_loop)(int rounds);
    char *memory;
    atomic_size_t next_chunk;
    double (*unit)(probe *); // does a little work, and returns how much
    double end;
    atomic_llong done;
};

static double multiply_registers(probe *p) {
    return p->peak_loop(ROUNDS);
}

static double read_chunk(probe *p) {
    const char *chunk = p->memory + p->next_chunk++ % CHUNKS * CHUNK_BYTES;
    p->kernels.sum_squares((const float *)chunk, CHUNK_BYTES / sizeof(float));
    return CHUNK_BYTES;
}

static void fill_chunk(void *context, size_t item, int thread) {
    (void)thread;
    memset(((probe *)context)->memory + item * CHUNK_BYTES, 0x30, CHUNK_BYTES);
}

static void repeat_unit(void *context, size_t item, int thread) {
    probe *p = context;
    (void)item, (void)thread;
    do
        p->done += (long long)p->unit(p);
    while (cb_wall_seconds() < p->end);
}

static double best_rate(probe *p, double (*unit)(probe *), int threads, double seconds) {
    double best = 0;
    for (int window = 0; window < WINDOWS; window++) {
        const double start = cb_wall_seconds();
        p->unit = unit;
        p->done = 0;
        p->end = start + seconds / WINDOWS;
        cb_parallel_for(threads, repeat_unit, p);
        best = fmax(best, (double)p->done / (cb_wall_seconds() - start));
    }
    return best;
}

cb_status cb_cpu_probe(cb_isa ceiling, cb_type type, double seconds, cb_peak *peak, cb_error *err) {
    probe p = {.memory = cb_pages_allocate(MEMORY_BYTES, err)};
    if (!p.memory)
        return CB_FAILED;
    cb_kernels_fill(&p.kernels, cb_isa_choose(ceiling));
    p.peak_loop = type == CB_I8     ? p.kernels.peak_loop_int8
                  : type == CB_BF16 ? p.kernels.peak_loop_bf16
                                    : p.kernels.peak_loop_fp32;
    cb_parallel_for(CHUNKS, fill_chunk, &p);
    peak->bytes = best_rate(&p, read_chunk, cb_pool_threads(), seconds / 4);
    peak->thread_flops = best_rate(&p, multiply_registers, 1, seconds / 4);
    peak->flops = best_rate(&p, multiply_registers, cb_pool_threads(), seconds / 2);
    cb_pages_free(p.memory, MEMORY_BYTES);
    return CB_OK;
}
