// Files that are no tables are rewritten as JSON Lines, and then read like any other.
#ifndef CB_DATA_CONVERSIONS_H
#define CB_DATA_CONVERSIONS_H

#include "core/base/text.h"

// conll.c: a word on each line, and a blank line between sentences. This goes by the text's start.
#define CB_CONLL_ENDINGS "conll,conllu,iob,iob2,bio"
typedef enum { CB_NOT_CONLL, CB_MAYBE_CONLL, CB_CONLL_WITH_ENTITIES } cb_conll_look;
cb_conll_look cb_conll_recognise(cb_text text);
// A sentence stays on the line where it starts. Its columns become the lists "tokens", "column_2",
// ... and "tags".
cb_status cb_conll_convert(cb_text text, const char *path, cb_buffer *rows, cb_error *err);

// squad.c: versions 1.1 and 2.0. A question stays on its line, and gets the fields that it has in
// Hugging Face's datasets.
bool cb_squad_recognise(cb_text text);
cb_status cb_squad_convert(cb_text text, const char *path, cb_buffer *rows, cb_error *err);

#endif
