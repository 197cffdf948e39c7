// details.json: what the report shows beyond the log and the summary.
#include "cli/terminal/results.h"
#include "core/base/thread_pool.h"
#include "core/io/json.h"
#include "core/report/report.h"
#include "core/tasks/error_analysis.h"
#include "lib/train/job.h"

bool cb_job_has_details(const cb_job *job, cb_split part) {
    const json_t *step =
        json_object_get(json_object_get(job->details, CB_SPLIT_NAMES[part]), "step");
    return json_is_integer(step) && json_integer_value(step) == job->state.progress.best_step;
}

// What is damaged, missing or of an earlier version is worked out again at the end.
cb_status cb_job_start_details(cb_job *job, cb_error *err) {
    const char *dev = CB_SPLIT_NAMES[CB_DEV_SPLIT];
    if (job->checkpoints.newest[0] &&
        cb_json_read_versioned(job->output, CB_DETAILS_FILE, CB_DETAILS_VERSION, &job->details,
                               err) == CB_FAILED)
        return CB_FAILED;
    const bool is_kept = cb_integer_at(job->details, "format_version") == CB_DETAILS_VERSION &&
                         cb_job_has_details(job, CB_DEV_SPLIT);
    json_t *fresh = json_pack("{s:i, s:O*}", "format_version", CB_DETAILS_VERSION, dev,
                              is_kept ? json_object_get(job->details, dev) : NULL);
    json_decref(job->details);
    job->details = fresh;
    CB_TRY(cb_job_write_details(job, 0, err));
    return job->settings.examples ? CB_OK : cb_job_remove_examples(job, err);
}

cb_status cb_job_note_scores(cb_job *job, cb_split part, const cb_accumulator *accumulator,
                             cb_error *err) {
    json_t *analysis = NULL;
    const cb_status status = cb_error_analysis_json(accumulator, &job->task.labels,
                                                    &job->parts.records[part], &analysis, err);
    json_object_set_new(analysis, "step", json_integer(job->state.progress.best_step));
    json_object_set_new(job->details, CB_SPLIT_NAMES[part], analysis);
    return status;
}

static json_t *describe_threads(const cb_session *session, double seconds) {
    json_t *threads = json_array();
    for (int i = 0; i < session->plan.threads && seconds > 0; i++)
        json_array_append_new(
            threads,
            json_pack("{s:o?, s:o}", "cpu",
                      session->plan.pinned ? json_integer(session->machine.cpus[i]) : NULL,
                      "utilization", cb_json_number(cb_pool_profiled_seconds(i) / seconds)));
    return threads;
}

cb_status cb_job_write_details(cb_job *job, double seconds, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_DETAILS_FILE, err));
    json_object_set_new(job->details, "findings", cb_findings_json(&job->findings));
    json_object_set_new(job->details, "threads", describe_threads(&job->session, seconds));
    return cb_json_write(path, job->details, err);
}

cb_status cb_job_write_report(const cb_job *job, json_t *summary, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_REPORT_FILE, err));
    const cb_report report = {(const char *[]){job->output}, 1, summary, job->settings.examples,
                              .parts = job->parts.records};
    return cb_report_write(&report, path, err);
}

cb_status cb_job_remove_examples(cb_job *job, cb_error *err) {
    return cb_run_remove_examples(job->output, err);
}
