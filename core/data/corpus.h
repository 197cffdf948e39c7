// Files of plain text, a line at a time.
#ifndef CB_DATA_CORPUS_H
#define CB_DATA_CORPUS_H

#include "core/data/content.h"
#include "core/io/folder.h"

// Start from {0}.
typedef struct {
    cb_paths files;
    uint64_t bytes, hash; // of the lines so far
    bool is_inside_line;  // the last was only a part

    const char *encoding;
    const cb_sink *sink;
    size_t files_begun;
    cb_content content;
    size_t at; // in its text
} cb_corpus;

// A folder among the paths stands for the files in it, whose starts are checked. `encoding` may be
// NULL. Close the corpus whatever the result.
cb_status cb_corpus_open(cb_corpus *corpus, const char *const *paths, size_t count,
                         const char *encoding, const cb_sink *sink, cb_error *err);
void cb_corpus_close(cb_corpus *corpus);

// Gives the next line without white space at its ends, valid until the next call. One of over
// `most` bytes comes in parts. An empty line follows each file, and NULL bytes mark the end.
cb_status cb_corpus_next(cb_corpus *corpus, size_t most, cb_text *line, cb_error *err);
// How much has been read, from 0 to 1.
double cb_corpus_share(const cb_corpus *corpus);

// Appends lines from all over the corpus, at most `limit` bytes of them, each with a newline.
cb_status cb_corpus_sample(cb_corpus *corpus, size_t longest_line, size_t limit, cb_buffer *lines,
                           cb_error *err);

#endif
