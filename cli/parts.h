// Labelled data in its parts, from the flags that name it: what `train` and `audit` share.
#ifndef CB_CLI_PARTS_H
#define CB_CLI_PARTS_H

#include "cli/columns.h"
#include "core/data/audit.h"
#include "core/io/file.h"
#include "core/train/task.h"

typedef struct {
    const char *data; // one file, to be divided
    const char *split, *split_column;
    int64_t split_seed;
    bool force_split, halves_dev;
    const char *paths[CB_PARTS], *data_dir;

    cb_task_kind task;
    const char *label_names;
    char label_separator;
    bool exact_labels;
} cb_data_settings;

#define CB_DEFAULT_SPLIT "70,10,20"

extern const cb_option CB_HELD_OUT_OPTIONS[], CB_LABEL_OPTIONS[];

// Start from {0}. A part that was not given has no rows.
typedef struct {
    char glue_paths[CB_PARTS][CB_PATH_SIZE];
    cb_layout layout;     // as given
    cb_records whole;     // of --data
    cb_records whole_dev; // before it was halved
    bool has_split_column;
    bool has_share[CB_PARTS]; // in a split that was drawn
    cb_records records[CB_PARTS];
    cb_keys train_keys;
    cb_dataset data[CB_PARTS];
} cb_parts;

// Reads the rows, and sets the task's labels and columns. Free the parts whatever the result.
// They may have a single class, which cb_labels_check_count() refuses.
cb_status cb_parts_read(cb_parts *parts, const cb_data_settings *settings,
                        const cb_column_settings *columns, cb_task *task, cb_error *err);
// Takes --max-length and --doc-stride, or the task's defaults for a model that reads `longest`
// tokens.
cb_status cb_parts_choose_length(cb_task *task, const cb_column_settings *columns, int longest,
                                 cb_error *err);
// Tokenizes them and adds what is wrong with them. `has_vocabulary` is as in cb_audited.
cb_status cb_parts_encode(cb_parts *parts, const cb_task *task, cb_tokenizer *tokenizer,
                          bool has_vocabulary, cb_findings *findings, cb_error *err);
// The rows that were skipped, in all files.
size_t cb_parts_count_unlabelled(const cb_parts *parts);
void cb_parts_tell_columns(const cb_task *task);
// Tells the rows, the columns, the labels and the tokens.
void cb_parts_tell(const cb_parts *parts, const cb_task *task);
void cb_parts_free(cb_parts *parts);

#endif
