#include "cpu/kernels/isa.h"

#include "config.h"

const char *const CB_ISA_NAMES[] = {"auto",   "generic",    "neon", "avx2",
                                    "avx512", "avx512bf16", "amx",  NULL};

#ifdef __x86_64__

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

// Linux saves the matrix registers only for a process that has asked, and refuses if it cannot.
static bool may_use_amx(void) {
    enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned a, b, c, d;
    return HAVE_AMX && __get_cpuid_count(7, 0, &a, &b, &c, &d) && d & AMX_BF16 && d & AMX_TILE &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

// The builtin asks CPUID, and XGETBV for whether the system saves the registers.
static bool is_supported(cb_isa isa) {
    switch (isa) {
    case CB_ISA_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case CB_ISA_AVX512:
        return is_supported(CB_ISA_AVX2) && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl");
    case CB_ISA_AVX512_BF16:
        return is_supported(CB_ISA_AVX512) && __builtin_cpu_supports("avx512bf16");
    case CB_ISA_AMX:
        return is_supported(CB_ISA_AVX512_BF16) && may_use_amx();
    default:
        return isa == CB_ISA_GENERIC;
    }
}

// Intel's cores issue VDPBF16PS too slowly to beat their own fp32. Timing the two would be more
// general, but a resumed run has to make the same choice again.
bool cb_isa_prefers_bf16(cb_isa isa) {
    return isa == CB_ISA_AMX || (isa == CB_ISA_AVX512_BF16 && !__builtin_cpu_is("intel"));
}

void cb_kernels_fill(cb_kernels *kernels, cb_isa isa) {
    cb_kernels_fill_generic(kernels);
    if (isa >= CB_ISA_AVX2)
        cb_kernels_fill_avx2(kernels);
    if (isa >= CB_ISA_AVX512)
        cb_kernels_fill_avx512(kernels);
    if (isa >= CB_ISA_AVX512 && !__builtin_cpu_is("intel"))
        kernels->fp32_ukernel.steps = 384; // the KC of BLIS's skx micro-kernel, and so its rounding
    if (isa >= CB_ISA_AVX512_BF16)
        cb_kernels_fill_avx512bf16(kernels);
#if HAVE_AMX
    if (isa >= CB_ISA_AMX)
        cb_kernels_fill_amx(kernels);
#endif
}

#else

static bool is_supported(cb_isa isa) {
    return isa == CB_ISA_GENERIC || isa == CB_ISA_NEON;
}

bool cb_isa_prefers_bf16(cb_isa isa) {
    (void)isa;
    return false;
}

void cb_kernels_fill(cb_kernels *kernels, cb_isa isa) {
    cb_kernels_fill_generic(kernels);
    if (isa == CB_ISA_NEON)
        cb_kernels_fill_neon(kernels);
}

#endif

cb_isa cb_isa_choose(cb_isa ceiling) {
    cb_isa isa = ceiling == CB_ISA_BEST ? CB_ISA_COUNT - 1 : ceiling;
    while (!is_supported(isa))
        isa--;
    return isa;
}
