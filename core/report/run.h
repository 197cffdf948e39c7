// What a run's folder says of it. The run may be going on, and its files may hold anything.
#ifndef CB_REPORT_RUN_H
#define CB_REPORT_RUN_H

#include "core/data/split.h"
#include "core/io/json.h"
#include "core/io/path.h"
#include "core/report/chart.h"

typedef enum {
    CB_TRAIN_LOSS,
    CB_DEV_LOSS,
    CB_TRAIN_SCORE,
    CB_DEV_SCORE,
    CB_SPEED,
    CB_UTILIZATION, // in percent
    CB_CURVES,
} cb_curve;

// Start from {0}.
typedef struct {
    const char *folder;
    char name[256];
    char data[CB_PATH_SIZE]; // the file that was read for its examples, if any
    json_t *record, *details;
    json_t *search;    // if it is one
    json_t *summary;   // if there is none yet, one made from the log, with no status
    json_t *settings;  // each as a string
    const char *score; // the metric that the curves show
    cb_series curves[CB_CURVES];
} cb_reported_run;

// `summary` stands in for the folder's, or is NULL. Free the run whatever the result.
cb_status cb_reported_run_read(cb_reported_run *run, const char *folder, json_t *summary,
                               cb_error *err);
void cb_reported_run_free(cb_reported_run *run);

// The split whose classes and mistakes are shown.
static inline cb_split cb_reported_split(const cb_reported_run *run) {
    return json_object_get(run->details, CB_SPLIT_NAMES[CB_TEST_SPLIT]) ? CB_TEST_SPLIT
                                                                        : CB_DEV_SPLIT;
}

static inline const char *cb_reported_status(const cb_reported_run *run) {
    const char *status = cb_string_at(run->summary, "status");
    return status ? status : "running, or ended without a summary";
}

#endif
