// The spellings that labels have, and how often each stands.
#ifndef CB_DATA_CENSUS_H
#define CB_DATA_CENSUS_H

#include "core/base/findings.h"
#include "core/data/labels.h"

// Start from {0}. It takes no new spelling once it has more than CB_MAX_CLASSES.
typedef struct {
    cb_labels spellings;
    size_t *rows; // [spellings.count]
} cb_census;

cb_status cb_census_count(cb_census *census, cb_text name, cb_error *err);
// Counts the rows' labels, which `how` divides into names.
cb_status cb_census_take(cb_census *census, const cb_labels *how, const cb_records *records,
                         cb_error *err);
void cb_census_free(cb_census *census);

// Adds findings for the spellings that these files' labels read as one class, and for classes that
// are spelled nearly alike.
cb_status cb_census_audit(const cb_labels *labels, const cb_records *files, size_t file_count,
                          cb_findings *findings, cb_error *err);

#endif
