// Chooses a table's text and label columns.
#ifndef CB_DATA_SCHEMA_COLUMNS_H
#define CB_DATA_SCHEMA_COLUMNS_H

#include "core/data/records.h"
#include "core/data/schema/lookup.h"

// Takes what the layout names, else what it remembers, else what is clear from the table. The
// layout's `glue` is not read.
cb_status cb_columns_choose(const cb_table *table, const cb_layout *layout, cb_labelling labelling,
                            cb_selection *selection, cb_error *err);

#endif
