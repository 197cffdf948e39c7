#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "lib/doctor/doctor.h"
#include "lib/model_files.h"

enum { ROWS = 32, LENGTH = 128 };

static cb_status plan_memory(const cb_doctor *doctor, const cb_config *config,
                             cb_forecast *forecast, cb_findings *findings) {
    const cb_model_spec spec = {.config = config,
                                .heads = {{&CB_SEQUENCE_HEAD, 2, .loss = CB_CROSS_ENTROPY}},
                                .head_count = 1,
                                .training = true,
                                .max_length = forecast->length};
    cb_model model = {0};
    cb_status status =
        cb_session_plan_model(&doctor->session, &model, spec, &forecast->bytes, doctor->err);
    if (status == CB_BAD_INPUT && forecast->bytes > 0) { // planned, but too large
        cb_finding_fix(
            cb_findings_add(findings, "memory-limit", "To train, %s", doctor->err->message),
            "--freeze %d  # frozen layers need no gradients and no moments", config->layers / 2);
        status = CB_OK;
    }
    if (status == CB_OK)
        forecast->weights = cb_model_weight_count(&model);
    cb_model_free(&model);
    return status;
}

static cb_status estimate(const cb_doctor *doctor, const cb_config *config, cb_forecast *forecast,
                          cb_findings *findings) {
    *forecast = (cb_forecast){.rows = ROWS, .length = CB_MIN(LENGTH, cb_config_longest(config))};
    CB_TRY(plan_memory(doctor, config, forecast, findings));
    if (!doctor->session.machine.topology)
        return CB_OK;
    cb_speed speed;
    CB_TRY(cb_session_speed(&doctor->session, config->hidden, &speed, doctor->err));
    const double tokens = forecast->rows * forecast->length;
    const double forward = cb_forward_flops(config, forecast->rows, tokens);
    forecast->predicting = tokens / cb_estimate_seconds(speed, forward, 0);
    forecast->training =
        tokens / cb_estimate_seconds(speed, 3 * forward, (double)forecast->weights);
    return CB_OK;
}

cb_status cb_doctor_forecast(const cb_doctor *doctor, cb_forecast *forecast,
                             cb_findings *findings) {
    cb_config config = {0};
    cb_status status = cb_config_find(doctor->model, &config, doctor->err);
    if (status == CB_OK)
        status = estimate(doctor, &config, forecast, findings);
    cb_config_free(&config);
    return status;
}
