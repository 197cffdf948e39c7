#include "lib/options/corpus_flags.h"

#include "core/base/log.h"

const cb_option CB_CORPUS_OPTIONS[] = {
    {"corpus", "FILE...",
     "text or tables, plain or gzipped; a folder stands for its files, and - for standard input",
     CB_LIST, CB_FIELD(cb_corpus_settings, paths)},
    {"encoding", "NAME", "of the text, such as windows-1252 (default: UTF-8)", CB_STRING,
     CB_FIELD(cb_corpus_settings, columns.encoding)},
    {"text", "COL[,COL]", "a table's text columns: names, or numbers from 1", CB_STRING,
     CB_FIELD(cb_corpus_settings, columns.text)},
    {"delimiter", "CHAR", "between a table's columns", CB_CHARACTER,
     CB_FIELD(cb_corpus_settings, columns.delimiter)},
    {"quote", "CHAR", "around a table's fields: \", ' or none", CB_STRING,
     CB_FIELD(cb_corpus_settings, columns.quote)},
    {"header", NULL, "a table's first row names its columns", CB_SWITCH,
     CB_FIELD(cb_corpus_settings, columns.header)},
    {"no-header", NULL, "a table's first row is text", CB_SWITCH,
     CB_FIELD(cb_corpus_settings, columns.no_header)},
    {"skip-lines", "N", "above a table", CB_INTEGER,
     CB_FIELD(cb_corpus_settings, columns.skip_lines), .least = 1, .most = 1e9},
    {0},
};

cb_status cb_corpus_of_flags(cb_corpus *corpus, const cb_corpus_settings *s, cb_error *err) {
    cb_layout layout;
    CB_TRY(cb_layout_of(&s->columns, &layout, err));
    return cb_corpus_open(corpus, s->paths.items, s->paths.count, &layout, err);
}
