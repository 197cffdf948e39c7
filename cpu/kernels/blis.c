#include "cpu/kernels/blis.h"

#include "config.h"

#include <blis.h>
#include <stdio.h>
#include <stdlib.h>

// The micro-kernel's type, which has had this shape under several names since 0.9.
typedef void micro_kernel(dim_t m, dim_t n, dim_t k, const void *alpha, const void *a,
                          const void *b, const void *beta, void *c, inc_t row_stride,
                          inc_t column_stride, auxinfo_t *next, const cntx_t *context);

static struct {
    const cntx_t *context;
    micro_kernel *kernel;
    // A kernel that keeps columns of c in its registers computes our tile's transpose, b' * a.
    bool transposed;
} native;

// Left alone, BLIS goes by the processor's model number, and gives those that it does not know its
// slowest kernels. Asking for a sub-configuration that it was built without would abort.
static int choose_configuration(cb_isa ceiling) {
    const cb_isa isa = cb_isa_choose(ceiling);
    (void)isa;
#ifdef BLIS_CONFIG_SKX
    if (isa >= CB_ISA_AVX512)
        return BLIS_ARCH_SKX;
#endif
#ifdef BLIS_CONFIG_HASWELL
    if (isa >= CB_ISA_AVX2)
        return BLIS_ARCH_HASWELL;
#endif
#ifdef BLIS_CONFIG_SANDYBRIDGE
    if (ceiling != CB_ISA_GENERIC && __builtin_cpu_supports("avx"))
        return BLIS_ARCH_SANDYBRIDGE;
#endif
#ifdef BLIS_CONFIG_PENRYN
    if (ceiling != CB_ISA_GENERIC && __builtin_cpu_supports("ssse3"))
        return BLIS_ARCH_PENRYN;
#endif
#ifdef BLIS_CONFIG_CORTEXA57
    if (isa == CB_ISA_NEON)
        return BLIS_ARCH_CORTEXA57;
#endif
#ifdef BLIS_CONFIG_GENERIC
    return BLIS_ARCH_GENERIC;
#else
    return -1;
#endif
}

static void multiply_native(const cb_micro_kernel *tile, const cb_micro_kernel_args *t) {
    const float one = 1, beta = t->add ? 1 : 0;
    const cb_word *left = native.transposed ? t->b : t->a.words;
    const cb_word *right = native.transposed ? t->a.words : t->b;
    auxinfo_t next = {0};
    bli_auxinfo_set_next_ab((void *)left, (void *)right, &next);
    cb_fetch_ahead(t);
    if (native.transposed)
        native.kernel(tile->columns, tile->rows, t->steps, &one, left, right, &beta, t->c, 1,
                      (inc_t)t->c_stride, &next, native.context);
    else
        native.kernel(tile->rows, tile->columns, t->steps, &one, left, right, &beta, t->c,
                      (inc_t)t->c_stride, 1, &next, native.context);
}

static void multiply_sgemm(const cb_micro_kernel *tile, const cb_micro_kernel_args *t) {
    float one = 1, beta = t->add ? 1 : 0;
    cb_fetch_ahead(t);
    bli_sgemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, tile->rows, tile->columns, t->steps, &one,
              (float *)t->a.words, 1, tile->rows, (float *)t->b, tile->columns, 1, &beta, t->c,
              (inc_t)t->c_stride, 1);
}

// Our threads call BLIS, which must not start its own under them.
static void start_blis(void) {
    static const char *const thread_variables[] = {"BLIS_JC_NT", "BLIS_PC_NT", "BLIS_IC_NT",
                                                   "BLIS_JR_NT", "BLIS_IR_NT", NULL};
    for (const char *const *name = thread_variables; *name; name++)
        unsetenv(*name);
    setenv("BLIS_NUM_THREADS", "1", 1);
    bli_init();
}

cb_micro_kernel cb_blis_fallback_micro_kernel(void) {
    start_blis();
    cb_micro_kernel tile = {
        "", CB_F32, CB_MICRO_TILE_MOST, CB_MICRO_TILE_MOST, 256, .multiply = multiply_sgemm};
    snprintf(tile.name, sizeof tile.name, "bli_sgemm %s", bli_arch_string(bli_arch_query_id()));
    return tile;
}

const char *cb_blis_version(void) {
    return bli_info_get_version_str();
}

cb_micro_kernel cb_blis_micro_kernel(cb_isa ceiling) {
    // The header's inline functions and numbers hold only for the library that came with it.
    const bool is_known = strcmp(cb_blis_version(), CB_BLIS_VERSION) == 0;
    const int configuration = is_known ? choose_configuration(ceiling) : -1;
    char number[16];
    snprintf(number, sizeof number, "%d", configuration);
    if (configuration >= 0)
        setenv("BLIS_ARCH_TYPE", number, 1);
    if (!is_known)
        return cb_blis_fallback_micro_kernel();
    start_blis();

    cntx_t *context = (cntx_t *)bli_gks_query_cntx();
#if HAVE_DECL_BLI_CNTX_GET_UKR_DT
    const void_fp kernel = bli_cntx_get_ukr_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
    native.transposed = !bli_cntx_get_ukr_prefs_dt(BLIS_FLOAT, BLIS_GEMM_UKR_ROW_PREF, context);
#else
    const void_fp kernel = bli_cntx_get_l3_nat_ukr_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
    native.transposed = bli_cntx_l3_nat_ukr_prefers_cols_dt(BLIS_FLOAT, BLIS_GEMM_UKR, context);
#endif
    native.kernel = (micro_kernel *)kernel;
    native.context = context;

    const int m = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_MR, context);
    const int n = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_NR, context);
    cb_micro_kernel tile = {.type = CB_F32,
                            .rows = native.transposed ? n : m,
                            .columns = native.transposed ? m : n,
                            .steps = (int)bli_cntx_get_blksz_def_dt(BLIS_FLOAT, BLIS_KC, context),
                            .multiply = multiply_native};
    const bool has_plain_panels = bli_cntx_get_blksz_max_dt(BLIS_FLOAT, BLIS_MR, context) == m &&
                                  bli_cntx_get_blksz_max_dt(BLIS_FLOAT, BLIS_NR, context) == n;
    if (!has_plain_panels || m > CB_MICRO_TILE_MOST || n > CB_MICRO_TILE_MOST ||
        tile.columns % 2 != 0)
        return cb_blis_fallback_micro_kernel();
    snprintf(tile.name, sizeof tile.name, "BLIS %s", bli_arch_string(bli_arch_query_id()));
    return tile;
}

bool cb_blis_find_micro_kernel(cb_isa ceiling, cb_micro_kernel *kernel) {
    if (cb_isa_prefers_own_fp32(cb_isa_choose(ceiling)))
        return false;
    *kernel = cb_blis_micro_kernel(ceiling);
    return true;
}
