// Refusals for a table whose labels cannot be found. They name the cause, and a way forward.
#ifndef CB_DATA_ADVICE_H
#define CB_DATA_ADVICE_H

#include "core/data/lookup.h"

// `likely` are the columns whose content would suit a label.
cb_status cb_refuse_unlabelled(const cb_table *table, const cb_columns *likely, cb_error *err);
// Refuses fastText's lines and Label Studio's export, whose labels lie inside other cells, and
// passes any other table.
cb_status cb_refuse_nested_labels(const cb_table *table, cb_error *err);

// Before the table is split: refuses lines that Python's str() made of dicts.
cb_status cb_refuse_python_dicts(const cb_table *table, cb_error *err);

#endif
