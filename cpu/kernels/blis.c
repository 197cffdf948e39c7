#include "cpu/kernels/blis.h"

#include "config.h"

#include <blis.h>
#include <stdio.h>

#include "core/base/arithmetic.h"

// The micro-kernel's type, which has had this shape under several names since 0.9.
typedef void gemm_ukr(dim_t m, dim_t n, dim_t k, const void *alpha, const void *a, const void *b,
                      const void *beta, void *c, inc_t row_stride, inc_t column_stride,
                      auxinfo_t *next, const cntx_t *context);

// Ours is used for the rest: for AVX-512, and for the processors that BLIS does not know, to which
// it gives its reference kernels.
static const struct {
    const char *name;
    cb_isa isa;
} CONFIGURATIONS[] = {
    {"haswell", CB_ISA_AVX2},        {"zen", CB_ISA_AVX2},
    {"zen2", CB_ISA_AVX2},           {"zen3", CB_ISA_AVX2},
    {"sandybridge", CB_ISA_GENERIC}, {"penryn", CB_ISA_GENERIC},
    {"cortexa53", CB_ISA_NEON},      {"cortexa57", CB_ISA_NEON},
    {"thunderx2", CB_ISA_NEON},      {"firestorm", CB_ISA_NEON},
    {"altra", CB_ISA_NEON},          {"altramax", CB_ISA_NEON},
};

static bool suits(const char *configuration, cb_isa ceiling) {
    for (size_t i = 0; i < CB_COUNT(CONFIGURATIONS); i++)
        if (strcmp(CONFIGURATIONS[i].name, configuration) == 0)
            return ceiling != CB_ISA_GENERIC &&
                   CONFIGURATIONS[i].isa == cb_isa_for(cb_isa_choose(ceiling), CB_F32);
    return false;
}

static void multiply(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *t) {
    const float one = 1, beta = t->add ? 1 : 0;
    auxinfo_t next = {0};
    bli_auxinfo_set_next_ab((void *)t->a.words, (void *)t->b, &next);
    cb_fetch_ahead(t);
    ((gemm_ukr *)ukernel->blis_kernel)(ukernel->rows, ukernel->columns, t->steps, &one, t->a.words,
                                       t->b, &beta, t->c, (inc_t)t->c_stride, 1, &next,
                                       ukernel->blis_context);
}

// A kernel that keeps columns of c in its registers computes the transpose, b' * a'.
static void multiply_transposed(const cb_micro_kernel *ukernel, const cb_micro_kernel_args *t) {
    const float one = 1, beta = t->add ? 1 : 0;
    auxinfo_t next = {0};
    bli_auxinfo_set_next_ab((void *)t->b, (void *)t->a.words, &next);
    cb_fetch_ahead(t);
    ((gemm_ukr *)ukernel->blis_kernel)(ukernel->columns, ukernel->rows, t->steps, &one, t->b,
                                       t->a.words, &beta, t->c, 1, (inc_t)t->c_stride, &next,
                                       ukernel->blis_context);
}

const char *cb_blis_version(void) {
    return bli_info_get_version_str();
}

bool cb_blis_find_micro_kernel(cb_isa ceiling, cb_micro_kernel *ukernel) {
    // The header's inline functions hold only for the library that came with it.
    if (strcmp(cb_blis_version(), CB_BLIS_VERSION) != 0)
        return false;
    bli_init();
    const char *configuration = bli_arch_string(bli_arch_query_id());
    if (!suits(configuration, ceiling))
        return false;

    cntx_t *context = (cntx_t *)bli_gks_query_cntx();
#if HAVE_DECL_BLI_CNTX_GET_UKR_DT
    const void_fp function = bli_cntx_get_ukr_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
    const bool transposes = !bli_cntx_get_ukr_prefs_dt(BLIS_FLOAT, BLIS_GEMM_UKR_ROW_PREF, context);
#else
    const void_fp function = bli_cntx_get_l3_nat_ukr_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
    const bool transposes = bli_cntx_l3_nat_ukr_prefers_cols_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
#endif
    const int m = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_MR, context);
    const int n = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_NR, context);
    *ukernel = (cb_micro_kernel){
        .type = CB_F32,
        .rows = transposes ? n : m,
        .columns = transposes ? m : n,
        .steps = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_KC, context),
        .multiply = transposes ? multiply_transposed : multiply,
        .blis_kernel = (void (*)(void))function,
        .blis_context = context,
    };
    snprintf(ukernel->name, sizeof ukernel->name, "BLIS %s", configuration);
    return true;
}
