// doctor without --pid: the machine, the plan and their speed.
#include <stdio.h>

#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/io/json.h"
#include "cpu/doctor/diagnosis.h"
#include "cpu/machine/gpu.h"
#include "cpu/probe.h"
#include "lib/doctor/doctor.h"

static const double TEST_SECONDS = 2;

typedef struct {
    cb_gpus gpus;
    cb_peak peak;         // zero if not measured
    cb_forecast forecast; // zero without --model
    cb_findings findings;
} checkup;

static json_t *describe_speed(const cb_peak *peak) {
    if (peak->flops == 0)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f}", "gflops", peak->flops / 1e9, "one_thread_gflops",
                     peak->thread_flops / 1e9, "scaling", peak->flops / peak->thread_flops,
                     "memory_gbytes", peak->bytes / 1e9);
}

static json_t *describe_model(const char *name, const cb_forecast *f) {
    if (!name)
        return json_null();
    // clang-format off
    return json_pack("{s:o, s:I, s:i, s:i, s:o, s:o, s:f}",
        "name", cb_json_string(name),
        "weights", (json_int_t)f->weights,
        "batch_size", f->rows,
        "max_length", f->length,
        "tokens_per_second", cb_doctor_positive_or_null(f->training),
        "predict_tokens_per_second", cb_doctor_positive_or_null(f->predicting),
        "memory_mb", (double)f->bytes / 1e6);
    // clang-format on
}

static json_t *describe(const cb_doctor *doctor, const checkup *c) {
    const cb_session *session = &doctor->session;
    const cb_machine *m = &session->machine;
    // clang-format off
    return json_pack("{s:o, s:i, s:i, s:i, s:o, s:I, s:i, s:b, s:i, s:b, s:s, s:s, s:s, s:s, s:o,"
                     " s:o, s:b, s:o, s:o}",
        "processor", cb_json_string(m->name),
        "cpus_allowed", m->cpus_allowed,
        "cores_allowed", m->cores_allowed,
        "numa_nodes", m->numa_nodes,
        "cpu_quota", cb_doctor_positive_or_null(m->cpu_quota),
        "memory_available_bytes", (json_int_t)m->memory_bytes,
        "gpus", c->gpus.devices,
        "libcuda", c->gpus.has_library,
        "threads", session->plan.threads,
        "pinned", session->plan.pinned,
        "threads_reason", session->plan.reason,
        "device", session->backend->device,
        "kernels", session->backend->kernels,
        "precision", cb_session_precision(session),
        "speed", describe_speed(&c->peak),
        "model", describe_model(doctor->model, &c->forecast),
        "healthy", cb_findings_healthy(&c->findings),
        "findings", cb_findings_json(&c->findings),
        "gpu", session->device.module ? cb_json_string(session->backend->hardware) : json_null());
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

static void print_machine(const cb_machine *m, cb_gpus gpus) {
    printf("Machine\n");
    cb_print_line("  processor  %s", m->name);
    printf("  topology   %s, %s\n", cb_format_amount(m->cores_total, "core").text,
           cb_format_amount(m->cpus_total, "hardware thread").text);
    printf("  caches     L1 %s, L2 %s, L3 %s\n", cache_size(m->l1_bytes).text,
           cache_size(m->l2_bytes).text, cache_size(m->l3_bytes).text);
    printf("  allowed    CPU%s %s: %s in %s and %s\n", cb_plural(m->cpus_allowed),
           m->allowed_list.text, cb_format_amount(m->cores_allowed, "core").text,
           cb_format_amount(m->packages, "package").text,
           cb_format_amount(m->numa_nodes, "NUMA node").text);
    if (m->cpu_quota > 0)
        printf("  quota      %.3g CPUs\n", m->cpu_quota);
    else
        printf("  quota      none\n");
    printf("  memory     %s available of %s\n", known_bytes(m->memory_bytes).text,
           known_bytes(m->memory_limit ? m->memory_limit : m->memory_total).text);
    printf("  GPUs       %d from NVIDIA; libcuda.so.1 is %s\n", gpus.devices,
           gpus.has_library ? "installed" : "absent");
}

static void print_plan(const cb_session *session) {
    const cb_thread_plan *plan = &session->plan;
    printf("\nPlan\n");
    cb_print_line("  device     %s", cb_session_device(session));
    printf("  threads    %d, %s (%s)\n", plan->threads, plan->pinned ? "pinned" : "unpinned",
           plan->reason);
    printf("  kernels    %s\n  precision  %s\n", session->backend->kernels,
           cb_session_precision(session));
}

static cb_type cpu_type(const cb_session *session) {
    return session->device.module ? CB_F32 : session->backend->activation_type;
}

static void print_speed(const cb_session *session, const cb_peak *peak) {
    printf("\nSpeed\n  peak       %.0f GFLOP/s in %s%s\n", peak->flops / 1e9,
           cpu_type(session) == CB_BF16 ? "bf16" : "fp32",
           session->device.module ? ", on the CPU" : "");
    printf("  scaling    %.2f times one thread's, with %d\n", peak->flops / peak->thread_flops,
           session->plan.threads);
    printf("  memory     %.1f GB/s read\n", peak->bytes / 1e9);
}

static void print_model(const char *name, const cb_forecast *f) {
    printf("\nModel (estimates, for batches of %d rows of %d tokens)\n", f->rows, f->length);
    cb_print_line("  name       %s: %.1f million weights", name, (double)f->weights / 1e6);
    if (f->training > 0)
        printf("  training   %s tokens/s\n  predicting %s tokens/s\n",
               cb_format_count((uint64_t)f->training).text,
               cb_format_count((uint64_t)f->predicting).text);
    printf("  memory     %s to train\n", cb_format_bytes(f->bytes).text);
}

// Watches itself meanwhile.
static cb_status test_speed(const cb_doctor *doctor, checkup *c) {
    const cb_session *session = &doctor->session;
    cb_sample before;
    cb_error ignored; // cb_check_self then adds nothing
    cb_sample_take(&before, "", 0, &ignored);
    const cb_status status =
        cb_cpu_probe(session->settings.isa, cpu_type(session), TEST_SECONDS, &c->peak, doctor->err);
    cb_check_self(&c->findings, &session->machine, "", &before);
    cb_sample_free(&before);
    return status;
}

static cb_status examine(void *context) {
    const cb_doctor *doctor = context;
    const cb_session *session = &doctor->session;
    checkup c = {.gpus = cb_gpus_examine(session->sysroot),
                 .findings = cb_findings_of(&session->machine, &session->plan)};
    if (doctor->model)
        CB_TRY(cb_doctor_forecast(doctor, &c.forecast, &c.findings));
    if (!doctor->quick && session->machine.topology)
        CB_TRY(test_speed(doctor, &c));
    cb_check_kernels(&c.findings, cb_isa_choose(CB_ISA_BEST), cb_isa_choose(session->settings.isa),
                     cpu_type(session) == CB_BF16);
    const cb_gpu_obstacle *obstacle = &session->device.obstacle;
    const bool was_tried = obstacle->reason.message[0];
    if (!session->device.module)
        cb_check_gpus(&c.findings, c.gpus,
                      was_tried          ? obstacle->reason.message
                      : session->sysroot ? "another machine's GPU cannot be tried"
                                         : "the flags ask for it",
                      was_tried && !obstacle->is_plain_absence ? obstacle->fix.message : NULL);
    cb_findings_sort(&c.findings);
    if (doctor->json)
        return cb_print_json(describe(doctor, &c), doctor->err);

    print_machine(&session->machine, c.gpus);
    print_plan(session);
    if (c.peak.flops > 0)
        print_speed(session, &c.peak);
    if (doctor->model)
        print_model(doctor->model, &c.forecast);
    cb_print_findings(
        &c.findings,
        "This machine is healthy: nothing keeps corebert from using all of its cores.");
    return CB_OK;
}

cb_status cb_doctor_check_machine(cb_doctor *doctor) {
    return cb_session_run(&doctor->session, examine, doctor, doctor->err);
}
