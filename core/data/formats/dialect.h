// Works out how a table is written: its delimiter, its quoting and its header.
#ifndef CB_DATA_FORMATS_DIALECT_H
#define CB_DATA_FORMATS_DIALECT_H

#include "core/data/formats/scanner.h"
#include "core/data/formats/table.h"

// A scanner with the delimiter and the quoting of the text's first rows. It stands at the start,
// or at a header that has a title above it.
cb_scanner cb_dialect_detect(cb_text text, const cb_table_hints *hints);

// The scanner with the quoting that best explains all its rows, and those before them. Rows that
// are read in windows are added to the evidence, so that they are judged as the whole file is.
cb_scanner cb_dialect_detect_quoting(cb_scanner scanner, const cb_dialect *given,
                                     const cb_quote_evidence *before);
void cb_quote_evidence_add(cb_quote_evidence *evidence, cb_scanner scanner);
// How those rows read with this quote, which may be 0 for none.
cb_row_stats cb_quote_evidence_for(const cb_quote_evidence *evidence, char quote);

enum { CB_LONGEST_NAME = 40 }; // of a column, for a row to be taken for a header by its looks

// Whether the name is a usual one, or one that the caller expects.
bool cb_dialect_knows_name(cb_text name, const cb_table_hints *hints);

typedef enum {
    CB_HEADER_ABSENT,
    CB_HEADER_LIKELY, // the first row is unlike the others
    CB_HEADER_KNOWN,  // it holds known names
} cb_header_evidence;

// Examines the first of the table's rows, of which there is at least one.
cb_header_evidence cb_header_detect(const cb_table *table, const cb_table_hints *hints);

#endif
