#include "core/tasks/metrics.h"

#include <math.h>

#include "core/io/json.h"
#include "core/tasks/task_type.h"

const char *const CB_METRIC_NAMES[] = {
    "loss",          "accuracy",    "f1",        "macro_f1",    "mcc",
    "hits_at_k",     "pearson",     "spearman",  "masked_loss", "masked_accuracy",
    "pair_accuracy", "exact_match", "precision", "recall",      "rmse",
    "mae",           "r2",          NULL};

bool cb_metric_applies(cb_metric metric, cb_scoring scoring) {
    unsigned metrics = CB_METRIC_BIT(LOSS);
    if (scoring.type)
        metrics |= scoring.type->metrics | (scoring.classes == 2 ? CB_METRIC_BIT(F1) : 0);
    if (scoring.is_masked)
        metrics |= CB_METRIC_BIT(MASKED_ACCURACY);
    if (scoring.has_pairs)
        metrics |= CB_METRIC_BIT(MASKED_LOSS) | CB_METRIC_BIT(PAIR_ACCURACY);
    return metrics >> metric & 1;
}

bool cb_metric_is_error(cb_metric metric) {
    return metric == CB_METRIC_LOSS || metric == CB_METRIC_MASKED_LOSS ||
           metric == CB_METRIC_RMSE || metric == CB_METRIC_MAE;
}

bool cb_metric_is_better(cb_metric metric, double score, double than) {
    if (isnan(than))
        return !isnan(score);
    return cb_metric_is_error(metric) ? score < than : score > than;
}

json_t *cb_metrics_json(const cb_metrics *metrics) {
    json_t *object = json_pack("{s:I}", "n", (json_int_t)metrics->rows);
    for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
        if (cb_metric_applies(m, metrics->scoring))
            json_object_set_new(object, CB_METRIC_NAMES[m], cb_json_number(metrics->values[m]));
    if (cb_metric_applies(CB_METRIC_MCC, metrics->scoring))
        json_object_set_new(object, "majority_baseline", cb_json_number(metrics->majority));
    if (metrics->scoring.is_masked)
        return object;
    return cb_json_merge(
        object, json_pack("{s:s, s:o, s:I}", "metric", CB_METRIC_NAMES[metrics->scoring.metric],
                          "standard_error", cb_json_number(metrics->standard_error), "truncated",
                          (json_int_t)metrics->truncated));
}
