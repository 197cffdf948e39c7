#include "core/data/formats/glue.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/formats/scanner.h"
#include "core/data/schema/names.h"
#include "core/io/file.h"

static const char *const binary[] = {"0", "1", NULL};
static const char *const two_way[] = {"entailment", "not_entailment", NULL};
static const char *const three_way[] = {"contradiction", "entailment", "neutral", NULL};

static const cb_glue_task tasks[] = {
    {"CoLA", "CoLA", "dev.tsv", NULL, "mcc", binary, "4", "2", false},
    {"SST", "SST-2", "dev.tsv", NULL, "accuracy", binary, "sentence", "label", false},
    {"MRPC", "MRPC", "dev.tsv", NULL, "accuracy", binary, "#1 String,#2 String", "Quality", false},
    {"STS-B", "STS-B", "dev.tsv", NULL, "pearson", NULL, "sentence1,sentence2", "score", false},
    {"QQP", "QQP", "dev.tsv", NULL, "accuracy", binary, "question1,question2", "is_duplicate",
     true},
    {"MNLI", "MNLI", "dev_matched.tsv", "dev_mismatched.tsv", "accuracy", three_way,
     "sentence1,sentence2", "gold_label", false},
    {"QNLI", "QNLI", "dev.tsv", NULL, "accuracy", two_way, "question,sentence", "label", false},
    {"RTE", "RTE", "dev.tsv", NULL, "accuracy", two_way, "sentence1,sentence2", "label", false},
    {"WNLI", "WNLI", "dev.tsv", NULL, "accuracy", binary, "sentence1,sentence2", "label", false},
};

cb_status cb_glue_find(const char *name, const cb_glue_task **task, cb_error *err) {
    char known[128] = "";
    for (size_t i = 0; i < CB_COUNT(tasks); i++) {
        if (cb_name_is_listed(cb_text_of(name), tasks[i].name) ||
            cb_name_is_listed(cb_text_of(name), tasks[i].folder)) {
            *task = &tasks[i];
            return CB_OK;
        }
        cb_string_append(known, sizeof known, "%s%s", i > 0 ? ", " : "", tasks[i].name);
    }
    return CB_FAIL(err, CB_BAD_INPUT,
                   "'%s' is not a GLUE task. Give --task-name one of %s, or name your own file "
                   "with --train.",
                   name, known);
}

// Whether the folder is named for a task other than this one. RTE's files would pass for WNLI's.
static bool is_another_tasks(const char *folder, const cb_glue_task *task) {
    for (size_t i = 0; i < CB_COUNT(tasks); i++)
        if (cb_name_is_listed(cb_path_last_part(folder), tasks[i].folder))
            return strcmp(tasks[i].name, task->name) != 0;
    return false;
}

cb_status cb_glue_path(const cb_glue_task *task, const char *data_dir, const char *file, char *path,
                       cb_error *err) {
    char folder[CB_PATH_SIZE];
    CB_TRY(cb_path_join(folder, data_dir, task->folder, err));
    const bool is_own = !cb_is_folder(folder) && !is_another_tasks(data_dir, task);
    CB_TRY(cb_path_join(path, is_own ? data_dir : folder, file, err));
    if (cb_is_file(path))
        return CB_OK;
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s/%s: there is no such file. Download the GLUE data, and name the folder that "
                   "holds %s with --data-dir or GLUE_DIR.",
                   folder, file, task->folder);
}

cb_glue_shape cb_glue_recognise(const cb_glue_task *task, cb_text content) {
    // CoLA alone has numbers for columns, and only its test file has a header.
    const bool is_cola = strcmp(task->name, "CoLA") == 0;
    const char *names = is_cola ? "index,sentence" : task->text;
    cb_scanner scanner = cb_scanner_start(content);
    scanner.delimiter = '\t';
    size_t fields = 0, named = 0;
    bool has_label = false;
    for (cb_field field = {0}; !field.ends_row; fields++) {
        field = cb_scan_field(&scanner);
        named += cb_name_is_listed(field.text, names);
        has_label |= fields == 1 && cb_name_is_listed(field.text, "0,1");
    }
    if (fields > 1 && named == (strchr(names, ',') ? 2U : 1U))
        return CB_GLUE_HEADED;
    return is_cola && fields == 4 && has_label ? CB_GLUE_HEADERLESS : CB_GLUE_FOREIGN;
}
