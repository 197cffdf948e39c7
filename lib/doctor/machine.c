// doctor without --pid: the machine, the plan, their speed, and what --model would cost.
#include "core/base/arithmetic.h"
#include "core/io/json.h"
#include "cpu/doctor/diagnosis.h"
#include "cpu/machine/gpu.h"
#include "cpu/probe.h"
#include "lib/context.h"
#include "lib/doctor/doctor.h"
#include "lib/model_files.h"

static const double TEST_SECONDS = 2;

enum { ROWS = 32, LENGTH = 128 };

// What --model would cost, at full batches of rows of the default length.
typedef struct {
    int rows, length;
    size_t weights, bytes;       // the bytes are the whole process's, in training
    double training, predicting; // tokens a second; 0 on a machine that is only described
} model_cost;

typedef struct {
    cb_gpus gpus;
    cb_peak peak;    // zero if not measured
    model_cost cost; // zero without --model
    cb_findings findings;
} machine_report;

static cb_status plan_memory(const cb_doctor *doctor, const cb_config *config, model_cost *cost,
                             cb_findings *findings) {
    const cb_model_spec spec = {.config = config,
                                .heads = {{&CB_SEQUENCE_HEAD, 2, .loss = CB_CROSS_ENTROPY}},
                                .head_count = 1,
                                .training = true,
                                .max_length = cost->length};
    cb_model model = {0};
    cb_status status =
        cb_session_plan_model(&doctor->session, &model, spec, &cost->bytes, doctor->err);
    if (status == CB_BAD_INPUT && cost->bytes > 0) { // planned, but too large
        cb_finding_fix(
            cb_findings_add(findings, "memory-limit", "To train, %s", doctor->err->message),
            "--freeze %d  # frozen layers need no gradients and no moments", config->layers / 2);
        status = CB_OK;
    }
    if (status == CB_OK)
        cost->weights = cb_model_weight_count(&model);
    cb_model_free(&model);
    return status;
}

static cb_status estimate_speed(const cb_doctor *doctor, const cb_config *config,
                                const model_cost *cost, bool is_training,
                                double *tokens_per_second) {
    if (!doctor->session.machine.topology)
        return CB_OK;
    cb_speed speed;
    CB_TRY(cb_session_speed(&doctor->session, config->hidden, &speed, doctor->err));
    const double tokens = cost->rows * cost->length;
    const double forward = cb_forward_flops(config, cost->rows, tokens);
    *tokens_per_second =
        tokens / (is_training ? cb_estimate_seconds(speed, 3 * forward, (double)cost->weights)
                              : cb_estimate_seconds(speed, forward, 0));
    return CB_OK;
}

// The session's precision becomes that of training the model, as the rest of the report then is.
static cb_status estimate(cb_doctor *doctor, const cb_config *config, model_cost *cost,
                          cb_findings *findings) {
    *cost = (model_cost){.rows = ROWS, .length = CB_MIN(LENGTH, cb_config_longest(config))};
    CB_TRY(cb_session_suit(&doctor->session, config, doctor->err));
    CB_TRY(estimate_speed(doctor, config, cost, false, &cost->predicting));
    CB_TRY(cb_session_train_as_auto(&doctor->session, config, doctor->err));
    CB_TRY(plan_memory(doctor, config, cost, findings));
    return estimate_speed(doctor, config, cost, true, &cost->training);
}

// Adds a finding if the model does not fit.
static cb_status estimate_model(cb_doctor *doctor, model_cost *cost, cb_findings *findings) {
    cb_config config = {0};
    cb_status status = cb_config_find(doctor->model, &config, doctor->err);
    if (status == CB_OK)
        status = estimate(doctor, &config, cost, findings);
    cb_config_free(&config);
    return status;
}

static json_t *describe_speed(const cb_peak *peak) {
    if (peak->flops == 0)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f}", "gflops", peak->flops / 1e9, "one_thread_gflops",
                     peak->thread_flops / 1e9, "scaling", peak->flops / peak->thread_flops,
                     "memory_gbytes", peak->bytes / 1e9);
}

static json_t *describe_model(const char *name, const model_cost *f) {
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

static json_t *describe(const cb_doctor *doctor, const machine_report *c) {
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
        "model", describe_model(doctor->model, &c->cost),
        "healthy", cb_findings_healthy(&c->findings),
        "findings", cb_findings_json(&c->findings),
        "gpu", session->device.module ? cb_json_string(session->backend->hardware) : json_null(),
        "device_name", cb_json_string(session->device_name),
        "machine", describe_machine(m));
    // clang-format on
}

static cb_type cpu_type(const cb_session *session) {
    const cb_backend *backend = session->backend;
    return session->device.module ? CB_F32 : backend->is_int8 ? CB_I8 : backend->activation_type;
}

// Checks for contention meanwhile.
static cb_status test_speed(const cb_doctor *doctor, machine_report *c) {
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
    cb_doctor *doctor = context;
    const cb_session *session = &doctor->session;
    machine_report c = {.gpus = cb_gpus_examine(session->sysroot),
                        .findings = cb_findings_of(&session->machine, &session->plan)};
    if (doctor->model)
        CB_TRY(estimate_model(doctor, &c.cost, &c.findings));
    if (!doctor->quick && session->machine.topology)
        CB_TRY(test_speed(doctor, &c));
    cb_check_kernels(&c.findings, cb_isa_for(cb_isa_choose(CB_ISA_BEST), cpu_type(session)),
                     cb_isa_for(cb_isa_choose(session->settings.isa), cpu_type(session)),
                     session->backend->is_emulated ? cb_session_precision(session) : NULL);
    const cb_gpu_failure *failure = &session->device.failure;
    const bool was_tried = failure->reason.message[0];
    if (!session->device.module)
        cb_check_gpus(&c.findings, c.gpus,
                      was_tried          ? failure->reason.message
                      : session->sysroot ? "another machine's GPU cannot be tried"
                                         : "the flags ask for it",
                      was_tried && !failure->has_no_gpu ? failure->fix.message : NULL);
    cb_findings_sort(&c.findings);
    return cb_set_result(describe(doctor, &c), doctor->err);
}

cb_status cb_doctor_check_machine(cb_doctor *doctor) {
    return cb_session_run(&doctor->session, examine, doctor, doctor->err);
}
