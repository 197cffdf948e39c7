#include "tests/kernels/variants.h"

#include <stdio.h>
#include <stdlib.h>

// The cb_kernels_fill functions, as local.am renames them.
void fill_avx512_model(cb_kernels *kernels);
void fill_avx512vnni_model(cb_kernels *kernels);
void fill_avxvnni_model(cb_kernels *kernels);
void fill_avx512bf16_model(cb_kernels *kernels);
void fill_amx_model(cb_kernels *kernels);

variant model_of(cb_isa isa) {
    variant v = {.name = "avx512 (software model)", .is_model = true};
    cb_kernels_fill(&v.kernels, cb_isa_choose(CB_ISA_AVX2));
    fill_avx512_model(&v.kernels);
    if (isa >= CB_ISA_AVX512_VNNI) {
        v.name = "avx512vnni (software model)";
        fill_avx512vnni_model(&v.kernels);
    }
    if (isa >= CB_ISA_AVX512_BF16) {
        v.name = "avx512bf16 (software model)";
        fill_avx512bf16_model(&v.kernels);
    }
    if (isa >= CB_ISA_AMX) {
        v.name = "amx (software model)";
        fill_amx_model(&v.kernels);
    }
    return v;
}

int list_variants_for(variant variants[MOST_VARIANTS], cb_type type) {
    int count = 0;
    for (cb_isa isa = CB_ISA_GENERIC; isa < CB_ISA_COUNT; isa++) {
        if (cb_isa_for(cb_isa_choose(isa), type) != isa)
            continue;
        variants[count] = (variant){.name = CB_ISA_NAMES[isa]};
        cb_kernels_fill(&variants[count++].kernels, isa);
    }
    for (cb_isa isa = CB_ISA_AVX512; isa < CB_ISA_COUNT; isa++)
        if (cb_isa_for(isa, type) == isa)
            variants[count++] = model_of(isa);
#ifdef __x86_64__
    if (type == CB_I8 && cb_isa_choose(CB_ISA_AVX2) == CB_ISA_AVX2) {
        variants[count] = (variant){.name = "avxvnni (software model)", .is_model = true};
        cb_kernels_fill(&variants[count].kernels, CB_ISA_AVX2);
        fill_avxvnni_model(&variants[count++].kernels);
    }
#endif
    return count;
}

int list_variants(variant variants[MOST_VARIANTS]) {
    return list_variants_for(variants, CB_BF16);
}

enum { SKX_ROWS = 12, SKX_COLUMNS = 32 };

// The real kernel reads b with aligned loads, and one step ahead of its sums.
static void multiply_skx(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *call) {
    const cb_word *a = call->a.words, *b = call->b;
    const int steps = call->steps;
    float *c = call->c;
    if ((uintptr_t)a % 64 != 0 || (uintptr_t)b % 64 != 0 || steps < 1 || steps > ukernel->steps) {
        fprintf(stderr, "a micro-kernel was given %d steps of panels at %p and %p\n", steps,
                (const void *)a, (const void *)b);
        abort();
    }
    (void)((const volatile cb_word *)b)[(steps + 1) * SKX_COLUMNS - 1];
    for (int i = 0; i < SKX_ROWS; i++, c += call->c_stride) {
        float sums[SKX_COLUMNS] = {0};
        for (int step = 0; step < steps; step++) {
            float x, y[SKX_COLUMNS];
            memcpy(&x, a + step * SKX_ROWS + i, sizeof x);
            memcpy(y, b + step * SKX_COLUMNS, sizeof y);
            for (int j = 0; j < SKX_COLUMNS; j++)
                sums[j] += x * y[j];
        }
        for (int j = 0; j < SKX_COLUMNS; j++)
            c[j] = call->add ? c[j] + sums[j] : sums[j];
    }
}

const cb_micro_kernel SKX_MODEL_UKERNEL = {"skx model", CB_F32, SKX_ROWS,
                                           SKX_COLUMNS, 384,    .multiply = multiply_skx};
