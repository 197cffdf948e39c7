// Labels that are numbers as a spreadsheet shows them: 12.5%, $4.50, 2 390,09.
#ifndef CB_DATA_SCHEMA_LABELS_AMOUNTS_H
#define CB_DATA_SCHEMA_LABELS_AMOUNTS_H

#include "core/data/records.h"

// If the labels are such amounts, takes their unit and the spaces between their thousands out of
// the table's own text, and sets records->label_type. A few whole amounts may be classes, and stay
// as they are unless the task is given.
cb_status cb_amounts_strip(cb_records *records, cb_label_type type, cb_error *err);

#endif
