// Labels that are numbers as a spreadsheet shows them: 12.5%, $4.50, 2 390,09.
#ifndef CB_DATA_SCHEMA_LABELS_NUMBERS_H
#define CB_DATA_SCHEMA_LABELS_NUMBERS_H

#include "core/data/records.h"

// amounts.c: if the labels are such amounts, takes their unit and the spaces between their
// thousands out of the table's own text, and sets records->label_type. A few whole amounts may be
// classes, and stay as they are unless `type` asks for numbers.
cb_status cb_amounts_strip(cb_records *records, cb_label_type type, cb_error *err);

// decimal_mark.c: if the labels are numbers with commas, rewrites them as C writes numbers, in the
// table's own text. Lists are left as they are. If the labels could be either, it asks for the
// flag. Amounts first lose their units, by cb_amounts_strip().
cb_status cb_numbers_normalise(cb_records *records, const cb_layout *layout, cb_error *err);

#endif
