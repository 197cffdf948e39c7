// Commas among the digits of labels: a decimal mark, a mark of thousands, or a list of classes.
#ifndef CB_DATA_SCHEMA_LABELS_DECIMAL_MARK_H
#define CB_DATA_SCHEMA_LABELS_DECIMAL_MARK_H

#include "core/data/records.h"

// If the labels are numbers with such commas, rewrites them as C writes numbers, in the table's
// own text. Lists are left as they are. If the labels could be either, it asks for the flag.
// Amounts first lose their units, by cb_amounts_strip().
cb_status cb_numbers_normalise(cb_records *records, const cb_layout *layout, cb_error *err);

#endif
