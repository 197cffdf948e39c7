// The library joins unknown characters into one token in quadratic time. So a long run of them is
// encoded in chunks, which overlap inside it: no piece reaches across such a place.
#ifndef CB_TOKENIZER_SPM_CHUNKS_H
#define CB_TOKENIZER_SPM_CHUNKS_H

#include "tokenizer/spm/bridge.h"

// As cb_spm_encode(), for a range of the text. `unknown` is the model's unknown piece.
cb_status cb_spm_encode_in_chunks(const cb_spm *spm, int32_t unknown, cb_text text, cb_range range,
                                  cb_tokens *tokens, cb_error *err);

#endif
