// Cuts delimited text into fields, without changing it.
#ifndef CB_DATA_FORMATS_SCANNER_H
#define CB_DATA_FORMATS_SCANNER_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/text.h"

typedef struct {
    const char *at, *end;
    size_t line;          // of `at`, from 1
    char delimiter;       // 0 for one column
    char quote;           // starts a field as in RFC 4180; 0 if quotes are just text
    bool has_backslashes; // they escape a quote inside a field, which is otherwise doubled
    bool cr_ends_lines;
} cb_scanner;

typedef enum { CB_FIELD_VALID, CB_FIELD_UNCLOSED, CB_FIELD_TEXT_AFTER_QUOTE } cb_field_error;

typedef struct {
    cb_text text; // between the quotes, if any; quotes inside are still escaped
    size_t line;  // where it starts
    bool is_quoted, ends_row;
    cb_field_error error;
} cb_field;

// A lone CR ends lines in a text whose first row it ends. Elsewhere it is part of a field.
bool cb_cr_ends_lines(cb_text text);
size_t cb_count_line_ends(cb_text text, bool cr_ends_lines);

// At the start of the text, with no delimiter and no quoting.
cb_scanner cb_scanner_start(cb_text text);

// At the end of the text this gives empty fields that end a row.
cb_field cb_scan_field(cb_scanner *scanner);
// The rest of the line as it stands.
cb_text cb_scan_line(cb_scanner *scanner);

#endif
