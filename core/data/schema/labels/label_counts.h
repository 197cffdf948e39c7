// The spellings that labels have, and how often each stands.
#ifndef CB_DATA_SCHEMA_LABELS_LABEL_COUNTS_H
#define CB_DATA_SCHEMA_LABELS_LABEL_COUNTS_H

#include "core/base/findings.h"
#include "core/data/schema/labels/labels.h"

// Start from {0}. It takes no new spelling once it has more than CB_MAX_CLASSES.
typedef struct {
    cb_labels spellings;
    size_t *rows; // [spellings.count]
} cb_label_counts;

cb_status cb_label_counts_add(cb_label_counts *counts, cb_text name, cb_error *err);
// Counts the rows' labels, which `how` divides into names.
cb_status cb_label_counts_add_rows(cb_label_counts *counts, const cb_labels *how,
                                   const cb_records *records, cb_error *err);
void cb_label_counts_free(cb_label_counts *counts);

// Adds a finding if these files have several spellings of one class.
cb_status cb_labels_report_merges(const cb_labels *labels, const cb_records *files,
                                  size_t file_count, cb_findings *findings, cb_error *err);
// And one if different classes are spelled nearly alike.
void cb_labels_report_similar(const cb_labels *labels, cb_findings *findings);

#endif
