// Counts how well some rows read with one delimiter and quoting.
#ifndef CB_DATA_FORMATS_SURVEY_H
#define CB_DATA_FORMATS_SURVEY_H

#include "core/data/formats/scanner.h"

// Blank rows are left out.
typedef struct {
    size_t rows;
    size_t width;        // fields in the first row
    size_t regular;      // rows with that many
    size_t split;        // rows with more than one
    size_t spaced;       // of those, the rows with a space after every delimiter, as in prose
    size_t labelled[2];  // rows whose first field could be a label, and those whose last could
    size_t quoted;       // valid fields in quotes
    size_t needs_quotes; // of those, the ones that a CSV writer would have had to quote
    size_t escaped;      // of those, the ones with quotes inside
    size_t errors;       // quotes that are not closed where a field ends
    size_t stray_quotes; // fields with quotes that no CSV writer would have left
} cb_survey;

// Continues `so_far` (start from {0}) over the scanner's rows, until it has `limit` of them.
cb_survey cb_survey_rows(cb_survey so_far, cb_scanner scanner, size_t limit);

#endif
