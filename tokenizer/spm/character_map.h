// The table by which SentencePiece's normaliser replaces characters. It may be empty.
#ifndef CB_TOKENIZER_SPM_CHARACTER_MAP_H
#define CB_TOKENIZER_SPM_CHARACTER_MAP_H

#include "core/base/text.h"

// Whether one from anywhere is safe to use.
bool cb_spm_map_is_valid(cb_text map);
// What one that is makes of the shortest start of the text that it knows, or NULL.
const char *cb_spm_map_find(cb_text map, cb_text text);

// To and from base 64, as tokenizer.json has it. One that is not valid is bad input.
cb_status cb_spm_map_format(cb_text bytes, cb_buffer *digits, cb_error *err);
cb_status cb_spm_map_parse(const char *digits, cb_buffer *map, cb_error *err);

#endif
