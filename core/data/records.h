// A table's rows as what a model needs of them: a text or a pair, and a label.
#ifndef CB_DATA_RECORDS_H
#define CB_DATA_RECORDS_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"
#include "core/base/sink.h"
#include "core/base/text.h"
#include "core/data/glue.h"
#include "core/data/table.h"

// Which columns to read. What is left zero is detected.
typedef struct {
    cb_dialect dialect;
    const cb_glue_task *glue; // supplies whatever the other fields leave open
    const char *text;         // "COL[,COL...]": names, or numbers from 1
    const char *label;        // "COL"
    // The columns that a model was trained on, tried when `text` or `label` is NULL. Where the
    // file lacks them, detection takes over, but must find as many texts: one or a pair.
    const char *remembered_text, *remembered_label;
} cb_layout;

typedef enum {
    CB_LABELLED,   // needs a label column; rows with an empty label are reported and skipped
    CB_UNLABELLED, // every row is kept, and labels are not read
} cb_labelling;

typedef struct {
    cb_text first, second; // further text columns are joined to the second with spaces
    cb_text label;         // trimmed
    size_t line;           // where the row starts, from 1
} cb_record;

typedef struct {
    const char *path;
    cb_record *items;
    size_t count;
    size_t skipped; // rows without a label
    bool is_pair;
    char *text, *label; // the columns that were read, in cb_layout's spelling; label may be NULL
    cb_table table;     // holds the texts
    cb_buffer joined;   // and the joined ones
} cb_records;

// `path` must outlive the records.
// Free the records whatever the result; freeing zeroed ones does nothing.
cb_status cb_records_read(cb_records *records, const char *path, const cb_layout *layout,
                          cb_labelling labelling, const cb_sink *sink, cb_error *err);
void cb_records_free(cb_records *records);

#endif
