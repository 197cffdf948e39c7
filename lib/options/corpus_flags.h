// The flags that name a corpus.
#ifndef CB_LIB_OPTIONS_CORPUS_FLAGS_H
#define CB_LIB_OPTIONS_CORPUS_FLAGS_H

#include "core/data/pretrain/corpus.h"
#include "lib/options/column_flags.h"

typedef struct {
    cb_list paths;
    cb_column_settings columns;
} cb_corpus_settings;

extern const cb_option CB_CORPUS_OPTIONS[];

// Close the corpus whatever the result.
cb_status cb_corpus_of_flags(cb_corpus *corpus, const cb_corpus_settings *settings, cb_error *err);

#endif
