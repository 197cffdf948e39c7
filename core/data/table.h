// CSV and TSV files, read whole into cells.
#ifndef CB_DATA_TABLE_H
#define CB_DATA_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"
#include "core/base/sink.h"
#include "core/base/text.h"

typedef enum { CB_DETECT, CB_YES, CB_NO } cb_choice;

// What is left zero is detected.
typedef struct {
    char delimiter;
    cb_choice quoted; // whether a double quote starts an RFC 4180 field, or is just text
    cb_choice header;
} cb_dialect;

// What the caller knows of a table before it is split.
typedef struct {
    cb_dialect dialect;
    const char *names;    // "NAME,...": names that mark a header, beside the usual ones; or NULL
    bool may_be_lines;    // one column would do, so commas in prose are not taken for delimiters
    bool pads_short_rows; // with empty cells, instead of refusing them
} cb_table_hints;

// Start from {0}.
typedef struct {
    const char *path;
    cb_buffer content;
    cb_dialect dialect; // as read; a table of one column may have no delimiter
    size_t rows, columns;
    const cb_text *names; // [columns], or NULL without a header
    const cb_text *cells; // [rows, columns], pointing into the content
    const size_t *lines;  // [rows]: where each starts, from 1

    // The arrays behind those three, the header's row included.
    cb_text *cell_store;
    size_t *line_store;
    size_t cell_capacity, line_capacity;
} cb_table;

// Reading has two steps, so that the content can suggest the hints. `path` must outlive the
// table. A blank line is a row only in a table of one column. Free the table whatever the result.
cb_status cb_table_load(cb_table *table, const char *path, cb_error *err);
cb_status cb_table_split(cb_table *table, const cb_table_hints *hints, const cb_sink *sink,
                         cb_error *err);
void cb_table_free(cb_table *table);

static inline cb_text cb_table_cell(const cb_table *table, size_t row, size_t column) {
    return table->cells[row * table->columns + column];
}

#endif
