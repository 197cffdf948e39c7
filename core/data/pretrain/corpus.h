// Files of plain text, or the text columns of tables, a line at a time.
#ifndef CB_DATA_PRETRAIN_CORPUS_H
#define CB_DATA_PRETRAIN_CORPUS_H

#include "core/data/records.h"
#include "core/io/folder.h"

// Start from {0}.
typedef struct {
    cb_paths files;
    uint64_t bytes, hash; // of the lines so far
    bool is_inside_line;  // the last was only a chunk of one

    cb_layout layout;
    size_t files_begun;
    char columns[128]; // that were last logged

    // The file that is being read.
    enum { CB_NO_FILE, CB_PROSE_FILE, CB_TABLE_FILE } kind;
    cb_text_reader prose;
    cb_records table;
    cb_buffer text;
    bool has_ended;  // all has been added to the text
    size_t at;       // in the text
    size_t searched; // there is no newline from `at` to here
} cb_corpus;

// A folder among the paths stands for the files in it, whose starts are checked. A file is a table
// if its name or its start says so, or if the layout has more than an encoding. Each row is then a
// document, with an empty line after it. Close the corpus whatever the result.
cb_status cb_corpus_open(cb_corpus *corpus, const char *const *paths, size_t count,
                         const cb_layout *layout, cb_error *err);
void cb_corpus_close(cb_corpus *corpus);

// Gives the next line without white space at its ends, valid until the next call. One of over
// `most` bytes comes in chunks. An empty line follows each file, and NULL bytes mark the end.
cb_status cb_corpus_next(cb_corpus *corpus, size_t most, cb_text *line, cb_error *err);
// How much has been read, from 0 to 1.
double cb_corpus_share(const cb_corpus *corpus);

// Appends lines from all over the corpus, at most `limit` bytes of them, each with a newline.
cb_status cb_corpus_sample(cb_corpus *corpus, size_t longest_line, size_t limit, cb_buffer *lines,
                           cb_error *err);

#endif
