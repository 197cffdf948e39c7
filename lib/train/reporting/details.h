// details.json: what the report shows beyond the log and the summary.
#ifndef CB_LIB_TRAIN_REPORTING_DETAILS_H
#define CB_LIB_TRAIN_REPORTING_DETAILS_H

#include "lib/train/inputs.h"

// A resumed run names its `folder`, and keeps the dev set's analysis if that is of `best_step`.
cb_status cb_details_start(json_t **details, const char *folder, int64_t best_step, cb_error *err);
// Adds the error analysis of that step's model on a split.
cb_status cb_details_add(json_t *details, const cb_inputs *in, cb_split split, int64_t step,
                         const cb_accumulator *accumulator, cb_error *err);
// That analysis; NULL if there is none, or only another step's.
json_t *cb_details_of(const json_t *details, cb_split split, int64_t step);
// This invocation's steps took `seconds`.
cb_status cb_details_write(json_t *details, const char *folder, const cb_findings *findings,
                           const cb_session *session, double seconds, cb_error *err);

#endif
