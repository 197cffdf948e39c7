// Regression at any scale: the head learns standardised targets, and files hold the user's units.
#ifndef CB_TASKS_TARGET_SCALE_H
#define CB_TASKS_TARGET_SCALE_H

#include "core/data/dataset.h"
#include "core/io/weights/tensors.h"
#include "core/model/config.h"

typedef struct {
    float mean;
    float scale;     // the power of two nearest to the standard deviation; 0 for raw targets
    double variance; // of the training targets
} cb_target_scale;

cb_target_scale cb_target_scale_of(const cb_dataset *train);

// Whether the file's regression head gives values near enough to such targets to be trained
// further.
cb_status cb_head_suits_targets(const cb_tensor_file *file, const cb_config *config,
                                cb_target_scale targets, bool *suits, cb_error *err);

#endif
