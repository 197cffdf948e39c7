// What a job is about to do, and what that will cost.
#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "cli/terminal/results.h"
#include "core/base/arithmetic.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "lib/train/job.h"

static const double LONG_RUN_SECONDS = 30 * 60;
static const double SURELY_SHORT_FLOPS = 1e12; // a real run below this is not worth measuring for

static int64_t steps_of(const cb_job *job) {
    return cb_recipe_all_steps(&job->settings.recipe, job->sources[CB_TRAIN_SPLIT].rows);
}

static double forward_flops(const cb_job *job, const cb_config *config, cb_split part) {
    const double tokens = (double)job->sources[part].tokens;
    const double masked = job->scoring.is_masked ? job->shards.rows->masking.rate * tokens : 0;
    return cb_forward_flops(config, (double)job->sources[part].rows, tokens) +
           cb_masked_flops(config, masked);
}

// Of the whole job, were its model of this shape.
static double count_flops(const cb_job *job, const cb_config *config) {
    const cb_recipe *recipe = &job->settings.recipe;
    const double steps = (double)steps_of(job);
    const double epochs =
        steps / (double)cb_recipe_epoch_steps(recipe, job->sources[CB_TRAIN_SPLIT].rows);
    const double reviews = recipe->eval_interval ? steps / (double)recipe->eval_interval : epochs;
    const double frozen = (double)CB_MAX(job->settings.freeze, 0) / job->files.config.layers;
    return (3 - 2 * frozen) * epochs * forward_flops(job, config, CB_TRAIN_SPLIT) +
           (CB_MAX(reviews, 1) + job->scoring.is_masked) *
               forward_flops(job, config, CB_DEV_SPLIT) +
           forward_flops(job, config, CB_MISMATCHED_SPLIT) +
           forward_flops(job, config, CB_TEST_SPLIT);
}

// Leaves 0 where no estimate is called for.
static cb_status estimate_seconds(const cb_job *job, double *seconds, cb_error *err) {
    const double flops = count_flops(job, &job->files.config);
    *seconds = 0;
    if (flops < SURELY_SHORT_FLOPS && !job->settings.dry_run)
        return CB_OK;
    cb_speed speed;
    CB_TRY(cb_session_speed(&job->session, job->files.config.hidden, &speed, err));
    const double updated = (double)steps_of(job) * (double)cb_model_weight_count(&job->model);
    const double done = (double)job->state.progress.steps / (double)CB_MAX(steps_of(job), 1);
    *seconds = (1 - done) * cb_estimate_seconds(speed, flops / cb_rank_count(job->comm), updated);
    return CB_OK;
}

static uint64_t disk_bytes(const cb_job *job) {
    const int64_t kept =
        job->settings.keep_every > 0 ? steps_of(job) / job->settings.keep_every : 0;
    return cb_checkpoints_disk_bytes(&job->model, job->sources[CB_DEV_SPLIT].rows > 0) +
           kept * sizeof(float) * cb_model_weight_count(&job->model);
}

// What the run has written already counts towards what it needs. A run that it replaces does not.
static cb_status check_disk(const cb_job *job, cb_error *err) {
    static const char *const ours[] = {CB_CHECKPOINT_FOLDER, CB_KEPT_FOLDER, CB_WEIGHTS_FILE};
    const uint64_t space = cb_disk_space(job->output), needed = disk_bytes(job);
    uint64_t written = 0;
    for (size_t i = 0; i < CB_COUNT(ours); i++) {
        char path[CB_PATH_SIZE];
        CB_TRY(cb_path_join(path, job->folder.path, ours[i], err));
        written += cb_bytes_under(path);
    }
    if (space >= needed || space + written >= needed)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: the model and its checkpoints need up to %s of disk, but only %s is free. "
                   "Free some space, or choose another --output.",
                   job->folder.output.path, cb_format_bytes(needed).text,
                   cb_format_bytes(space).text);
}

static void tell_model(const cb_job *job) {
    const cb_config *config = &job->files.config;
    const cb_recipe *recipe = &job->settings.recipe;
    const double millions = (double)cb_model_weight_count(&job->model) / 1e6;
    cb_log_fact("model", "%s: %s of %d, %.*f million weights", job->settings.model,
                cb_format_amount(config->layers, "layer").text, config->hidden,
                millions < 1 ? 3 : 1, millions);
    if (job->settings.freeze != CB_UNSET)
        cb_log_fact("frozen", "the embeddings and %s",
                    cb_format_amount(job->settings.freeze, "layer").text);
    cb_log_fact(
        "recipe", "%s of %s; %s, lr %g, %s after %s of warm-up",
        cb_format_amount(steps_of(job), "step").text,
        cb_format_amount(cb_recipe_batch(recipe), "row").text,
        CB_OPTIMIZER_NAMES[recipe->optimizer], recipe->rate, CB_SCHEDULE_NAMES[recipe->schedule],
        cb_format_count(cb_recipe_warmup_steps(recipe, job->sources[CB_TRAIN_SPLIT].rows)).text);
    const size_t dev_rows = job->parts.records[CB_DEV_SPLIT].count;
    if (recipe->selection == CB_SELECT_LAST && dev_rows > 0 && dev_rows < CB_ENOUGH_DEV_ROWS)
        cb_log_fact("keeps", "the last model, as a dev set of %s is too small to choose one",
                    cb_format_amount(dev_rows, "row").text);
}

static void tell_cost(const cb_job *job, double seconds) {
    const uint64_t available = cb_session_free_bytes(&job->session);
    cb_log_fact("memory", "%s needed, %s available", cb_format_bytes(job->memory_bytes).text,
                available ? cb_format_bytes(available).text : "an unknown amount");
    cb_log_fact("output", "%s, up to %s of disk", job->folder.output.path,
                cb_format_bytes(disk_bytes(job)).text);
    if (seconds >= 1)
        cb_log_fact("time", "about %s", cb_format_duration(seconds).text);
    else if (seconds > 0)
        cb_log_fact("time", "under a second");

    const bool pretrains = job->scoring.is_masked;
    const cb_config small = {.layers = pretrains ? 4 : 6,
                             .hidden = pretrains ? 256 : 384,
                             .intermediate = pretrains ? 1024 : 1536,
                             .vocabulary = job->files.config.vocabulary};
    const double gain = count_flops(job, &job->files.config) / count_flops(job, &small);
    if (seconds > LONG_RUN_SECONDS && gain > 1.5)
        cb_log(CB_NOTE,
               "A smaller model would be faster: --model %s is 1/%.0f of the work, usually for a "
               "somewhat lower score.",
               pretrains ? "scratch:mini" : "sentence-transformers/all-MiniLM-L6-v2 (English)",
               gain);
}

static void check_warmup(const cb_job *job) {
    const int64_t warmup =
        cb_recipe_warmup_steps(&job->settings.recipe, job->sources[CB_TRAIN_SPLIT].rows);
    if (warmup >= steps_of(job) && steps_of(job) > 0)
        cb_log(CB_WARNING,
               "the warm-up takes the whole run, so the rate rises from 0 and never reaches --lr. "
               "Give fewer --warmup-steps, or train longer.");
}

static json_t *describe(const cb_job *job, double seconds) {
    const cb_session *session = &job->session;
    // clang-format off
    json_t *forecast = json_pack("{s:s, s:o, s:I, s:I, s:I, s:I, s:s, s:I, s:f, s:f, s:f, s:f, s:s,"
                                 " s:s, s:s, s:i, s:o}",
        "status", "dry-run",
        "output", cb_json_string(job->output),
        "train_rows", (json_int_t)job->sources[CB_TRAIN_SPLIT].rows,
        "dev_rows", (json_int_t)job->sources[CB_DEV_SPLIT].rows,
        "test_rows", (json_int_t)job->sources[CB_TEST_SPLIT].rows,
        "train_tokens", (json_int_t)job->sources[CB_TRAIN_SPLIT].tokens,
        "metric", CB_METRIC_NAMES[job->scoring.metric],
        "steps", (json_int_t)steps_of(job),
        "lr", job->settings.recipe.rate,
        "memory_mb", (double)job->memory_bytes / 1e6,
        "disk_mb", (double)disk_bytes(job) / 1e6,
        "estimated_seconds", seconds,
        "device", session->backend->device,
        "precision", cb_session_precision(session),
        "kernels", session->backend->kernels,
        "threads", session->plan.threads,
        "findings", cb_findings_json(&job->findings));
    // clang-format on
    return cb_json_merge(forecast, job->kind->describe(job));
}

cb_status cb_job_brief(const cb_job *job, cb_error *err) {
    const bool is_result = job->settings.dry_run && !job->settings.json;
    double seconds;
    CB_TRY(check_disk(job, err));
    CB_TRY(estimate_seconds(job, &seconds, err));
    cb_console_facts_are_results(is_result);
    cb_session_log(&job->session);
    cb_job_tell_ranks(job);
    job->kind->tell(job);
    tell_model(job);
    tell_cost(job, seconds);
    check_warmup(job);
    for (int i = 0; i < job->findings.count; i++)
        cb_log_finding(&job->findings.items[i]);
    if (job->settings.dry_run && job->settings.json)
        return cb_print_json(describe(job, seconds), err);
    return CB_OK;
}
