// Tables and paragraphs on the terminal, and the figures in them.
#ifndef CB_CLI_FORMAT_H
#define CB_CLI_FORMAT_H

#include <stdbool.h>
#include <stdio.h>

#include "core/base/figure.h"
#include "core/io/escape.h"

// How wide the stream's terminal is; CB_ANY_WIDTH if it is a file or a pipe.
int cb_terminal_columns(FILE *stream);

enum { CB_MOST_TABLE_COLUMNS = 64 };

// Prints cells[rows][columns], whose first row is the heading. The first column is aligned left
// and the others right. What is too wide for a terminal goes on below, beside the first column
// again.
void cb_format_table(FILE *stream, const char *const *cells, int rows, int columns);

typedef struct {
    int column;      // where the first line starts
    int indent;      // where the others do
    int limit;       // the page's width
    bool is_command; // it is folded with backslashes, so that it can still be pasted
} cb_folding;

// Copies the first line of `text`, broken between words, and returns the line after it.
const char *cb_format_folded(char *folded, size_t capacity, const char *text, cb_folding how);

#endif
