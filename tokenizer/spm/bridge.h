// libsentencepiece for C. No exception gets past these functions.
#ifndef CB_TOKENIZER_SPM_BRIDGE_H
#define CB_TOKENIZER_SPM_BRIDGE_H

#ifdef __cplusplus
extern "C" {
#endif

#include "core/base/text.h"
#include "core/tokenizer.h"

typedef struct cb_spm cb_spm;

// `model` is the content of a model's file. An error holds only the library's own words.
cb_status cb_spm_load(cb_text model, cb_spm **spm, cb_error *err);
void cb_spm_free(cb_spm *spm);

int32_t cb_spm_size(const cb_spm *spm);
int32_t cb_spm_unknown_id(const cb_spm *spm);
cb_text cb_spm_piece(const cb_spm *spm, int32_t id);
float cb_spm_score(const cb_spm *spm, int32_t id);
// Whether the piece is never found in a text.
bool cb_spm_is_control(const cb_spm *spm, int32_t id);

// Appends the pieces with their offsets. Their word numbers are left at 0.
cb_status cb_spm_encode(const cb_spm *spm, cb_text text, cb_tokens *tokens, cb_error *err);

// The vocabulary sizes that a corpus allows; 0 for a bound that was not hit.
typedef struct {
    long long least, most;
} cb_spm_bounds;

// Appends a model's file to `model`. `flags` are names and values for spm_train, ending with NULL.
// The lines each end with a newline. `bounds` is set if the size is refused.
cb_status cb_spm_train(const char *const *flags, cb_text lines, cb_buffer *model,
                       cb_spm_bounds *bounds, cb_error *err);

#ifdef __cplusplus
}
#endif

#endif
