// A job's folder. Its `output` follows the run's files, to the stage and back.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "lib/train/job.h"
#include "tokenizer/open.h"

cb_status cb_job_open_folder(cb_job *job, const char *const *other_files, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    const char *inputs[9 + CB_SPLITS] = {
        s->config,    s->tuning.space,   s->data.data,           s->data.label_names,    s->model,
        s->tokenizer, job->files.folder, job->files.config_path, job->files.weights.path};
    for (int part = 0; part < CB_SPLITS; part++)
        inputs[CB_COUNT(inputs) - 1 - part] =
            s->data.paths[part] ? s->data.paths[part] : job->parts.glue_paths[part];
    const cb_run_identity identity = {.settings = job->identity,
                                      .tokenizer_files = job->files.tokenizer->saved_files,
                                      .other_files = other_files,
                                      .loaded_files = CB_TOKENIZER_FILES,
                                      .overwrite = s->overwrite,
                                      .defaults = job->defaults,
                                      .inputs = inputs,
                                      .input_count = CB_COUNT(inputs)};
    cb_run_folder *folder = &job->folder;
    if (s->dry_run)
        return cb_run_folder_check(folder, job->output, &identity, err);
    CB_TRY(cb_run_folder_open(folder, job->output, &identity, err));
    memcpy(job->output, folder->path, sizeof job->output);
    if (cb_run_folder_is_staged(folder))
        cb_log(CB_NOTE,
               "The run in %s stays until this one has finished. Until then this one is in %s.",
               folder->output.path, folder->path);
    else if (s->overwrite && folder->was_started && !folder->output.completed_swap)
        cb_log(CB_NOTE,
               "--overwrite replaces only another run, and this is the same one. To start afresh, "
               "remove its folder.");
    return CB_OK;
}

cb_status cb_job_summarize(cb_job *job, json_t *summary, cb_error *err) {
    CB_TRY(cb_run_folder_summarize(&job->folder, summary, err));
    memcpy(job->output, job->folder.path, sizeof job->output);
    return CB_OK;
}
