// corebert doctor
#include <stdio.h>

#include "cli/command.h"
#include "cli/results.h"
#include "cli/session.h"
#include "cli/terminal/format.h"
#include "core/io/json.h"
#include "cpu/machine/findings.h"
#include "cpu/probe.h"

static const double TEST_SECONDS = 2;

typedef struct {
    bool quick, json;
    cb_session session;
    cb_error *err;
} command;

#define AT(field) .offset = offsetof(command, field)
static const cb_option OPTIONS[] = {
    {"sysroot", "DIR", "read proc/ and sys/fs/cgroup/ from here, to examine another machine",
     CB_STRING, AT(session.sysroot)},
    {"quick", NULL, "leave out the two-second test of speed", CB_SWITCH, AT(quick)},
    {"json", NULL, "print the report as JSON", CB_SWITCH, AT(json)},
    {0},
};

static const cb_option_group GROUPS[] = {
    {"Report", OPTIONS, 0},
    {"Machine", CB_MACHINE_OPTIONS, AT(session.settings)},
    {0},
};

static void check_kernels(const cb_session *session, cb_findings *findings) {
    const cb_isa best = cb_isa_choose(CB_ISA_BEST), used = cb_isa_choose(session->settings.isa);
    if (used < best)
        cb_finding_fix(cb_findings_add(findings, "slow-kernels",
                                       "--isa holds the kernels to %s, but this processor has %s.",
                                       CB_ISA_NAMES[used], CB_ISA_NAMES[best]),
                       "--isa auto");
    else if (used == CB_ISA_GENERIC)
        cb_finding_fix(cb_findings_add(findings, "slow-kernels",
                                       "This processor shows no AVX2, so training is several times "
                                       "slower than it could be. A virtual machine may hide it."),
                       "qemu-system-x86_64 -cpu host ...  # or your hypervisor's like setting");
    if (session->backend->activation_type == CB_BF16 && used < CB_ISA_AVX512_BF16)
        cb_finding_fix(
            cb_findings_add(findings, "slow-kernels",
                            "The %s kernels only emulate bf16, which is slower than fp32.",
                            CB_ISA_NAMES[used]),
            "--precision auto");
}

static json_t *number_or_null(double value) {
    return value > 0 ? json_real(value) : json_null();
}

static json_t *describe_speed(const cb_peak *peak) {
    if (peak->flops == 0)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f}", "gflops", peak->flops / 1e9, "one_thread_gflops",
                     peak->thread_flops / 1e9, "scaling", peak->flops / peak->thread_flops,
                     "memory_gbytes", peak->bytes / 1e9);
}

static json_t *describe(const cb_session *session, const cb_peak *peak,
                        const cb_findings *findings) {
    const cb_machine *m = &session->machine;
    json_t *list = json_array();
    for (const cb_finding *f = findings->items; f < findings->items + findings->count; f++)
        json_array_append_new(list, json_pack("{s:s, s:o, s:o, s:b}", "id", f->id, "message",
                                              cb_json_string(f->message), "fix",
                                              cb_json_string(f->fix), "harmless", f->harmless));
    // clang-format off
    return json_pack("{s:o, s:i, s:i, s:i, s:o, s:I, s:i, s:b, s:s, s:s, s:s, s:s, s:o, s:b, s:o}",
        "processor", cb_json_string(m->name),
        "cpus_allowed", m->cpus_allowed,
        "cores_allowed", m->cores_allowed,
        "numa_nodes", m->numa_nodes,
        "cpu_quota", number_or_null(m->cpu_quota),
        "memory_available_bytes", (json_int_t)m->memory_bytes,
        "threads", session->plan.threads,
        "pinned", session->plan.pinned,
        "threads_reason", session->plan.reason,
        "device", session->backend->device,
        "kernels", session->backend->kernels,
        "precision", cb_session_precision(session),
        "speed", describe_speed(peak),
        "healthy", cb_findings_healthy(findings),
        "findings", list);
    // clang-format on
}

static cb_figure cache_size(uint64_t bytes) {
    cb_figure figure = {"unknown"};
    const bool is_large = bytes >= 1 << 20;
    if (bytes > 0)
        snprintf(figure.text, sizeof figure.text, "%.4g %s",
                 (double)bytes / (is_large ? 1 << 20 : 1 << 10), is_large ? "MiB" : "KiB");
    return figure;
}

static cb_figure known_bytes(uint64_t bytes) {
    return bytes > 0 ? cb_format_bytes(bytes) : (cb_figure){"unknown"};
}

static void print_machine(const cb_machine *m) {
    printf("Machine\n  processor  %s\n", m->name);
    printf("  topology   %s, %s\n", cb_format_amount(m->cores_total, "core").text,
           cb_format_amount(m->cpus_total, "hardware thread").text);
    printf("  caches     L1 %s, L2 %s, L3 %s\n", cache_size(m->l1_bytes).text,
           cache_size(m->l2_bytes).text, cache_size(m->l3_bytes).text);
    printf("  allowed    CPU%s %s: %s in %s and %s\n", m->cpus_allowed == 1 ? "" : "s",
           m->allowed_list.text, cb_format_amount(m->cores_allowed, "core").text,
           cb_format_amount(m->packages, "package").text,
           cb_format_amount(m->numa_nodes, "NUMA node").text);
    if (m->cpu_quota > 0)
        printf("  quota      %.3g CPUs\n", m->cpu_quota);
    else
        printf("  quota      none\n");
    printf("  memory     %s available of %s\n", known_bytes(m->memory_bytes).text,
           known_bytes(m->memory_limit ? m->memory_limit : m->memory_total).text);
}

static void print_plan(const cb_session *session) {
    const cb_thread_plan *plan = &session->plan;
    printf("\nPlan\n  device     %s (" CB_NO_GPU_REASON ")\n", session->backend->device);
    printf("  threads    %d, %s (%s)\n", plan->threads, plan->pinned ? "pinned" : "unpinned",
           plan->reason);
    printf("  kernels    %s\n  precision  %s\n", session->backend->kernels,
           cb_session_precision(session));
}

static void print_speed(const cb_session *session, const cb_peak *peak) {
    printf("\nSpeed\n  peak       %.0f GFLOP/s in %s\n", peak->flops / 1e9,
           cb_session_precision(session));
    printf("  scaling    %.2f times one thread's, with %d\n", peak->flops / peak->thread_flops,
           session->plan.threads);
    printf("  memory     %.1f GB/s read\n", peak->bytes / 1e9);
}

static void print_findings(const cb_findings *findings) {
    for (const cb_finding *f = findings->items; f < findings->items + findings->count; f++)
        printf("\n%s: %s\n  %s\n", f->id, f->message, f->fix);
    if (cb_findings_healthy(findings))
        printf("\nThis machine is healthy: nothing keeps corebert from using all of it.\n");
}

static cb_status examine(void *context) {
    const command *c = context;
    cb_findings findings = cb_findings_of(&c->session.machine, &c->session.plan);
    check_kernels(&c->session, &findings);
    cb_peak peak = {0};
    if (!c->quick && c->session.machine.topology)
        CB_TRY(cb_cpu_probe(c->session.settings.isa, c->session.backend->activation_type,
                            TEST_SECONDS, &peak, c->err));
    if (c->json)
        return cb_print_json(describe(&c->session, &peak, &findings), c->err);
    print_machine(&c->session.machine);
    print_plan(&c->session);
    if (peak.flops > 0)
        print_speed(&c->session, &peak);
    print_findings(&findings);
    return CB_OK;
}

static cb_status run(int count, char *const *words, cb_error *err) {
    command c = {.session.only_describes = true, .err = err};
    CB_TRY(cb_options_parse(&CB_DOCTOR.usage, count, words, &c, err));
    return cb_session_run(&c.session, examine, &c, err);
}

const cb_command CB_DOCTOR = {
    {"doctor", "[flags]", "Show the machine, the thread plan and the kernels chosen.",
     "corebert doctor", GROUPS},
    run,
};
