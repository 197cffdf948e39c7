// Finds labels that would become classes by mistake.
#ifndef CB_DATA_SCHEMA_LABELS_CHECKS_H
#define CB_DATA_SCHEMA_LABELS_CHECKS_H

#include "core/data/schema/labels/labels.h"

// Refuses the first mistake among classes that were collected from these records.
cb_status cb_labels_check(const cb_labels *labels, const cb_records *records, cb_error *err);

// Refuses lists that are not sets of classes: spans, probabilities and counts. Some could be, if
// the type was given.
cb_status cb_labels_check_lists(const cb_records *records, bool is_detected, cb_error *err);

// Fails with "FILE:LINE: the label 'LABEL' CAUSE. FIX"
cb_status cb_label_refuse(const cb_records *records, size_t row, const char *cause, const char *fix,
                          cb_error *err);

#endif
