// Which type the labels have, where no flag says.
#ifndef CB_DATA_SCHEMA_LABELS_DETECTION_H
#define CB_DATA_SCHEMA_LABELS_DETECTION_H

#include "core/data/schema/labels/labels.h"

// Sets the type and the separator, or refuses labels that could have either of two types.
cb_status cb_labels_detect_type(cb_labels *labels, const cb_records *records, cb_error *err);
// Leaves 0 if there is none. For labels that are known to be sets, any that occurs will do.
cb_status cb_labels_find_separator(cb_labels *labels, const cb_records *records, cb_error *err);

#endif
