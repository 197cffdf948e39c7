#include "cli/predictor.h"

#include <string.h>

#include "cli/terminal/console.h"
#include "core/base/figure.h"
#include "core/data/names.h"
#include "core/model/weights.h"
#include "core/train/run_folder.h"

#define AT(field) .offset = offsetof(cb_model_settings, field)
const cb_option CB_TRAINED_MODEL_OPTIONS[] = {
    {"model", "M",
     "a run's folder, a Hugging Face folder, or a hub name with an optional @REVISION", CB_STRING,
     AT(model)},
    {"tokenizer", "T",
     "a folder, a hub name, a vocab.txt or a SentencePiece model (default: the model's)", CB_STRING,
     AT(tokenizer)},
    {0},
};

// A run that was killed, or is still going, may have no summary.
static cb_status warn_if_unfinished(const char *folder, cb_error *err) {
    if (!cb_has_file(folder, CB_RUN_FILE))
        return CB_OK;
    json_t *summary = NULL;
    const cb_status status =
        cb_json_read_versioned(folder, CB_SUMMARY_FILE, CB_RUN_VERSION, &summary, err);
    if (status == CB_OK && !cb_summary_is_finished(summary))
        cb_say(cb_console_sink(), CB_WARNING,
               "%s: this run is unfinished, so this is only its model so far. Its command, run "
               "again, goes on with it.",
               folder);
    json_decref(summary);
    return status == CB_FAILED ? status : CB_OK;
}

cb_status cb_predictor_open_files(cb_predictor *p, const cb_model_settings *model, cb_error *err) {
    if (!model->model)
        return CB_FAIL(err, CB_BAD_INPUT, "no model was named. Give --model a run's folder.");
    CB_TRY(cb_model_files_open(&p->files, model->model, model->tokenizer, err));
    return warn_if_unfinished(p->files.folder, err);
}

// By its classes, or by what sentence-transformers' CrossEncoder writes in a config.
static bool is_cross_encoder(const cb_predictor *p) {
    const cb_labels *labels = &p->task.labels;
    for (int id = 0; id < labels->count; id++)
        if (cb_name_is_listed(cb_text_of(labels->names[id]), "entailment,entail,entails"))
            return true;
    return json_object_get(p->files.config.json, "sbert_ce_default_activation_function") ||
           json_object_get(p->files.config.json, "sentence_transformers");
}

cb_status cb_predictor_open(cb_predictor *p, const cb_model_settings *model,
                            const cb_column_settings *columns, cb_error *err) {
    CB_TRY(cb_layout_of(columns, &p->layout, err));
    CB_TRY(cb_predictor_open_files(p, model, err));
    if (!cb_config_has_task(&p->files.config))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s has no head that labels texts or words, or answers questions. Fine-tune it with "
            "`corebert train`, and give --model the run's folder.",
            model->model);
    CB_TRY(cb_task_read(&p->task, &p->files.config, p->files.config_path, err));
    CB_TRY(cb_model_files_check_length(&p->files, columns->max_length, err));
    if (!p->task.text && p->task.max_length > cb_model_files_longest(&p->files))
        cb_task_set_length(&p->task, cb_model_files_longest(&p->files), 0);
    if (columns->max_length > 0)
        cb_task_set_length(&p->task, (int)columns->max_length, 0);
    if (columns->doc_stride > 0)
        cb_task_set_length(&p->task, p->task.max_length, (int)columns->doc_stride);
    p->layout = cb_task_layout(&p->task, p->layout);
    if (!p->task.text && !cb_has_windows(p->task.labels.task)) {
        p->is_cross_encoder = is_cross_encoder(p);
        // Most heads with one output are rerankers.
        p->layout.prefers_pair = p->is_cross_encoder || p->task.labels.task == CB_TASK_REGRESS;
    }
    return CB_OK;
}

cb_status cb_predictor_check_texts(const cb_predictor *p, const cb_records *records,
                                   cb_error *err) {
    if (p->task.labels.task == CB_TASK_TAG && records->is_pair)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the model tags one text, not a pair. Give --text one column, and leave "
                       "out --pair.",
                       records->path);
    if (records->text)
        cb_console_fact("columns", "%s %s%s%s", records->is_pair ? "texts" : "text",
                        records->table.columns > 1 || records->table.names
                            ? records->text
                            : "the whole of each row",
                        records->label ? "; label " : "", records->label ? records->label : "");
    if (p->is_cross_encoder && !records->is_pair)
        cb_say(cb_console_sink(), CB_WARNING,
               "%s: the model compares two texts, but gets one. Give --text two columns.",
               records->path);
    if (p->task.text && records->is_pair != p->task.is_pair)
        cb_say(cb_console_sink(), CB_WARNING,
               "%s: --text names %s, but the model was trained on %s.", records->path,
               records->is_pair ? "a pair" : "one column",
               p->task.is_pair ? "pairs" : "single texts");
    return CB_OK;
}

cb_status cb_predictor_load(cb_predictor *p, const cb_session *session, cb_error *err) {
    const cb_model_spec spec = {.config = &p->files.config,
                                .heads = {cb_task_head(&p->task)},
                                .head_count = 1,
                                .max_length = p->task.max_length};
    return cb_predictor_load_as(p, spec, session, err);
}

cb_status cb_predictor_load_as(cb_predictor *p, cb_model_spec spec, const cb_session *session,
                               cb_error *err) {
    const cb_weight_source source = {.file = &p->files.weights, .head = CB_HEAD_STORED};
    size_t bytes;
    CB_TRY(cb_session_plan_model(session, &p->model, spec, &bytes, err));
    CB_TRY(cb_weights_check(&p->model, source, cb_console_sink(), err));
    CB_TRY(cb_model_allocate(&p->model, err));
    return cb_weights_load(&p->model, source, err);
}

void cb_predictor_tell_truncated(const cb_predictor *p, const char *path, size_t truncated,
                                 size_t rows) {
    const int longest = cb_model_files_longest(&p->files);
    char fix[64] = "That is the model's limit.";
    if (p->task.max_length < longest)
        snprintf(fix, sizeof fix, "The model can read more: give --max-length %d.", longest);
    if (truncated > 0)
        cb_say(cb_console_sink(), CB_WARNING, "%s: %s of %s truncated to %d tokens. %s",
               strcmp(path, "-") == 0 ? "standard input" : path, cb_format_count(truncated).text,
               cb_format_amount(rows, "row").text, p->task.max_length, fix);
}

void cb_predictor_free(cb_predictor *p) {
    cb_model_free(&p->model);
    cb_task_free(&p->task);
    cb_model_files_close(&p->files);
}
