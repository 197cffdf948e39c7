#include "core/report/run.h"

#include <stdlib.h>
#include <string.h>

#include "core/io/json.h"
#include "core/io/stream.h"
#include "core/io/yaml.h"
#include "core/run/folder.h"
#include "core/tasks/task_type.h"

enum { LONGEST_LINE = 1 << 20 };

static cb_status add_point(cb_reported_run *run, cb_curve curve, const json_t *line,
                           const json_t *value, double scale, cb_error *err) {
    if (!json_is_number(value))
        return CB_OK;
    return cb_series_add(&run->curves[curve], cb_number_at(line, "step"),
                         scale * json_number_value(value), err);
}

// The log's latest value of each key goes to `so_far`.
static cb_status take_line(cb_reported_run *run, json_t *line, json_t *so_far, cb_error *err) {
    json_t *dev = json_object_get(line, "dev"), *train = json_object_get(line, "train");
    json_object_set(so_far, "steps", json_object_get(line, "step"));
    json_object_set(so_far, "dev", dev);
    json_object_set(so_far, "train", train);
    json_object_set(so_far, "tokens_per_second", json_object_get(line, "tokens_per_second"));
    json_object_set(so_far, "cpu_utilization", json_object_get(line, "cpu_utilization"));
    CB_TRY(add_point(run, CB_TRAIN_LOSS, line, json_object_get(line, "loss"), 1, err));
    CB_TRY(add_point(run, CB_DEV_LOSS, line, json_object_get(dev, "loss"), 1, err));
    CB_TRY(add_point(run, CB_TRAIN_SCORE, line, json_object_get(train, run->score), 1, err));
    CB_TRY(add_point(run, CB_DEV_SCORE, line, json_object_get(dev, run->score), 1, err));
    CB_TRY(add_point(run, CB_SPEED, line, json_object_get(line, "tokens_per_second"), 1, err));
    return add_point(run, CB_UTILIZATION, line, json_object_get(line, "cpu_utilization"), 100, err);
}

// A line that is not JSON, as one that is still being written, is passed over.
static cb_status take_lines(cb_reported_run *run, cb_buffer *text, json_t *so_far, cb_error *err) {
    size_t start = 0;
    for (const char *end;
         start < text->size && (end = memchr(text->bytes + start, '\n', text->size - start));
         start = (size_t)(end - text->bytes) + 1) {
        json_t *line =
            json_loadb(text->bytes + start, (size_t)(end - text->bytes) - start, 0, NULL);
        const cb_status status = take_line(run, line, so_far, err);
        json_decref(line);
        CB_TRY(status);
    }
    cb_buffer_drop(text, text->size > start + LONGEST_LINE ? text->size : start);
    return CB_OK;
}

static cb_status read_log(cb_reported_run *run, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, run->folder, CB_LOG_FILE, err));
    cb_stream log = {.has_ended = true};
    cb_buffer text = {0};
    json_t *so_far = json_object();
    cb_status status = cb_is_file(path) ? cb_stream_open(&log, path, err) : CB_OK;
    while (status == CB_OK && !log.has_ended &&
           (status = cb_stream_read(&log, &text, err)) == CB_OK)
        status = take_lines(run, &text, so_far, err);
    if (!run->summary)
        run->summary = json_incref(so_far);
    json_decref(so_far);
    cb_buffer_free(&text);
    cb_stream_close(&log);
    return status;
}

// A folder without settings.yaml has only the settings that identify it.
static cb_status read_settings(cb_reported_run *run, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, run->folder, CB_SETTINGS_YAML, err));
    run->settings = json_object();
    const char *key;
    json_t *value;
    if (!cb_is_file(path)) {
        json_object_foreach(json_object_get(run->record, "settings"), key,
                            value) if (!json_is_object(value) && !json_is_null(value))
            json_object_set_new(run->settings, key,
                                json_is_string(value) ? json_incref(value)
                                                      : cb_json_string(cb_json_format(value).text));
        return CB_OK;
    }
    cb_yaml yaml;
    const cb_status status = cb_yaml_read(&yaml, path, err);
    for (size_t i = 0; status == CB_OK && i < cb_yaml_size(yaml.root); i++) {
        const char *text = cb_yaml_text(cb_yaml_item(&yaml, yaml.root, i));
        json_object_set_new(run->settings, cb_yaml_text(cb_yaml_key(&yaml, yaml.root, i)),
                            cb_json_string(text ? text : ""));
    }
    cb_yaml_free(&yaml);
    return status;
}

// The loss has curves of its own, so a run that goes by it shows its task's main metric. In
// regression that is the loss again, so a correlation takes its place.
static const char *choose_score(const char *metric, const char *task) {
    if (metric && strcmp(metric, "loss") != 0)
        return metric;
    for (const cb_task_type *const *type = CB_TASK_TYPES + 1; task && *type; type++)
        if (strcmp(task, (*type)->name) == 0)
            return (*type)->main_metric == CB_METRIC_RMSE ? "pearson"
                                                          : CB_METRIC_NAMES[(*type)->main_metric];
    return task && strcmp(task, "pretrain") == 0 ? "masked_accuracy" : "accuracy";
}

cb_status cb_reported_run_read(cb_reported_run *run, const char *folder, json_t *summary,
                               cb_error *err) {
    char home[CB_PATH_SIZE], absolute[CB_PATH_SIZE];
    cb_run_folder_home(home, folder);
    cb_path_absolute(absolute, home);
    *run = (cb_reported_run){.folder = folder, .summary = json_incref(summary)};
    cb_string_append(run->name, sizeof run->name, "%s", cb_path_name(absolute));
    CB_TRY(cb_json_read_versioned(folder, CB_RUN_FILE, CB_RUN_VERSION, &run->record, err));
    if (!run->record)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this is no run's folder, as it has no " CB_RUN_FILE
                       ". Name a folder that `corebert train` wrote.",
                       folder);
    CB_TRY(cb_json_read_versioned(folder, CB_DETAILS_FILE, CB_DETAILS_VERSION, &run->details, err));
    CB_TRY(cb_json_read_versioned(folder, CB_SEARCH_FILE, CB_SEARCH_VERSION, &run->search, err));
    if (!summary)
        CB_TRY(cb_json_read_versioned(folder, CB_SUMMARY_FILE, CB_RUN_VERSION, &run->summary, err));
    const json_t *identity = json_object_get(run->record, "settings");
    run->score = choose_score(cb_string_at(identity, "metric"), cb_string_at(identity, "task"));
    CB_TRY(read_settings(run, err));
    CB_TRY(read_log(run, err));
    return cb_json_memory(err);
}

void cb_reported_run_free(cb_reported_run *run) {
    json_decref(run->record);
    json_decref(run->details);
    json_decref(run->search);
    json_decref(run->summary);
    json_decref(run->settings);
    for (int curve = 0; curve < CB_CURVES; curve++)
        free(run->curves[curve].points);
}
