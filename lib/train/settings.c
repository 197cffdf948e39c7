// A job's settings: from where they come, and how they are kept.
#include <string.h>

#include "cli/compat/ludwig.h"
#include "cli/terminal/console.h"
#include "lib/train/job.h"

enum { WARNING_LEVEL = 2 }; // among --logging-level's choices

static const cb_train_settings UNSET = {.metric = CB_UNSET,
                                        .freeze = CB_UNSET,
                                        .ludwig.logging_level = WARNING_LEVEL + 1,
                                        .pretraining.objective = CB_UNSET,
                                        .recipe = {.epochs = CB_UNSET,
                                                   .max_steps = CB_UNSET,
                                                   .rate = CB_UNSET,
                                                   .epsilon = CB_UNSET,
                                                   .momentum = CB_UNSET,
                                                   .warmup_steps = CB_UNSET,
                                                   .dropout = CB_UNSET}};

static cb_status apply_config(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    cb_config_file *file = &job->config;
    if (s->config && s->ludwig.definition)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--config and --model-definition both give the settings. Give one of them.");
    CB_TRY(s->config ? cb_yaml_read(&file->yaml, s->config, err)
                     : cb_yaml_parse(&file->yaml, cb_text_of(s->ludwig.definition),
                                     "--model-definition", err));
    return job->kind == &CB_FINE_TUNING && cb_is_ludwig_definition(&file->yaml)
               ? cb_ludwig_apply(file, err)
               : cb_config_file_apply(file, err);
}

cb_status cb_job_take_settings(cb_job *job, const cb_usage *usage, cb_given given, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    job->settings = UNSET;
    job->config = (cb_config_file){usage, job, .options = given};
    CB_TRY(cb_options_parse(usage, given, job, err));
    if (s->ludwig.logging_level <= WARNING_LEVEL)
        cb_console_be_quiet();
    if (s->config || s->ludwig.definition) {
        CB_TRY(apply_config(job, err));
        CB_TRY(cb_options_read(usage, given, job, err));
    }
    job->given_recipe = s->recipe;
    if (s->ludwig.comet)
        cb_log(CB_WARNING,
               "--comet is ignored: nothing is sent anywhere. The run's folder has " CB_REPORT_FILE
               " and " CB_LOG_FILE ".");
    if (s->ludwig.skips_saving)
        cb_log(CB_WARNING,
               "--skip-save-model and its kin are ignored: a run saves its model and its log, and "
               "no copy of its data.");
    if (!s->data.data && cb_options_have(usage, given, "split"))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--split divides the file that --data names. Give that instead of --train.");
    return CB_OK;
}

void cb_job_resolve_settings(const cb_job *job, cb_train_settings *settings, char *path) {
    settings->metric = (int)job->scoring.metric;
    job->kind->resolve(job, settings, path);
}

static cb_status spell(const cb_job *job, cb_buffer *yaml, cb_error *err) {
    const cb_usage *usage = job->kind->usage;
    char path[CB_PATH_SIZE];
    cb_train_settings settings = job->settings;
    cb_job_resolve_settings(job, &settings, path);
    settings.recipe.selection = job->given_recipe.selection; // a repeat may have other dev rows
    _Static_assert(offsetof(cb_job, settings) == 0, "the groups' offsets are in the job");
    CB_TRY(cb_buffer_printf(yaml, err,
                            "# To repeat this run: corebert %s --config " CB_SETTINGS_YAML "\n",
                            usage->name));
    for (int group = 0; group < job->kind->saved_groups; group++)
        CB_TRY(cb_config_file_format(&usage->groups[group], &settings, yaml, err));
    return cb_buffer_printf(yaml, err, "precision: %s\n", cb_session_precision(&job->session));
}

cb_status cb_job_save_settings(const cb_job *job, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, job->output, CB_SETTINGS_YAML, err));
    cb_buffer yaml = {0};
    cb_status status = spell(job, &yaml, err);
    if (status == CB_OK)
        status = cb_file_write(path, yaml.bytes, yaml.size, err);
    cb_buffer_free(&yaml);
    return status;
}
