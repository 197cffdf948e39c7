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

// Multiplies integers for which its precision is exact, once overwriting c and once accumulating,
// and compares the result with plain C's. In int8 each line reaches the limit, so its scale is 1.
static bool ukernel_works(const cb_kernels *kernels, const cb_micro_kernel *ukernel) {
    enum { DEPTH = 38, WIDTH = CB_MICRO_TILE_MOST };
    const bool is_int8 = ukernel->type == CB_I8;
    float numbers[2][DEPTH][WIDTH];
    _Alignas(64) cb_word words[2][DEPTH * WIDTH + CB_PANEL_SLACK] = {{0}};
    _Alignas(64) float c[WIDTH][WIDTH];
    cb_panels panels[2];
    for (cb_side side = CB_SIDE_A; side <= CB_SIDE_B; side++) {
        const int width = side == CB_SIDE_A ? ukernel->rows : ukernel->columns;
        panels[side] = cb_panels_at(words[side], ukernel, side, width, DEPTH);
        const int limit = is_int8 ? panels[side].limit : 8;
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < width; i++)
                numbers[side][k][i] =
                    (float)(is_int8 && k < 2
                                ? limit
                                : (int)(cb_random(side, k * WIDTH + i) % (2 * limit)) - limit);
        const cb_packing packing = {panels[side], cb_view_of_floats(numbers[side][0], WIDTH),
                                    .depth_first = true};
        for (size_t item = 0; item < cb_packing_items(&packing); item++)
            cb_packing_run(kernels, &packing, item, NULL);
    }
    const cb_panels *a = &panels[CB_SIDE_A], *b = &panels[CB_SIDE_B];
    cb_micro_kernel_args call = {cb_panel_of(a, 0, 0),
                                 b->words,
                                 c[0],
                                 WIDTH,
                                 ukernel->rows,
                                 .steps = a->steps,
                                 .a_scales = a->scales,
                                 .b_scales = b->scales,
                                 .a_sums = a->sums};
    ukernel->multiply(ukernel, &call);
    call.add = true;
    ukernel->multiply(ukernel, &call);
    for (int i = 0; i < ukernel->rows; i++) {
        for (int j = 0; j < ukernel->columns; j++) {
            for (int k = 0; k < DEPTH; k++)
                c[i][j] -= 2 * numbers[0][k][i] * numbers[1][k][j];
            if (c[i][j] != 0)
                return false;
        }
    }
    return true;
}

static cb_status check_ukernel(const cb_kernels *kernels, const cb_micro_kernel *ukernel,
                               cb_error *err) {
    if (ukernel_works(kernels, ukernel))
        return CB_OK;
    return CB_FAIL(err, CB_FAILED,
                   "the %s GEMM micro-kernel gives wrong results on this processor. Choose "
                   "another with --precision or a lower --isa, and report this.",
                   ukernel->name);
}

cb_status cb_cpu_open_with(const cb_kernels *kernels, const cb_micro_kernel *ukernel, bool is_int8,
                           cb_backend **backend, cb_error *err) {
    CB_TRY(check_ukernel(kernels, ukernel, err));
    if (is_int8)
        CB_TRY(check_ukernel(kernels, &kernels->int8_ukernel, err));
    cb_cpu *cpu;
    CB_TRY(CB_NEW(cpu, 1, err));
    cpu->kernels = *kernels;
    cpu->ukernel = *ukernel;
    *backend = &cpu->backend;
    **backend = (cb_backend){.device = "cpu",
                             .activation_type = is_int8 ? CB_BF16 : ukernel->type,
                             .is_int8 = is_int8,
                             .token_budget = CB_CPU_TOKEN_BUDGET,
                             .destroy = destroy};
    cb_cpu_fill_memory(*backend);
    cb_cpu_fill_params(*backend);
    cb_cpu_fill_dense(*backend);
    cb_cpu_fill_norm(*backend);
    cb_cpu_fill_attention(*backend);
    cb_cpu_fill_rotary(*backend);
    cb_cpu_fill_gate(*backend);
    cb_cpu_fill_average(*backend);
    cb_cpu_fill_rows(*backend);
    cb_cpu_fill_loss(*backend);
    cb_cpu_fill_ranks(*backend);
    cb_cpu_fill_optimizer(*backend);
    return CB_OK;
}

cb_status cb_cpu_open(cb_isa ceiling, cb_precision precision, cb_backend **backend, cb_error *err) {
    cb_isa isa = cb_isa_choose(ceiling);
    cb_kernels kernels;
    cb_kernels_fill(&kernels, isa);
    const bool amx_fails = isa == CB_ISA_AMX && !ukernel_works(&kernels, &kernels.bf16_ukernel);
    if (amx_fails)
        cb_kernels_fill(&kernels, isa = CB_ISA_AVX512_BF16);
    const bool is_int8 = precision == CB_PRECISION_INT8;
    const bool is_bf16 = precision == CB_PRECISION_AUTO || is_int8 ? cb_isa_prefers_bf16(isa)
                                                                   : precision == CB_PRECISION_BF16;
    cb_micro_kernel ukernel = is_bf16 ? kernels.bf16_ukernel : kernels.fp32_ukernel;
    if (!is_bf16)
        cb_blis_find_micro_kernel(ceiling, &ukernel);
    CB_TRY(cb_cpu_open_with(&kernels, &ukernel, is_int8, backend, err));
    if (is_int8)
        ukernel = kernels.int8_ukernel;
    isa = cb_isa_for(isa, ukernel.type);
    (*backend)->is_emulated = ukernel.is_emulated;
    (*backend)->isa = CB_ISA_NAMES[isa];
    snprintf((*backend)->kernels, sizeof(*backend)->kernels, "%s, %s %dx%d%s", CB_ISA_NAMES[isa],
             ukernel.name, ukernel.rows, ukernel.columns,
             amx_fails ? " (AMX failed its check)" : "");
    return CB_OK;
}
