#include "core/tasks/accumulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/tasks/task_type.h"

cb_class_counts cb_add_counts(cb_class_counts a, cb_class_counts b) {
    return (cb_class_counts){a.labelled + b.labelled, a.predicted + b.predicted, a.both + b.both};
}

double cb_f1_of(cb_class_counts c) {
    return c.both > 0 ? 2 * c.both / (c.labelled + c.predicted) : 0;
}

cb_status cb_accumulator_start(cb_accumulator *a, cb_scoring scoring, size_t rows, cb_error *err) {
    *a = (cb_accumulator){.scoring = scoring};
    CB_TRY(CB_NEW(a->results, rows, err));
    CB_TRY(CB_NEW(a->counts, scoring.classes, err));
    return scoring.type->start ? scoring.type->start(a, rows, err) : CB_OK;
}

void cb_accumulator_add(cb_accumulator *a, const float *logits, const cb_example *example) {
    a->scoring.type->accumulate(a, logits, example, &a->results[a->rows]);
    a->rows += cb_ends_row(example);
}

void cb_accumulator_merge(cb_accumulator *a, const cb_accumulator *more) {
    for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
        a->sums[m] += more->sums[m];
    for (int c = 0; c < a->scoring.classes; c++)
        a->counts[c] = cb_add_counts(a->counts[c], more->counts[c]);
    if (a->scoring.classes == 0) // with classes, the counts are enough
        memcpy(a->results + a->rows, more->results, more->rows * sizeof *more->results);
    a->rows += more->rows, a->terms += more->terms;
}

cb_metrics cb_accumulator_finish(cb_accumulator *a) {
    cb_metrics metrics = {.scoring = a->scoring, .rows = a->rows, .standard_error = NAN};
    metrics.values[CB_METRIC_LOSS] = a->sums[CB_METRIC_LOSS] / (double)a->terms;
    if (isfinite(metrics.values[CB_METRIC_LOSS]))
        a->scoring.type->score(a, &metrics);
    else // logits that are not numbers predict nothing
        for (cb_metric m = 0; m < CB_METRIC_COUNT; m++)
            metrics.values[m] = NAN;
    return metrics;
}

void cb_accumulator_free(cb_accumulator *a) {
    free(a->counts);
    free(a->results);
    free(a->state);
    *a = (cb_accumulator){0};
}
