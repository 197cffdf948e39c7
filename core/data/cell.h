// What a cell of a table says: a number, a name, or something to quote in a message.
#ifndef CB_DATA_CELL_H
#define CB_DATA_CELL_H

#include <stdbool.h>

#include "core/base/text.h"

// Without white space at either end, be it ASCII, no-break, zero-width or ideographic.
cb_text cb_cell_trim(cb_text cell);
bool cb_cell_is_blank(cb_text cell);
bool cb_cell_holds(cb_text cell, char c);

// Reads a finite decimal number. NaN, infinity and hexadecimal are not numbers.
bool cb_cell_number(cb_text cell, double *value);

// Whether two names differ at most in ASCII case, spaces, underscores and hyphens.
bool cb_cell_same_name(cb_text a, cb_text b);

// Orders two cb_text by their bytes, for qsort.
int cb_cell_compare(const void *a, const void *b);

// Takes the next item off a comma-separated list; false when none is left.
bool cb_list_next(cb_text *list, cb_text *item);

// The start of a cell, on one line: `printf("'%s'", cb_cell_excerpt(cell).text)`.
typedef struct {
    char text[64];
} cb_excerpt;
cb_excerpt cb_cell_excerpt(cb_text cell);

#endif
