#include "cli/corpus_flags.h"

#include "cli/terminal/console.h"

#define AT(field) .offset = offsetof(cb_corpus_settings, field)
const cb_option CB_CORPUS_OPTIONS[] = {
    {"corpus", "FILE...",
     "text, plain or gzipped; a folder stands for its files, and - for standard input", CB_LIST,
     AT(paths), .aliases = "corpus-path"},
    {"encoding", "NAME", "of the text, such as windows-1252 (default: UTF-8)", CB_STRING,
     AT(encoding)},
    {0},
};

cb_status cb_corpus_of_flags(cb_corpus *corpus, const cb_corpus_settings *s, cb_error *err) {
    return cb_corpus_open(corpus, s->paths.items, s->paths.count, s->encoding, cb_console_sink(),
                          err);
}
