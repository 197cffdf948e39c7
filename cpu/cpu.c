#include "cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "cpu/kernels/blis.h"
#include "cpu/state.h"

static void destroy(cb_backend *backend) {
    cb_cpu *cpu = cb_cpu_of(backend);
    cb_pages_free(cpu->pages, cpu->page_bytes);
    free(cpu);
}

// Multiplies small whole numbers, for which every precision is exact, adds them again, and compares
// the result with plain C's.
static bool tile_works(const cb_kernels *kernels, const cb_micro_kernel *tile) {
    enum { DEPTH = 38, WIDTH = CB_MICRO_TILE_MOST };
    float numbers[2][DEPTH][WIDTH];
    _Alignas(64) cb_word words[2][DEPTH * WIDTH + CB_PANEL_SLACK] = {{0}};
    _Alignas(64) float c[WIDTH][WIDTH];
    cb_packing packing = {.depth_first = true};
    for (cb_side side = CB_SIDE_A; side <= CB_SIDE_B; side++) {
        const int width = side == CB_SIDE_A ? tile->rows : tile->columns;
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < width; i++)
                numbers[side][k][i] = (float)(cb_random(side, k * WIDTH + i) % 16) - 8;
        packing.panels = cb_panels_at(words[side], tile, side, width, DEPTH);
        packing.from = cb_view_of_floats(numbers[side][0], WIDTH);
        for (size_t task = 0; task < cb_packing_tasks(&packing); task++)
            cb_packing_run(kernels, &packing, task);
    }
    cb_micro_kernel_args call = {{words[0], 1, tile->rows},    words[1], c[0], WIDTH, tile->rows,
                                 .steps = packing.panels.steps};
    tile->multiply(tile, &call);
    call.add = true;
    tile->multiply(tile, &call);
    for (int i = 0; i < tile->rows; i++) {
        for (int j = 0; j < tile->columns; j++) {
            for (int k = 0; k < DEPTH; k++)
                c[i][j] -= 2 * numbers[0][k][i] * numbers[1][k][j];
            if (c[i][j] != 0)
                return false;
        }
    }
    return true;
}

cb_status cb_cpu_open_with(const cb_kernels *kernels, const cb_micro_kernel *tile,
                           cb_backend **backend, cb_error *err) {
    if (!tile_works(kernels, tile))
        return CB_FAIL(err, CB_FAILED,
                       "the %s matrix kernel gives wrong results on this processor. Choose another "
                       "with --precision or a lower --isa, and report this.",
                       tile->name);
    cb_cpu *cpu;
    CB_TRY(CB_NEW(cpu, 1, err));
    cpu->kernels = *kernels;
    cpu->tile = *tile;
    *backend = &cpu->backend;
    **backend = (cb_backend){.device = "cpu",
                             .activation_type = tile->type,
                             .token_budget = CB_CPU_TOKEN_BUDGET,
                             .destroy = destroy};
    cb_cpu_fill_memory(*backend);
    cb_cpu_fill_params(*backend);
    cb_cpu_fill_dense(*backend);
    cb_cpu_fill_norm(*backend);
    cb_cpu_fill_attention(*backend);
    cb_cpu_fill_rows(*backend);
    cb_cpu_fill_loss(*backend);
    cb_cpu_fill_ranks(*backend);
    cb_cpu_fill_update(*backend);
    return CB_OK;
}

cb_status cb_cpu_open(cb_isa ceiling, cb_precision precision, cb_backend **backend, cb_error *err) {
    cb_isa isa = cb_isa_choose(ceiling);
    cb_kernels kernels;
    cb_kernels_fill(&kernels, isa);
    const bool amx_fails = isa == CB_ISA_AMX && !tile_works(&kernels, &kernels.bf16_tile);
    if (amx_fails)
        cb_kernels_fill(&kernels, isa = CB_ISA_AVX512_BF16);
    const bool is_bf16 =
        precision == CB_PRECISION_AUTO ? cb_isa_prefers_bf16(isa) : precision == CB_PRECISION_BF16;
    const cb_micro_kernel tile = is_bf16                        ? kernels.bf16_tile
                                 : cb_isa_prefers_own_fp32(isa) ? kernels.fp32_tile
                                                                : cb_blis_micro_kernel(ceiling);
    CB_TRY(cb_cpu_open_with(&kernels, &tile, backend, err));
    snprintf((*backend)->kernels, sizeof(*backend)->kernels, "%s, %s %dx%d%s", CB_ISA_NAMES[isa],
             tile.name, tile.rows, tile.columns, amx_fails ? " (AMX failed its check)" : "");
    return CB_OK;
}
