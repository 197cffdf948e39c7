#include "lib/options/corpus_flags.h"

#include "core/base/log.h"

#define AT(field) .offset = offsetof(cb_corpus_settings, field)
const cb_option CB_CORPUS_OPTIONS[] = {
    {"corpus", "FILE...",
     "text or tables, plain or gzipped; a folder stands for its files, and - for standard input",
     CB_LIST, AT(paths)},
    {"encoding", "NAME", "of the text, such as windows-1252 (default: UTF-8)", CB_STRING,
     AT(columns.encoding)},
    {"text", "COL[,COL]", "a table's text columns: names, or numbers from 1", CB_STRING,
     AT(columns.text)},
    {"delimiter", "CHAR", "between a table's columns", CB_CHARACTER, AT(columns.delimiter)},
    {"quote", "CHAR", "around a table's fields: \", ' or none", CB_STRING, AT(columns.quote)},
    {"header", NULL, "a table's first row names its columns", CB_SWITCH, AT(columns.header)},
    {"no-header", NULL, "a table's first row is text", CB_SWITCH, AT(columns.no_header)},
    {"skip-lines", "N", "above a table", CB_INTEGER, AT(columns.skip_lines), .least = 1,
     .most = 1e9},
    {0},
};

cb_status cb_corpus_of_flags(cb_corpus *corpus, const cb_corpus_settings *s, cb_error *err) {
    cb_layout layout;
    CB_TRY(cb_layout_of(&s->columns, &layout, err));
    return cb_corpus_open(corpus, s->paths.items, s->paths.count, &layout, err);
}
