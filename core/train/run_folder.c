#include "core/train/run_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "core/io/staging.h"
#include "core/train/checkpoint.h"

static const char LOG[] = CB_LOG_FILE, SUMMARY[] = CB_SUMMARY_FILE;

json_t *cb_contents_json(uint64_t hash) {
    const cb_checksum sum = cb_checksum_of(hash);
    return json_pack("{s:s}", "hash", sum.text);
}

// Values are compared as they are written, which is how the stored ones were rounded.
static cb_json_excerpt spell(const json_t *value) {
    if (json_is_object(value))
        return (cb_json_excerpt){"given"};
    return !value || json_is_null(value) ? (cb_json_excerpt){"not set"} : cb_json_spell(value);
}

void cb_list_differences(const json_t *stored, const json_t *settings, cb_wording wording,
                         char *text, size_t size) {
    const char *key;
    json_t *value;
    text[0] = '\0';
    json_object_foreach((json_t *)settings, key, value) {
        const json_t *old = json_object_get(stored, key);
        const char *separator = text[0] ? "; " : "";
        const cb_json_excerpt was = spell(old), is = spell(value);
        if (strcmp(was.text, is.text) != 0)
            cb_string_append(text, size, "%s%s %s %s %s %s", separator, key, wording.before,
                             was.text, wording.between, is.text);
        else if (json_is_object(value) && !json_equal(old, value))
            cb_string_append(text, size, "%s%s has other contents", separator, key);
    }
}

// No file that we would write may be someone else's.
static cb_status check_no_strangers(const cb_run_folder *run, const json_t *files,
                                    const json_t *ours, cb_error *err) {
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_array_get(files, i));
        char path[CB_PATH_SIZE];
        CB_TRY(cb_path_join(path, run->path, name, err));
        if (access(path, F_OK) == 0 && !cb_json_lists(ours, name))
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: this file is not from a corebert run, and training would replace "
                           "it. Move it, or choose another --output.",
                           path);
    }
    return CB_OK;
}

static cb_status remove_file(const char *folder, const char *name, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, folder, name, err));
    return strcmp(name, CB_TRIALS_FOLDER) == 0 ? cb_folder_remove(path, err)
                                               : cb_file_remove(path, err);
}

static cb_status remove_files(const char *folder, const json_t *files, cb_error *err) {
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_array_get(files, i));
        if (name && name[0] && !strchr(name, '/'))
            CB_TRY(remove_file(folder, name, err));
    }
    return CB_OK;
}

static cb_status remove_kept_models(const char *run, const json_t *files, cb_error *err) {
    char kept[CB_PATH_SIZE];
    CB_TRY(cb_path_join(kept, run, CB_KEPT_FOLDER, err));
    if (!files || !cb_is_folder(kept))
        return CB_OK;
    cb_paths steps = {0};
    cb_status status = cb_paths_add_contents(&steps, kept, err);
    for (size_t i = 0; i < steps.count && status == CB_OK; i++)
        if (strncmp(cb_path_name(steps.items[i]), "step-", 5) == 0 &&
            (status = remove_files(steps.items[i], files, err)) == CB_OK)
            rmdir(steps.items[i]);
    cb_paths_free(&steps);
    rmdir(kept);
    return status;
}

// Whether the run of `record` may have the folder, which holds `stored` or no run.
static cb_status judge(cb_run_folder *run, const json_t *stored, const json_t *record,
                       bool overwrite, cb_error *err) {
    const json_t *old_files = json_object_get(stored, "files");
    if (stored && !json_is_array(old_files))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s/%s: this file is not from a corebert run. Move it, or choose another "
                       "--output.",
                       run->path, CB_RUN_FILE);
    char differences[1024];
    cb_list_differences(json_object_get(stored, "settings"), json_object_get(record, "settings"),
                        (cb_wording){"was", "and is now"}, differences, sizeof differences);
    CB_TRY(cb_json_memory(err));
    run->was_started = stored && !differences[0];
    if (run->was_started)
        return CB_OK;
    if (stored && !overwrite)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s holds another run: %s. Choose another --output, or add --overwrite to "
                       "replace it.",
                       run->path, differences);
    return check_no_strangers(run, json_object_get(record, "files"), old_files, err);
}

static cb_status claim(const cb_run_folder *run, const json_t *stored, const json_t *record,
                       cb_error *err) {
    CB_TRY(remove_files(run->path, json_object_get(stored, "files"), err));
    CB_TRY(remove_kept_models(run->path, json_object_get(stored, "files"), err));
    CB_TRY(cb_checkpoints_remove(run->path, err));
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, run->path, CB_RUN_FILE, err));
    return cb_json_write(path, record, err);
}

// A run that an older corebert started now writes files that its record does not list.
static cb_status claim_more_files(const cb_run_folder *run, const json_t *stored,
                                  const json_t *record, cb_error *err) {
    const json_t *files = json_object_get(record, "files"),
                 *old_files = json_object_get(stored, "files");
    if (json_equal(files, old_files))
        return CB_OK;
    char path[CB_PATH_SIZE];
    CB_TRY(check_no_strangers(run, files, old_files, err));
    CB_TRY(cb_path_join(path, run->path, CB_RUN_FILE, err));
    return cb_json_write(path, record, err);
}

// The summary is listed first, so that a half-removed run never looks finished.
static json_t *make_record(const cb_run_identity *identity) {
    json_t *files =
        json_pack("[s, s, s, s, s, s, s, s]", SUMMARY, LOG, CB_WEIGHTS_FILE, CB_CONFIG_FILE,
                  CB_DETAILS_FILE, CB_SPLIT_FILE, CB_SETTINGS_YAML, CB_REPORT_FILE);
    for (const char *const *name = identity->tokenizer_files; *name; name++)
        json_array_append_new(files, json_string(*name));
    for (const char *const *name = identity->other_files; name && *name; name++)
        json_array_append_new(files, json_string(*name));
    return json_pack("{s:i, s:O, s:o}", "format_version", CB_RUN_VERSION, "settings",
                     identity->settings, "files", files);
}

static cb_status cannot_log(const cb_run_folder *run, cb_error *err) {
    return CB_FAIL(err, CB_FAILED,
                   "%s/%s: cannot write it: %s. Free some space, or write elsewhere.", run->path,
                   LOG, strerror(errno));
}

bool cb_summary_is_finished(const json_t *summary) {
    const char *status = cb_string_at(summary, "status");
    return status && strcmp(status, CB_STATUS_FINISHED) == 0;
}

static bool has_checkpoints(const cb_run_folder *run) {
    char path[CB_PATH_SIZE];
    cb_error ignored;
    return cb_path_join(path, run->path, CB_CHECKPOINT_FOLDER, &ignored) == CB_OK &&
           cb_is_folder(path);
}

// Keeps the summary of a finished run that still has its weights; otherwise opens the log.
static cb_status resume_or_start(cb_run_folder *run, const char *const *tokenizer_files,
                                 cb_error *err) {
    char path[CB_PATH_SIZE];
    const cb_status status =
        cb_json_read_versioned(run->path, SUMMARY, CB_RUN_VERSION, &run->summary, err);
    if (status == CB_FAILED || (status != CB_OK && !has_checkpoints(run)))
        return status;
    if (cb_summary_is_finished(run->summary) && cb_has_file(run->path, CB_WEIGHTS_FILE)) {
        run->lacks_files = !cb_has_file(run->path, CB_CONFIG_FILE);
        for (; *tokenizer_files; tokenizer_files++)
            run->lacks_files |= !cb_has_file(run->path, *tokenizer_files);
        return cb_checkpoints_remove(run->path, err); // a kill may have left them
    }
    json_decref(run->summary);
    run->summary = NULL;
    CB_TRY(remove_file(run->path, SUMMARY, err));
    CB_TRY(cb_path_join(path, run->path, LOG, err));
    run->log = fopen(path, "a+e");
    return run->log ? CB_OK : cannot_log(run, err);
}

static cb_status enter(cb_run_folder *run, const cb_run_identity *identity, bool only_looks,
                       cb_error *err) {
    json_t *stored = NULL, *record = make_record(identity);
    cb_status status = cb_json_memory(err);
    if (status == CB_OK)
        status = cb_json_read_versioned(run->path, CB_RUN_FILE, CB_RUN_VERSION, &stored, err);
    if (status == CB_OK)
        status = judge(run, stored, record, identity->overwrite, err);
    if (status == CB_OK && !only_looks && !run->was_started)
        status = claim(run, stored, record, err);
    if (status == CB_OK && !only_looks)
        status = resume_or_start(run, identity->tokenizer_files, err);
    if (status == CB_OK && run->log && run->was_started)
        status = claim_more_files(run, stored, record, err);
    json_decref(stored);
    json_decref(record);
    return status;
}

cb_status cb_run_folder_check(const char *path, const cb_run_identity *identity, cb_error *err) {
    cb_run_folder run = {0};
    CB_TRY(cb_path_format(run.path, err, "%s", path));
    return enter(&run, identity, true, err);
}

cb_status cb_run_folder_open(cb_run_folder *run, const char *path, const cb_run_identity *identity,
                             cb_error *err) {
    CB_TRY(cb_path_format(run->path, err, "%s", path));
    CB_TRY(cb_folder_create(path, err));
    CB_TRY(cb_folder_lock(path, &run->lock, err));
    return enter(run, identity, false, err);
}

void cb_run_folder_home(char *home, const char *folder) {
    if (strcmp(cb_path_name(folder), CB_STAGE_FOLDER) == 0)
        cb_path_parent(home, folder);
    else
        snprintf(home, CB_PATH_SIZE, "%s", folder);
}

cb_status cb_run_folder_locate(char *folder, const char *output, bool overwrite, cb_error *err) {
    CB_TRY(cb_path_join(folder, output, CB_STAGE_FOLDER, err));
    if (overwrite && cb_has_file(folder, CB_RUN_FILE))
        return CB_OK;
    return cb_path_format(folder, err, "%s", output);
}

void cb_run_folder_close(cb_run_folder *run) {
    if (run->log)
        fclose(run->log);
    if (run->lock)
        close(run->lock);
    json_decref(run->summary);
    *run = (cb_run_folder){0};
}

cb_status cb_run_folder_log(cb_run_folder *run, json_t *line, cb_error *err) {
    cb_buffer text = {0};
    cb_status status = cb_json_line(line, &text, err);
    if (status == CB_OK &&
        (fwrite(text.bytes, 1, text.size, run->log) != text.size || fflush(run->log) != 0))
        status = cannot_log(run, err);
    cb_buffer_free(&text);
    json_decref(line);
    return status;
}

cb_status cb_run_folder_sync_log(const cb_run_folder *run, int64_t *bytes, cb_error *err) {
    struct stat info;
    if (fsync(fileno(run->log)) != 0 || fstat(fileno(run->log), &info) != 0)
        return cannot_log(run, err);
    *bytes = info.st_size;
    return CB_OK;
}

// A log that someone has shortened or changed is cut after its last whole line.
cb_status cb_run_folder_cut_log(const cb_run_folder *run, int64_t bytes, cb_error *err) {
    int64_t present;
    CB_TRY(cb_run_folder_sync_log(run, &present, err));
    bytes = bytes < present ? bytes : present;
    for (char last; bytes > 0 && pread(fileno(run->log), &last, 1, bytes - 1) == 1 && last != '\n';)
        bytes--;
    return ftruncate(fileno(run->log), bytes) == 0 ? CB_OK : cannot_log(run, err);
}

cb_status cb_run_folder_summarize(const cb_run_folder *run, const json_t *summary, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, run->path, SUMMARY, err));
    int64_t log_bytes;
    CB_TRY(cb_run_folder_sync_log(run, &log_bytes, err));
    CB_TRY(cb_json_write(path, summary, err));
    return cb_summary_is_finished(summary) ? cb_checkpoints_remove(run->path, err) : CB_OK;
}
