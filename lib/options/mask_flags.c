#include "lib/options/mask_flags.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/io/json.h"

const cb_option CB_MASK_OPTIONS[] = {
    {"mask-rate", "SHARE", "of a row's tokens (default: 0.15)", CB_NUMBER,
     CB_FIELD(cb_mask_settings, rate), .least = 1e-3, .most = 1},
    {"token-masking", NULL, "hide single tokens (the default)", CB_SWITCH,
     CB_FIELD(cb_mask_settings, tokens)},
    {"whole-word-masking", NULL, "hide a word's pieces together", CB_SWITCH,
     CB_FIELD(cb_mask_settings, whole_words)},
    {"span-masking", NULL, "hide runs of tokens", CB_SWITCH, CB_FIELD(cb_mask_settings, spans)},
    {"span-geo-prob", "P", "the chance that a run ends after each token (default: 0.2)", CB_NUMBER,
     CB_FIELD(cb_mask_settings, span_ending), .least = 1e-3, .most = 0.999},
    {"span-max-length", "N", "tokens in a run, at most (default: 10)", CB_INTEGER,
     CB_FIELD(cb_mask_settings, longest_span), .least = 1, .most = CB_MOST_ROW_TOKENS},
    {"dynamic-masking", NULL, "new masks in each epoch (the default)", CB_SWITCH,
     CB_FIELD(cb_mask_settings, is_dynamic)},
    {"static-masking", NULL, "the same masks in each epoch", CB_SWITCH,
     CB_FIELD(cb_mask_settings, is_static)},
    {"dup-factor", "N", "or N sets of masks, which the epochs take in turn", CB_INTEGER,
     CB_FIELD(cb_mask_settings, versions), .least = 1, .most = 1e9},
    {0},
};

// The first that is in range; the last is.
static double first_of(double flag, const json_t *stored, const char *key, double most,
                       double usual) {
    const double value = cb_number_at(stored, key);
    return flag > 0 ? flag : value >= 1e-3 && value <= most ? value : usual;
}

cb_status cb_masking_of(const cb_mask_settings *s, const json_t *manifest, cb_masking *masking,
                        cb_error *err) {
    if (s->tokens + s->whole_words + s->spans > 1)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--token-masking, --whole-word-masking and --span-masking exclude each "
                       "other. Give one of them.");
    if (s->is_static && s->is_dynamic)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "--static-masking and --dynamic-masking exclude each other. Give one of them.");
    const json_t *stored = json_object_get(manifest, "masking");
    const char *unit = cb_string_at(stored, "unit");
    *masking = (cb_masking){
        .rate = first_of(s->rate, stored, "rate", 1, 0.15),
        .span_ending = first_of(s->span_ending, stored, "span_ending", 0.999, 0.2),
        .longest_span = (int64_t)CB_MAX(
            first_of((double)s->longest_span, stored, "longest_span", CB_MOST_ROW_TOKENS, 10), 1),
        .versions = s->is_dynamic ? 0
                                  : (int64_t)first_of((double)CB_MAX(s->versions, s->is_static),
                                                      stored, "versions", 1e9, 0),
    };
    for (cb_mask_unit u = 0; unit && !s->tokens && CB_MASK_UNITS[u]; u++)
        masking->unit = strcmp(unit, CB_MASK_UNITS[u]) == 0 ? u : masking->unit;
    masking->unit = s->whole_words ? CB_MASK_WORDS : s->spans ? CB_MASK_SPANS : masking->unit;
    if (masking->unit != CB_MASK_SPANS && (s->span_ending > 0 || s->longest_span > 0))
        cb_log(CB_WARNING,
               "--span-geo-prob and --span-max-length have no effect without --span-masking.");
    return CB_OK;
}

json_t *cb_masking_json(const cb_masking *m) {
    return json_pack("{s:f, s:s, s:f, s:I, s:I}", "rate", m->rate, "unit", CB_MASK_UNITS[m->unit],
                     "span_ending", m->span_ending, "longest_span", (json_int_t)m->longest_span,
                     "versions", (json_int_t)m->versions);
}
