// A page about one run, or comparing several: one HTML file, which asks for nothing else.
#ifndef CB_REPORT_REPORT_H
#define CB_REPORT_REPORT_H

#include <jansson.h>
#include <stdbool.h>

#include "core/data/records.h"

typedef struct {
    const char *const *folders;
    size_t count;
    json_t *summary; // of the first run, if it is not in the folder yet; or NULL
    bool examples; // the mistakes' rows are quoted, from the runs' data files or from one of these:
    const cb_records *splits;  // [CB_SPLITS], of the only run
    const char *moved_data;    // the file of the split that is shown
    bool is_output, overwrite; // a user has named the page's file, which cb_output then guards
} cb_report;

cb_status cb_report_write(const cb_report *report, const char *path, cb_error *err);
bool cb_report_is_ours(const char *path);

// examples.c: leaves nothing of the rows in the folder of a run, or of a search and its trials. It
// writes only the files that held some.
cb_status cb_run_remove_examples(const char *folder, cb_error *err);

#endif
