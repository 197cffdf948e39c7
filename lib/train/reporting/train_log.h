// What a run says as it goes: its progress, its messages and the lines of metrics.jsonl.
#ifndef CB_LIB_TRAIN_REPORTING_TRAIN_LOG_H
#define CB_LIB_TRAIN_REPORTING_TRAIN_LOG_H

#include "core/run/folder.h"
#include "core/run/state.h"
#include "lib/train/inputs.h"
#include "lib/train/reporting/throughput.h"
#include "lib/train/reporting/utilization_monitor.h"

typedef struct {
    const cb_inputs *inputs;
    const cb_session *session;
    cb_run_folder *folder;
    const cb_progress *progress;
    cb_unlogged *unlogged;
    cb_findings *findings; // receives the causes of a low utilization

    double recent_loss, recent_losses; // a moving mean, and of how many steps
    cb_throughput recent, steady;      // for the utilization; for the speed and the time left
    cb_utilization_monitor monitor;
} cb_train_log;

cb_train_log cb_train_log_of(const cb_inputs *in, const cb_session *session, cb_run_folder *folder,
                             cb_run_state *state, cb_findings *findings);
void cb_train_log_free(cb_train_log *log);

cb_status cb_train_log_step(cb_train_log *log, const cb_step *step, cb_error *err);
cb_status cb_train_log_evaluation(cb_train_log *log, const cb_metrics *dev, cb_error *err);
void cb_train_log_ending(const cb_train_log *log, cb_ending ending);

#endif
