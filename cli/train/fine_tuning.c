// The job of `corebert train`. Its data is read first, so that a slip in it costs no download.
#include <string.h>

#include "cli/command.h"
#include "cli/terminal/console.h"
#include "cli/train/job.h"
#include "core/base/hash.h"

// Whether our classes are 0, 1, ..., one for each of the head's, whose own names are no numbers.
static bool are_ids_of(const cb_labels *ours, const cb_labels *head) {
    bool are_ids = !ours->takes_ids && ours->count == head->count;
    double value;
    for (int id = 0; id < ours->count && are_ids; id++)
        are_ids = !cb_cell_number(cb_text_of(head->names[id]), &value) &&
                  cb_cell_number(cb_text_of(ours->names[id]), &value) && value == id;
    return are_ids;
}

// GLUE's classes are fixed, down to their spelling. Rows with one label each can train a head that
// takes several.
static cb_status adopt_head(cb_job *job, cb_task *stored, bool *does, cb_error *err) {
    cb_labels *ours = &job->task.labels, *head = &stored->labels;
    const bool has_same_shape = head->task == ours->task && head->count == ours->count;
    const bool may_take_several = head->task == CB_TASK_MULTILABEL &&
                                  ours->task == CB_TASK_CLASSIFY &&
                                  job->settings.data.task == CB_TASK_DETECT;
    *does = has_same_shape;
    if (cb_task_is_nameless(stored))
        return CB_OK;
    for (int id = 0; id < ours->count && job->task.glue; id++)
        *does &= cb_labels_find_exactly(head, cb_text_of(ours->names[id])) >= 0;
    if (job->task.glue ? !*does : head->task != ours->task && !may_take_several)
        return CB_OK;
    // As in eval, 1 means "yes" before it is an id only to a model that we trained on names.
    const bool are_ids = !job->task.glue && are_ids_of(ours, head);
    *does = false;
    if (!are_ids || (stored->text && !head->takes_ids))
        CB_TRY(cb_labels_adopt(ours, head, does, err));
    if (are_ids && !*does) {
        *does = true;
        cb_say(cb_console_sink(), CB_NOTE,
               "%s: reading the labels as class ids: 0 is '%s'. For a new head, list the classes "
               "in --label-names.",
               job->parts.records[CB_TRAIN_PART].path,
               cb_cell_excerpt(cb_text_of(head->names[0])).text);
    }
    if (*does && may_take_several)
        ours->task = CB_TASK_MULTILABEL, ours->separator = stored->labels.separator,
        ours->remark = NULL;
    return CB_OK;
}

// A head that was trained for these labels is worth keeping, with all its classes in their order.
static cb_status consider_stored_head(cb_job *job, cb_error *err) {
    const cb_labels *labels = &job->task.labels;
    const int present = labels->count;
    cb_task stored = {0};
    bool is_kept = false;
    cb_status status = cb_task_read(&stored, &job->files.config, "", err);
    if (status == CB_OK)
        status = adopt_head(job, &stored, &is_kept, err);
    cb_task_free(&stored);
    if (status == CB_FAILED)
        return status;
    job->weights.head = is_kept ? CB_HEAD_STORED : CB_HEAD_NEW;
    cb_say(cb_console_sink(), CB_NOTE,
           is_kept ? "The model's head fits these labels, and is trained further."
                   : "The model's head is for other labels, and is replaced.");
    if (labels->count > present)
        cb_say(cb_console_sink(), CB_NOTE,
               "It keeps its %d classes, though the rows have only %d, and may forget the others. "
               "For a new head, list the classes in --label-names.",
               labels->count, present);
    return CB_OK;
}

static cb_status open_model(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    cb_model_files *files = &job->files;
    const char *size = cb_scratch_size(s->model);
    job->weights = (cb_weight_source){.head = CB_HEAD_NEW, .seed = (uint64_t)s->recipe.seed};
    if (size) {
        const bool has_learnt =
            job->earlier.defaults && cb_has_file(job->earlier.folder, "vocab.txt");
        const char *tokenizer = !s->tokenizer && has_learnt ? job->earlier.folder : s->tokenizer;
        CB_TRY(tokenizer ? cb_tokenizer_find(tokenizer, &files->tokenizer, err)
                         : cb_tokenizer_of_records(&job->parts.records[CB_TRAIN_PART],
                                                   &files->tokenizer, err));
        return cb_config_of_size(&files->config, size, files->tokenizer->size,
                                 files->tokenizer->pad_id, err);
    }
    CB_TRY(cb_model_files_open(files, s->model, s->tokenizer, err));
    job->weights.file = &files->weights;
    return cb_config_has_task(&files->config) ? consider_stored_head(job, err) : CB_OK;
}

static cb_status settle_task(cb_job *job, cb_error *err) {
    cb_train_settings *s = &job->settings;
    cb_task *task = &job->task;
    cb_config *config = &job->files.config;
    CB_TRY(cb_model_files_check_length(&job->files, s->columns.max_length, err));
    CB_TRY(cb_parts_choose_length(task, &s->columns, cb_model_files_longest(&job->files), err));
    task->positive = task->labels.count == 2;
    if (s->freeze_encoder)
        s->freeze = config->layers;
    if (s->positive_label)
        CB_TRY(cb_task_set_positive(task, s->positive_label, err));
    if (s->freeze > config->layers)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--freeze %lld: the model has only %d layers. Give fewer.",
                       (long long)s->freeze, config->layers);
    job->scoring = cb_task_scoring(task);
    return cb_job_choose_metric(job, err);
}

// GLUE's tasks keep the published recipe.
static cb_status settle_recipe(cb_job *job, cb_error *err) {
    cb_recipe *recipe = &job->settings.recipe;
    const bool is_glue = job->task.glue != NULL;
    if (!is_glue)
        cb_recipe_choose_epochs(recipe, job->sources[CB_TRAIN_PART].rows);
    // With dropout, a model's values in training are nearer their mean than they are afterwards.
    if (job->task.targets.scale > 0 && recipe->dropout == CB_UNSET)
        recipe->dropout = 0;
    CB_TRY(cb_recipe_choose_selection(
        recipe, is_glue ? CB_ENOUGH_DEV_ROWS : job->parts.records[CB_DEV_PART].count, err));
    job->rate_basis = (cb_rate_basis){job->files.config.hidden, job->weights.file != NULL,
                                      job->task.labels.count};
    return cb_recipe_complete(recipe, &job->files.config, job->rate_basis, err);
}

static cb_status scale_targets(cb_job *job, cb_error *err) {
    cb_target_scale *targets = &job->task.targets;
    *targets = cb_target_scale_of(&job->parts.data[CB_TRAIN_PART]);
    bool suits = true;
    if (job->settings.raw_targets || job->task.glue)
        targets->scale = 0;
    else if (job->weights.head == CB_HEAD_STORED)
        CB_TRY(cb_head_suits_targets(job->weights.file, &job->files.config, *targets, &suits, err));
    if (!suits) {
        job->weights.head = CB_HEAD_NEW;
        cb_say(cb_console_sink(), CB_NOTE,
               "Its values are on another scale than these labels, though, so it is replaced.");
    }
    return CB_OK;
}

static cb_status read_inputs(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    CB_TRY(cb_parts_read(&job->parts, &s->data, &s->columns, &job->task, err));
    const char *path = job->parts.records[CB_TRAIN_PART].path;
    if (strcmp(s->model, CB_DEFAULT_MODEL) == 0) // which has no head to add classes
        CB_TRY(cb_labels_check_count(&job->task.labels, path, err));
    CB_TRY(open_model(job, err));
    CB_TRY(cb_labels_check_count(&job->task.labels, path, err));
    CB_TRY(settle_task(job, err));
    const bool has_vocabulary = job->weights.file || s->tokenizer;
    CB_TRY(cb_parts_encode(&job->parts, &job->task, job->files.tokenizer, has_vocabulary,
                           &job->findings, err));
    CB_TRY(cb_task_weigh(&job->task, &job->parts.data[CB_TRAIN_PART],
                         s->class_weights == CB_BALANCED, err));
    if (job->task.labels.task == CB_TASK_REGRESS)
        CB_TRY(scale_targets(job, err));
    for (int part = 0; part < CB_PARTS; part++)
        job->sources[part] = cb_dataset_source(&job->parts.data[part]);
    job->spec = (cb_model_spec){&job->files.config, {cb_task_head(&job->task)}, .head_count = 1};
    return settle_recipe(job, err);
}

static json_t *identify(const cb_job *job) {
    const cb_labels *labels = &job->task.labels;
    const int64_t freeze = job->settings.freeze;
    uint64_t hash = 0;
    for (int id = 0; id < labels->count; id++)
        hash = cb_hash(hash, labels->names[id], strlen(labels->names[id]));
    // clang-format off
    return json_pack("{s:o, s:s, s:i, s:s?, s:o, s:s?, s:o*, s:s?}",
        "label-names", cb_contents_json(hash),
        "task", cb_task_name(&job->task),
        "max-length", job->task.max_length,
        "positive-label", labels->count == 2 ? labels->names[job->task.positive] : NULL,
        "freeze", freeze == CB_UNSET ? json_null() : json_integer(freeze),
        "class-weights", job->task.class_weights ? "balanced" : NULL,
        "doc-stride", job->task.stride ? json_integer(job->task.stride) : NULL,
        "targets", job->task.targets.scale > 0 ? "standardised" : NULL);
    // clang-format on
}

static void tell(const cb_job *job) {
    cb_parts_tell(&job->parts, &job->task);
}

static json_t *describe(const cb_job *job) {
    json_t *labels = json_array();
    for (int id = 0; id < job->task.labels.count; id++)
        json_array_append_new(labels, json_string(job->task.labels.names[id]));
    // clang-format off
    return json_pack("{s:s, s:s, s:s, s:o, s:I, s:I, s:i}",
        "task", cb_task_name(&job->task),
        "text", job->task.text,
        "label", job->task.label,
        "labels", labels,
        "unlabelled_rows", (json_int_t)cb_parts_count_unlabelled(&job->parts),
        "truncated_rows", (json_int_t)job->parts.data[CB_TRAIN_PART].truncated,
        "max_length", job->task.max_length);
    // clang-format on
}

// Columns can be named only if every file has them under the same names.
static bool has_one_layout(const cb_job *job) {
    for (const cb_records *r = job->parts.records; r < job->parts.records + CB_PARTS; r++)
        if (r->text &&
            (strcmp(r->text, job->task.text) != 0 || strcmp(r->label, job->task.label) != 0))
            return false;
    return true;
}

static void resolve(const cb_job *job, cb_train_settings *s, char *glue_folder) {
    s->columns.max_length = job->task.max_length;
    s->columns.doc_stride = job->task.stride;
    s->freeze_encoder = false;
    if (job->task.glue) {
        if (job->parts.glue_paths[CB_TRAIN_PART][0]) {
            cb_path_parent(glue_folder, job->parts.glue_paths[CB_TRAIN_PART]);
            s->data.data_dir = glue_folder;
        }
        return;
    }
    s->data.task = job->task.labels.task;
    s->data.label_separator = job->task.labels.separator;
    if (s->data.data && !s->data.split)
        s->data.split = CB_DEFAULT_SPLIT;
    if (has_one_layout(job))
        s->columns.text = job->task.text, s->columns.label = job->task.label;
}

static cb_status write_config(const cb_job *job, const char *path, cb_error *err) {
    return cb_task_write(&job->task, &job->files.config, path, err);
}

const cb_job_kind CB_FINE_TUNING = {&CB_TRAIN.usage, 6,       read_inputs,  identify,         tell,
                                    describe,        resolve, write_config, cb_job_judge_task};
