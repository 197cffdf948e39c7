#include "core/run/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/io/folder.h"
#include "core/io/json.h"
#include "core/model/weights.h"
#include "core/run/folder.h"

enum { FORMAT_VERSION = 2 };
#define FOLDER CB_CHECKPOINT_FOLDER
#define STATE "state.json"
#define BEST "best.safetensors"

static const struct {
    const char *name;
    cb_param_buffer buffer;
} BUFFER_FILES[] = {{"weights.safetensors", CB_VALUE},
                    {"moment1.safetensors", CB_MOMENT_1},
                    {"moment2.safetensors", CB_MOMENT_2}};

// `name` may be empty.
static cb_status path_of(char *path, const char *run, const char *folder, const char *name,
                         cb_error *err) {
    return cb_path_format(path, err, "%s/" FOLDER "/%s%s%s", run, folder, *name ? "/" : "", name);
}

static void name_folder(char folder[static 32], int64_t step) {
    snprintf(folder, 32, "step-%" PRId64, step);
}

// The greatest step below `limit` that has a folder, or -1.
static cb_status find_step_below(const char *run, int64_t limit, int64_t *found, cb_error *err) {
    char path[CB_PATH_SIZE], ours[32];
    CB_TRY(cb_path_join(path, run, FOLDER, err));
    *found = -1;
    DIR *listing = opendir(path);
    if (!listing && errno != ENOENT && errno != ENOTDIR)
        return CB_FAIL(err, CB_FAILED, "%s: cannot list it: %s. Check its permissions.", path,
                       strerror(errno));
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *dash = strchr(entry->d_name, '-');
        const int64_t step = dash ? strtoll(dash + 1, NULL, 10) : -1;
        name_folder(ours, step);
        if (strcmp(entry->d_name, ours) == 0 && step > *found && step < limit)
            *found = step;
    }
    if (listing)
        closedir(listing);
    return CB_OK;
}

// Any file that a checkpoint may have; NULL after the last. The state is first, so that what a
// removal has left never looks whole.
static const char *possible_file(size_t index) {
    if (index < 2)
        return index == 0 ? STATE : BEST;
    return index - 2 < CB_COUNT(BUFFER_FILES) ? BUFFER_FILES[index - 2].name : NULL;
}

cb_status cb_checkpoints_replace(cb_staging *output, cb_error *err) {
    for (size_t i = 0; possible_file(i); i++)
        CB_TRY(cb_staging_replace_named(output, FOLDER "/step-*", possible_file(i), err));
    return CB_OK;
}

static cb_status remove_folder(const char *run, const char *folder, cb_error *err) {
    char path[CB_PATH_SIZE];
    for (size_t i = 0; possible_file(i); i++) {
        CB_TRY(path_of(path, run, folder, possible_file(i), err));
        CB_TRY(cb_file_remove(path, err));
    }
    CB_TRY(path_of(path, run, folder, "", err));
    rmdir(path); // fails if it holds someone else's files
    return CB_OK;
}

static cb_status remove_all_but(const char *run, const char *kept, cb_error *err) {
    for (int64_t step = INT64_MAX;;) {
        char folder[32];
        CB_TRY(find_step_below(run, step, &step, err));
        if (step < 0)
            return CB_OK;
        name_folder(folder, step);
        if (strcmp(folder, kept) != 0)
            CB_TRY(remove_folder(run, folder, err));
    }
}

cb_status cb_checkpoints_remove(const char *run, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(remove_all_but(run, "", err));
    CB_TRY(cb_path_join(path, run, FOLDER, err));
    rmdir(path);
    return CB_OK;
}

static cb_status compare(const char *path, uint64_t hash, const json_t *stored, cb_error *err) {
    const cb_checksum found = cb_checksum_of(hash);
    if (json_is_string(stored) && strcmp(found.text, json_string_value(stored)) == 0)
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT, "%s: its checksum is wrong.", path);
}

static cb_status verify_file(const char *path, const json_t *stored, cb_error *err) {
    uint64_t hash;
    CB_TRY(cb_file_hash(path, &hash, err));
    return compare(path, hash, stored, err);
}

static bool holds_earlier_best(const cb_run_state *state) {
    return state->progress.best.rows > 0 && state->progress.best_step < state->progress.steps;
}

// The files that a checkpoint of this state has beside it; NULL after the last.
static const char *file_name(const cb_run_state *state, size_t index) {
    if (index < CB_COUNT(BUFFER_FILES))
        return BUFFER_FILES[index].name;
    return index == CB_COUNT(BUFFER_FILES) && holds_earlier_best(state) ? BEST : NULL;
}

// ---- Saving

static void set_checksum(json_t *object, const char *key, uint64_t hash) {
    const cb_checksum sum = cb_checksum_of(hash);
    json_object_set_new(object, key, json_string(sum.text));
}

static cb_status add_checksum(json_t *checksums, const char *name, const char *path,
                              cb_error *err) {
    uint64_t hash;
    CB_TRY(cb_file_hash(path, &hash, err));
    set_checksum(checksums, name, hash);
    return CB_OK;
}

// Each checkpoint has a copy of its own, so that one fault cannot spoil both. It comes from the
// newest if that has it intact, because the run's model is the user's to move or replace. If it is
// nowhere, the run forgets it rather than fail.
static cb_status copy_best(const cb_checkpoints *c, const char *folder, cb_run_state *state,
                           json_t *checksums, cb_error *err) {
    char from[CB_PATH_SIZE], to[CB_PATH_SIZE];
    const int64_t best_step = state->progress.best_step;
    const char *name = best_step == c->step ? BUFFER_FILES[0].name : BEST;
    CB_TRY(path_of(from, c->run, c->newest, name, err));
    const cb_status found = c->newest[0] && best_step <= c->step
                                ? verify_file(from, json_object_get(c->checksums, name), err)
                                : CB_BAD_INPUT;
    if (found == CB_FAILED)
        return found;
    if (found != CB_OK)
        CB_TRY(cb_path_join(from, c->run, CB_WEIGHTS_FILE, err));
    if (!cb_is_file(from)) {
        state->progress.best.rows = 0;
        state->progress.best_step = state->progress.evaluations_since_best = 0;
        return CB_OK;
    }
    CB_TRY(path_of(to, c->run, folder, BEST, err));
    CB_TRY(cb_file_copy(from, to, err));
    return add_checksum(checksums, BEST, to, err);
}

static cb_status write_files(const cb_checkpoints *c, const char *folder, const cb_model *model,
                             cb_run_state *state, json_t *checksums, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(path_of(path, c->run, folder, "", err));
    CB_TRY(cb_folder_create(path, err));
    for (size_t i = 0; i < CB_COUNT(BUFFER_FILES); i++) {
        CB_TRY(path_of(path, c->run, folder, BUFFER_FILES[i].name, err));
        CB_TRY(cb_weights_save(model, BUFFER_FILES[i].buffer, path, err));
        CB_TRY(add_checksum(checksums, BUFFER_FILES[i].name, path, err));
    }
    return holds_earlier_best(state) ? copy_best(c, folder, state, checksums, err) : CB_OK;
}

static cb_status write_state(const char *run, const char *folder, const cb_run_state *state,
                             json_t *checksums, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(path_of(path, run, folder, STATE, err));
    json_t *json = json_pack("{s:i, s:o, s:O}", "format_version", FORMAT_VERSION, "state",
                             cb_run_state_json(state), "files", checksums);
    uint64_t hash = 0;
    cb_status status = cb_json_hash(json, &hash, err);
    set_checksum(json, "checksum", hash);
    if (status == CB_OK)
        status = cb_json_write(path, json, err);
    json_decref(json);
    return status;
}

cb_status cb_checkpoints_save(cb_checkpoints *c, const cb_model *model, cb_run_state *state,
                              cb_error *err) {
    char folder[sizeof c->newest];
    name_folder(folder, state->progress.steps);
    if (strcmp(folder, c->newest) == 0) // only an evaluation can have happened since
        return write_state(c->run, folder, state, c->checksums, err);

    CB_TRY(remove_all_but(c->run, c->newest, err));
    json_t *checksums = json_object();
    cb_status status = write_files(c, folder, model, state, checksums, err);
    if (status == CB_OK)
        status = write_state(c->run, folder, state, checksums, err);
    if (status != CB_OK) {
        cb_error ignored;
        remove_folder(c->run, folder, &ignored);
        json_decref(checksums);
        return status;
    }
    json_decref(c->checksums);
    c->checksums = checksums;
    c->step = state->progress.steps;
    memcpy(c->newest, folder, sizeof folder);
    return CB_OK;
}

uint64_t cb_checkpoints_disk_bytes(const cb_model *model, bool has_dev_set) {
    uint64_t all = 0, learning = 0;
    for (size_t i = 0; i < model->registry.param_count; i++) {
        const cb_param *param = &model->registry.params[i];
        const uint64_t bytes = sizeof(float) * param->rows * param->columns;
        all += bytes;
        learning += param->frozen ? 0 : bytes;
    }
    // Two checkpoints, and the model with its successor while that is being written.
    return 2 * (all + 2 * learning + has_dev_set * all) + 2 * all;
}

// ---- Loading

static cb_status verify(const char *run, const char *folder, json_t *json, cb_run_state *state,
                        cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(path_of(path, run, folder, STATE, err));
    uint64_t hash = 0;
    json_t *stored = json_incref(json_object_get(json, "checksum"));
    json_object_del(json, "checksum");
    cb_status status = cb_json_hash(json, &hash, err);
    if (status == CB_OK)
        status = compare(path, hash, stored, err);
    json_decref(stored);
    CB_TRY(status);
    CB_TRY(cb_run_state_parse(state, json, path, err));
    for (size_t i = 0; file_name(state, i); i++) {
        const char *name = file_name(state, i);
        CB_TRY(path_of(path, run, folder, name, err));
        CB_TRY(verify_file(path, json_object_get(json_object_get(json, "files"), name), err));
    }
    return CB_OK;
}

typedef enum { UNFINISHED, DAMAGED, WHOLE } condition;

// A damaged one leaves the cause in the error. Other failures say nothing of the checkpoint.
static cb_status examine(cb_checkpoints *c, const char *folder, cb_run_state *state,
                         condition *found, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(path_of(path, c->run, folder, STATE, err));
    *found = UNFINISHED;
    if (!cb_is_file(path))
        return CB_OK;
    json_t *json = NULL;
    cb_status status = cb_json_read(path, &json, err);
    if (cb_integer_at(json, "format_version") > FORMAT_VERSION) {
        json_decref(json);
        return CB_FAIL(err, CB_BAD_INPUT, "%s: written by a newer corebert. Upgrade.", path);
    }
    if (status == CB_OK)
        status = verify(c->run, folder, json, state, err);
    if (status == CB_OK)
        c->checksums = json_incref(json_object_get(json, "files"));
    json_decref(json);
    *found = status == CB_OK ? WHOLE : DAMAGED;
    return status == CB_FAILED ? status : CB_OK;
}

cb_status cb_checkpoints_open(cb_checkpoints *c, const char *run, cb_run_state *state,
                              cb_error *err) {
    *c = (cb_checkpoints){.run = run};
    bool has_damage = false;
    for (int64_t step = INT64_MAX;;) {
        char folder[sizeof c->newest];
        condition found;
        cb_run_state stored;
        CB_TRY(find_step_below(run, step, &step, err));
        if (step < 0)
            break;
        name_folder(folder, step);
        CB_TRY(examine(c, folder, &stored, &found, err));
        if (found == WHOLE) {
            memcpy(c->newest, folder, sizeof folder);
            c->step = step;
            *state = stored;
            return CB_OK;
        }
        if (found == DAMAGED)
            cb_log(CB_WARNING, "the checkpoint of step %" PRId64 " is damaged: %s", step,
                   err->message);
        has_damage |= found == DAMAGED;
    }
    if (has_damage)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s/" FOLDER ": no checkpoint is whole. Restore one from a copy, or remove "
                       "this folder to start the run again.",
                       run);
    return CB_OK;
}

void cb_checkpoints_close(cb_checkpoints *c) {
    json_decref(c->checksums);
    *c = (cb_checkpoints){0};
}

cb_status cb_checkpoints_load(const cb_checkpoints *c, cb_model *model, const cb_run_state *state,
                              cb_error *err) {
    char path[CB_PATH_SIZE], kept[CB_PATH_SIZE];
    for (size_t i = 0; i < CB_COUNT(BUFFER_FILES); i++) {
        CB_TRY(path_of(path, c->run, c->newest, BUFFER_FILES[i].name, err));
        CB_TRY(cb_weights_restore(model, BUFFER_FILES[i].buffer, path, err));
    }
    if (!holds_earlier_best(state))
        return CB_OK;
    CB_TRY(path_of(path, c->run, c->newest, BEST, err));
    CB_TRY(cb_path_join(kept, c->run, CB_WEIGHTS_FILE, err));
    return cb_file_copy(path, kept, err);
}
