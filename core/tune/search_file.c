// A search's state as JSON.
#include <stdlib.h>
#include <string.h>

#include "core/io/json.h"
#include "core/run/folder.h"
#include "core/tune/search.h"

// A score is also kept exactly, as a decision may hang on its last bit.
static json_t *describe(const cb_trial *t, int id) {
    char exact[32];
    snprintf(exact, sizeof exact, "%a", t->score);
    // clang-format off
    return json_pack("{s:i, s:s, s:i, s:o, s:s, s:O, s:O, s:I, s:I, s:I, s:i, s:O}",
        "id", id,
        "status", CB_TRIAL_STATUSES[t->status],
        "rounds", t->rounds,
        "score", cb_json_number(t->score),
        "exact_score", exact,
        "config", t->config,
        "phases", t->phases,
        "steps", t->steps,
        "rows", t->rows,
        "tokens", t->tokens,
        "donor", t->donor,
        "facts", t->facts);
    // clang-format on
}

json_t *cb_search_json(const cb_search *s) {
    json_t *trials = json_array();
    for (int id = 0; id < s->count; id++)
        json_array_append_new(trials, describe(&s->trials[id], id));
    return json_pack("{s:i, s:s, s:o, s:i, s:o, s:O, s:O}", "format_version", CB_SEARCH_VERSION,
                     "search", CB_SEARCH_METHODS[s->method], "space", cb_space_json(s->space),
                     "rounds", s->rounds, "trials", trials, "lineage", s->lineage, "facts",
                     s->facts);
}

static bool replace(json_t **field, json_t *value) {
    if (json_typeof(value) != json_typeof(*field))
        return false;
    json_decref(*field);
    *field = json_incref(value);
    return true;
}

static bool restore_trial(const cb_search *s, int id, json_t *json) {
    cb_trial *t = &s->trials[id];
    const char *status, *score;
    json_t *config, *phases, *facts;
    if (json_unpack(json, "{s:s, s:i, s:s, s:o, s:o, s:I, s:I, s:I, s:i, s:o}", "status", &status,
                    "rounds", &t->rounds, "exact_score", &score, "config", &config, "phases",
                    &phases, "steps", &t->steps, "rows", &t->rows, "tokens", &t->tokens, "donor",
                    &t->donor, "facts", &facts) != 0)
        return false;
    t->score = strtod(score, NULL);
    while (CB_TRIAL_STATUSES[t->status] && strcmp(CB_TRIAL_STATUSES[t->status], status) != 0)
        t->status++;
    return CB_TRIAL_STATUSES[t->status] && t->rounds >= 0 && t->rounds < 1 << 30 &&
           t->donor >= CB_NO_TRIAL && t->donor < s->count && t->donor != id &&
           json_array_size(phases) > 0 && replace(&t->config, config) &&
           replace(&t->phases, phases) && replace(&t->facts, facts);
}

cb_status cb_search_restore(cb_search *s, json_t *json, const char *name, cb_error *err) {
    json_t *trials, *lineage, *facts;
    bool is_sound = json_unpack(json, "{s:i, s:o, s:o, s:o}", "rounds", &s->rounds, "trials",
                                &trials, "lineage", &lineage, "facts", &facts) == 0 &&
                    s->rounds >= 0 && s->rounds < 1 << 30 &&
                    json_array_size(trials) == (size_t)s->count && replace(&s->lineage, lineage) &&
                    replace(&s->facts, facts);
    for (int id = 0; is_sound && id < s->count; id++)
        is_sound = restore_trial(s, id, json_array_get(trials, id));
    CB_TRY(cb_json_memory(err));
    return is_sound
               ? CB_OK
               : CB_FAIL(
                     err, CB_BAD_INPUT,
                     "%s/" CB_SEARCH_FILE
                     " is damaged. Restore it from a copy, or remove the folder to search again.",
                     name);
}
