#include "core/tasks/target_scale.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"

// In standard deviations of the targets. Adam moves a weight by about the learning rate in a step,
// so a head that is further off would spend the whole run getting there.
static const double FURTHEST = 16;

cb_target_scale cb_target_scale_of(const cb_dataset *train) {
    double mean = 0, variance = 0;
    for (size_t i = 0; i < train->count; i++)
        mean += train->examples[i].target / (double)train->count;
    for (size_t i = 0; i < train->count; i++)
        variance += pow(train->examples[i].target - mean, 2) / (double)train->count;
    // Equal targets leave only the rounding of their mean.
    const double deviation = sqrt(variance) > 1e-9 * fabs(mean) ? sqrt(variance) : 1;
    const double exponent = fmin(fmax(round(log2(deviation)), -100), 126);
    return (cb_target_scale){(float)mean, (float)exp2(exponent), variance};
}

// The distance of a member of the output layer from `centre`; 0 if the file has no such tensor.
static cb_status distance_from(const cb_tensor_file *file, const cb_config *config,
                               const char *member, int count, float centre, double *distance,
                               cb_error *err) {
    char name[96];
    snprintf(name, sizeof name, "%s.%s", config->family->classifier, member);
    const cb_stored_tensor *tensor = file->tensors, *end = tensor + file->count;
    while (tensor < end && strcmp(tensor->name, name) != 0)
        tensor++;
    *distance = 0;
    if (tensor == end || tensor->rank < 1 || tensor->shape[0] != 1 ||
        tensor->shape[tensor->rank - 1] != count)
        return CB_OK; // loading will say what is wrong
    float *values;
    CB_TRY(CB_NEW(values, count, err));
    const cb_status status = cb_tensor_file_read(file, tensor, 0, count, values, err);
    for (int i = 0; i < count; i++)
        *distance = hypot(*distance, (double)values[i] - centre);
    free(values);
    return status;
}

cb_status cb_head_suits_targets(const cb_tensor_file *file, const cb_config *config,
                                cb_target_scale targets, bool *suits, cb_error *err) {
    double spread, offset;
    CB_TRY(distance_from(file, config, "weight", config->hidden, 0, &spread, err));
    CB_TRY(distance_from(file, config, "bias", 1, targets.mean, &offset, err));
    *suits = !(fmax(spread, offset) > FURTHEST * targets.scale);
    return CB_OK;
}
