// Rows written back with results beside them, as CSV, TSV or JSON Lines.
#ifndef CB_LIB_PREDICT_ROW_WRITER_H
#define CB_LIB_PREDICT_ROW_WRITER_H

#include "core/data/formats/table.h"
#include "core/io/json.h"

typedef enum {
    CB_FORMAT_AUTO,
    CB_FORMAT_PLAIN,
    CB_FORMAT_CSV,
    CB_FORMAT_TSV,
    CB_FORMAT_JSONL
} cb_output_format;

// By that enum; ends with NULL.
extern const char *const CB_FORMAT_NAMES[];

// What a file's ending asks for.
cb_output_format cb_output_format_of(const char *path);

static inline bool cb_is_delimited(cb_output_format format) {
    return format == CB_FORMAT_CSV || format == CB_FORMAT_TSV;
}

// Start with the first three set.
typedef struct {
    cb_output_format format;
    size_t columns;
    const cb_text *names; // [columns], or NULL
    char prefix[64];      // of the new columns' names, where the rows have such columns already
} cb_row_writer;

typedef struct {
    const cb_text *cells;  // [columns]
    const cb_text *object; // the JSON that they came from, or NULL
} cb_input_row;

static inline cb_input_row cb_row_of_table(const cb_table *table, size_t row) {
    return (cb_input_row){table->cells + row * table->columns,
                          table->objects ? &table->objects[row] : NULL};
}

// Chooses the prefix for new columns whose names start like these, which end with NULL. `has_bom`
// starts a CSV or TSV file with a byte-order mark, without which spreadsheets misread UTF-8.
cb_status cb_row_writer_start(cb_row_writer *writer, const char *const *starts, bool has_bom,
                              cb_buffer *out, cb_error *err);

// CSV and TSV: each cell has the delimiter after it, until the line is ended.
cb_status cb_put_cell(const cb_row_writer *writer, cb_text cell, cb_buffer *out, cb_error *err);
// A row's own cells, or for NULL their names.
cb_status cb_put_cells(const cb_row_writer *writer, const cb_text *cells, cb_buffer *out,
                       cb_error *err);

static inline void cb_end_line(cb_buffer *out) {
    out->bytes[out->size - 1] = '\n';
}

// With or without a byte-order mark.
bool cb_starts_with_header(cb_text file, cb_text header);

// JSON Lines: the row with the members of `results`, which it releases.
cb_status cb_put_object(const cb_row_writer *writer, cb_input_row row, json_t *results,
                        cb_buffer *out, cb_error *err);

#endif
