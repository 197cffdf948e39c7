#include "cpu/kernels/isa.h"

#include "config.h"

const char *const CB_ISA_NAMES[] = {"auto",       "generic",    "neon",    "neon-dot",
                                    "neon-i8mm",  "avx2",       "avxvnni", "avx512",
                                    "avx512vnni", "avx512bf16", "amx",     NULL};

enum {
    NEON = 1 << 0,
    NEON_DOT = 1 << 1,
    NEON_I8MM = 1 << 2,
    NEON_BF16 = 1 << 3,
    AVX2 = 1 << 4, // with FMA
    AVX_VNNI = 1 << 5,
    AVX512 = 1 << 6, // F, BW, DQ and VL
    AVX512_VNNI = 1 << 7,
    AVX512_BF16 = 1 << 8,
    AMX = 1 << 9, // in bf16 and int8
};

// The features that each needs, and the others that it uses or, as a ceiling, falls back on.
static const struct {
    unsigned needs, allows;
} ISAS[CB_ISA_COUNT] = {
    [CB_ISA_BEST] = {0, ~0U},
    [CB_ISA_NEON] = {NEON, 0},
    [CB_ISA_NEON_DOT] = {NEON | NEON_DOT, 0},
    [CB_ISA_NEON_I8MM] = {NEON | NEON_DOT | NEON_I8MM, NEON_BF16},
    [CB_ISA_AVX2] = {AVX2, NEON},
    [CB_ISA_AVX_VNNI] = {AVX2 | AVX_VNNI, NEON},
    [CB_ISA_AVX512] = {AVX2 | AVX512, NEON},
    [CB_ISA_AVX512_VNNI] = {AVX2 | AVX512 | AVX512_VNNI, NEON | AVX_VNNI},
    [CB_ISA_AVX512_BF16] = {AVX2 | AVX512 | AVX512_BF16, NEON | AVX_VNNI | AVX512_VNNI},
    [CB_ISA_AMX] = {AVX2 | AVX512 | AVX512_BF16 | AMX, NEON | AVX_VNNI | AVX512_VNNI},
};

#ifdef __x86_64__

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

// Linux saves the matrix registers only for a process that has asked, and refuses if it cannot.
static bool may_use_amx(void) {
    enum { BF16_TILE_INT8 = 1 << 22 | 1 << 24 | 1 << 25, REQUEST_PERMISSION = 0x1023, TILES = 18 };
    unsigned a, b, c, d;
    return HAVE_AMX && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (d & BF16_TILE_INT8) == BF16_TILE_INT8 &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILES) == 0;
}

static bool has_avx_vnni(void) {
    unsigned a, b, c, d;
    return HAVE_AVXVNNI && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & 1 << 4;
}

// The builtin asks CPUID, and XGETBV for whether the system saves the registers.
static unsigned find_features(unsigned wanted) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? AVX2 : 0) |
           (has_avx_vnni() ? AVX_VNNI : 0) | (has_avx512 ? AVX512 : 0) |
           (__builtin_cpu_supports("avx512vnni") ? AVX512_VNNI : 0) |
           (__builtin_cpu_supports("avx512bf16") ? AVX512_BF16 : 0) |
           (wanted & AMX && may_use_amx() ? AMX : 0);
}

static bool is_intel(void) {
    return __builtin_cpu_is("intel");
}

static void fill_for(cb_kernels *kernels, unsigned features) {
    if (features & AVX2)
        cb_kernels_fill_avx2(kernels);
#if HAVE_AVXVNNI
    if (features & AVX_VNNI)
        cb_kernels_fill_avxvnni(kernels);
#endif
    if (features & AVX512)
        cb_kernels_fill_avx512(kernels);
    if (features & AVX512_VNNI)
        cb_kernels_fill_avx512vnni(kernels);
    if (features & AVX512_BF16)
        cb_kernels_fill_avx512bf16(kernels);
#if HAVE_AMX
    if (features & AMX)
        cb_kernels_fill_amx(kernels);
#endif
    if (features & AVX512 && !is_intel())
        kernels->fp32_ukernel.steps = 384; // the KC of BLIS's skx micro-kernel, and so its rounding
}

#else

#include <sys/auxv.h>

static unsigned find_features(unsigned wanted) {
    (void)wanted;
    return NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? NEON_DOT : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_I8MM ? NEON_I8MM : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_BF16 ? NEON_BF16 : 0);
}

static bool is_intel(void) {
    return false;
}

static void fill_for(cb_kernels *kernels, unsigned features) {
    if (features & NEON)
        cb_kernels_fill_neon(kernels);
    if (features & NEON_BF16)
        cb_kernels_fill_neon_bf16(kernels);
    if (features & NEON_DOT)
        cb_kernels_fill_neon_dot(kernels);
    if (features & NEON_I8MM)
        cb_kernels_fill_neon_i8mm(kernels);
}

#endif

static unsigned features_of(cb_isa isa) {
    const unsigned wanted = ISAS[isa].needs | ISAS[isa].allows;
    return wanted & find_features(wanted);
}

cb_isa cb_isa_choose(cb_isa ceiling) {
    const unsigned features = features_of(ceiling);
    cb_isa isa = CB_ISA_COUNT - 1;
    while (ISAS[isa].needs & ~features)
        isa--;
    return isa;
}

cb_isa cb_isa_for(cb_isa isa, cb_type type) {
    if (type == CB_I8 || (type == CB_BF16 && isa == CB_ISA_NEON_I8MM))
        return isa;
    return isa == CB_ISA_NEON_DOT || isa == CB_ISA_NEON_I8MM ? CB_ISA_NEON
           : isa == CB_ISA_AVX_VNNI                          ? CB_ISA_AVX2
           : isa == CB_ISA_AVX512_VNNI                       ? CB_ISA_AVX512
                                                             : isa;
}

// Intel's cores issue VDPBF16PS too slowly to beat their own fp32, and Apple's BFDOT. Timing the
// two would be more general, but a resumed run has to make the same choice again.
bool cb_isa_prefers_bf16(cb_isa isa) {
    return isa == CB_ISA_AMX || (isa == CB_ISA_AVX512_BF16 && !is_intel());
}

// AMX multiplies so fast that quantizing may cost more than int8 saves. Nothing has been timed on
// it, or on Arm.
bool cb_isa_prefers_int8(cb_isa isa) {
    return isa >= CB_ISA_AVX2 && isa != CB_ISA_AMX;
}

void cb_kernels_fill(cb_kernels *kernels, cb_isa isa) {
    cb_kernels_fill_generic(kernels);
    fill_for(kernels, features_of(isa));
}
