// The GLUE tasks: their files, columns, labels and metrics.
#ifndef CB_DATA_FORMATS_GLUE_H
#define CB_DATA_FORMATS_GLUE_H

#include <stdbool.h>

#include "core/base/error.h"
#include "core/base/text.h"

typedef struct {
    const char *name;           // as --task-name spells it: "SST", "CoLA", ...
    const char *folder;         // under the data folder
    const char *dev;            // the dev set's file
    const char *second_dev;     // MNLI's mismatched set, else NULL
    const char *metric;         // the one that picks the best model
    const char *const *classes; // in id order, ending with NULL; NULL for regression
    const char *text, *label;   // columns, in cb_layout's spelling
    bool has_broken_rows;       // the original files have rows that lack their last fields
} cb_glue_task;

// Takes the usual spellings, in any case: SST, SST-2, sst2, STS-B, stsb, ...
cb_status cb_glue_find(const char *name, const cb_glue_task **task, cb_error *err);

// The path (CB_PATH_SIZE bytes) of one of a task's files, which must exist. `data_dir` holds the
// tasks' folders, or is this task's own.
cb_status cb_glue_path(const cb_glue_task *task, const char *data_dir, const char *file, char *path,
                       cb_error *err);

typedef enum {
    CB_GLUE_FOREIGN,    // not one of the task's files
    CB_GLUE_HEADED,     // its first line names the task's texts
    CB_GLUE_HEADERLESS, // CoLA's train or dev layout
} cb_glue_shape;

// Recognises a file's content by its first line.
cb_glue_shape cb_glue_recognise(const cb_glue_task *task, cb_text content);

#endif
