// Embeddings as lines of numbers or of JSON, as a NumPy array, or beside their rows.
#ifndef CB_LIB_EMBED_VECTOR_WRITER_H
#define CB_LIB_EMBED_VECTOR_WRITER_H

#include "core/io/file.h"
#include "lib/predict/row_writer.h"

// Start from {0}, or with `json` set.
typedef struct {
    bool json; // instead of plain numbers
    bool is_npy;
    cb_row_writer rows; // the caller sets its columns and their names
    int width;          // likewise
} cb_vector_writer;

// By the file's ending. `path` is NULL for standard output.
cb_status cb_vector_writer_choose(cb_vector_writer *writer, const char *path, cb_error *err);
// Appends the header, if the format has one.
cb_status cb_vector_writer_start(cb_vector_writer *writer, bool has_bom, cb_buffer *out,
                                 cb_error *err);
cb_status cb_vector_writer_add(const cb_vector_writer *writer, cb_input_row row,
                               const float *vector, cb_buffer *out, cb_error *err);
// Once all is in the file: a NumPy array's header states its rows.
cb_status cb_vector_writer_finish(const cb_vector_writer *writer, size_t rows, cb_writer *file,
                                  cb_error *err);

// Whether a file that starts with `old` was written in this way too. Plain numbers and JSON could
// be anybody's.
bool cb_vector_writer_is_own(const cb_vector_writer *writer, cb_text header, cb_text old);

#endif
