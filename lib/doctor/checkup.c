// doctor without --pid: the machine, the plan and their speed.
#include "core/io/json.h"
#include "cpu/doctor/diagnosis.h"
#include "cpu/machine/gpu.h"
#include "cpu/probe.h"
#include "lib/context.h"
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

// The whole machine, and the process's place in it. A size that is not known is 0.
static json_t *describe_machine(const cb_machine *m) {
    // clang-format off
    return json_pack("{s:i, s:i, s:I, s:I, s:I, s:I, s:s, s:i}",
        "cores", m->cores_total,
        "cpus", m->cpus_total,
        "l1_bytes", (json_int_t)m->l1_bytes,
        "l2_bytes", (json_int_t)m->l2_bytes,
        "l3_bytes", (json_int_t)m->l3_bytes,
        "memory_bytes", (json_int_t)(m->memory_limit ? m->memory_limit : m->memory_total),
        "allowed_list", m->allowed_list.text,
        "packages_allowed", m->packages);
    // clang-format on
}

static json_t *describe(const cb_doctor *doctor, const checkup *c) {
    const cb_session *session = &doctor->session;
    const cb_machine *m = &session->machine;
    // clang-format off
    return json_pack("{s:o, s:i, s:i, s:i, s:o, s:I, s:i, s:b, s:i, s:b, s:s, s:s, s:s, s:s, s:o,"
                     " s:o, s:b, s:o, s:o, s:o, s:o}",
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
        "gpu", session->device.module ? cb_json_string(session->backend->hardware) : json_null(),
        "device_name", cb_json_string(session->device_name),
        "machine", describe_machine(m));
    // clang-format on
}

static cb_type cpu_type(const cb_session *session) {
    return session->device.module ? CB_F32 : session->backend->activation_type;
}

// Checks for contention meanwhile.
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
    return cb_set_result(describe(doctor, &c), doctor->err);
}

cb_status cb_doctor_check_machine(cb_doctor *doctor) {
    return cb_session_run(&doctor->session, examine, doctor, doctor->err);
}
