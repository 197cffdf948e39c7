// What libsentencepiece takes on trust in a model's file, and would crash on.
#ifndef CB_TOKENIZER_SPM_MODEL_FILE_H
#define CB_TOKENIZER_SPM_MODEL_FILE_H

#include "core/base/text.h"

// Whether a file's first bytes are those of such a model.
bool cb_spm_file_is_likely(cb_text start);
// What is wrong with the whole file, or NULL.
const char *cb_spm_file_fault(cb_text model);

// The normaliser's table of characters, in a file that has no fault.
cb_text cb_spm_file_map(cb_text model);

#endif
