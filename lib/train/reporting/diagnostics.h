// Whether a finished run has learnt anything, and if not, why.
#ifndef CB_LIB_TRAIN_REPORTING_DIAGNOSTICS_H
#define CB_LIB_TRAIN_REPORTING_DIAGNOSTICS_H

#include "lib/train/inputs.h"

// Adds at most one finding, and logs it. `test` has no rows if there is no test set.
void cb_diagnose_run(const cb_inputs *in, const cb_progress *progress, const cb_metrics *test,
                     cb_findings *findings);

#endif
