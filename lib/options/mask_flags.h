// The flags that say how to mask.
#ifndef CB_LIB_OPTIONS_MASK_FLAGS_H
#define CB_LIB_OPTIONS_MASK_FLAGS_H

#include <jansson.h>

#include "core/data/pretrain/masking.h"
#include "lib/options/options.h"

// Zero where not given.
typedef struct {
    double rate, span_ending;
    int64_t longest_span, versions;
    bool tokens, whole_words, spans, is_static, is_dynamic;
} cb_mask_settings;

extern const cb_option CB_MASK_OPTIONS[];

// The flags go on top of what `prepare` was told, and that on top of the defaults.
cb_status cb_masking_of(const cb_mask_settings *settings, const json_t *manifest,
                        cb_masking *masking, cb_error *err);
json_t *cb_masking_json(const cb_masking *masking);

#endif
