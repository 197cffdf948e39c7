#include "core/tune/search.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/io/json.h"

const char *const CB_SEARCH_METHODS[] = {"pbt", "asha", "random", "grid", NULL};
const char *const CB_TRIAL_STATUSES[] = {"pending", "paused", "finished",
                                         "stopped", "failed", NULL};

static cb_rng rng_of(const cb_search *s, int round, int trial) {
    return (cb_rng){.key =
                        cb_random(cb_random(cb_random(s->seed, CB_STREAM_SEARCH), round), trial)};
}

static int64_t grid_index(const cb_search *s, int id) {
    const int64_t grid = cb_space_grid_size(s->space);
    return s->count < grid ? (int64_t)cb_random_permuted(s->seed, grid, id) : id;
}

// In a grid, the first trial and the one that would have had the centre change places.
static json_t *first_config(const cb_search *s, int id) {
    const int64_t centre = s->space->tries_centre ? cb_space_grid_size(s->space) / 2 : -1;
    cb_rng rng = rng_of(s, 0, id);
    if (id == 0 && centre >= 0)
        return cb_space_grid_point(s->space, centre);
    if (s->method != CB_GRID_SEARCH)
        return cb_space_sample(s->space, &rng);
    return cb_space_grid_point(s->space, grid_index(s, grid_index(s, id) == centre ? 0 : id));
}

static void add_phase(cb_trial *t) {
    json_array_append_new(t->phases, json_pack("{s:I, s:O}", "rows", t->rows, "config", t->config));
}

cb_status cb_search_start(cb_search *s, int trials, cb_error *err) {
    CB_TRY(CB_NEW(s->trials, trials, err));
    s->count = trials;
    s->lineage = json_array(), s->facts = json_object();
    for (int id = 0; id < trials; id++) {
        s->trials[id] = (cb_trial){.score = NAN,
                                   .config = first_config(s, id),
                                   .phases = json_array(),
                                   .donor = CB_NO_TRIAL,
                                   .facts = json_object()};
        add_phase(&s->trials[id]);
    }
    return cb_json_memory(err);
}

void cb_search_free(cb_search *s) {
    for (int id = 0; id < s->count; id++) {
        json_decref(s->trials[id].config);
        json_decref(s->trials[id].phases);
        json_decref(s->trials[id].facts);
    }
    free(s->trials);
    json_decref(s->lineage);
    json_decref(s->facts);
    *s = (cb_search){0};
}

int cb_search_due(const cb_search *s, int most, int *ids) {
    int count = 0;
    for (int id = 0; id < s->count && count < most; id++)
        if (cb_trial_is_active(&s->trials[id]) &&
            (!cb_search_has_rounds(s) || s->trials[id].rounds <= s->rounds))
            ids[count++] = id;
    return count;
}

bool cb_search_prefers(const cb_search *s, double score, double than) {
    return isnan(than) ? !isnan(score) : s->lower_is_better ? score < than : score > than;
}

// Inserts the trial among `count` others that stand best first, and after its equals.
static void rank(const cb_search *s, int *ranked, int count, int id) {
    for (;
         count > 0 && cb_search_prefers(s, s->trials[id].score, s->trials[ranked[count - 1]].score);
         count--)
        ranked[count] = ranked[count - 1];
    ranked[count] = id;
}

// The trial takes over the donor's place in training, and goes on with a mutation of its config.
static void exploit(cb_search *s, int id, int donor_id, cb_rng *rng) {
    cb_trial *t = &s->trials[id];
    const cb_trial *donor = &s->trials[donor_id];
    json_t *config = cb_space_mutate(s->space, donor->config, rng);
    json_array_append_new(s->lineage, json_pack("{s:i, s:i, s:i, s:I, s:O, s:O}", "round",
                                                s->rounds, "trial", id, "donor", donor_id, "rows",
                                                donor->rows, "from", donor->config, "to", config));
    json_decref(t->config);
    json_decref(t->phases);
    *t = (cb_trial){CB_PAUSED,    t->rounds,   donor->score,  config,   json_copy(donor->phases),
                    donor->steps, donor->rows, donor->tokens, donor_id, t->facts};
    add_phase(t);
}

// Each of the worst quarter copies one of the best quarter.
static void decide_pbt(cb_search *s) {
    int ranked[CB_MOST_TRIALS], places[CB_MOST_TRIALS] = {0}, count = 0;
    for (int id = 0; id < s->count; id++)
        if (cb_trial_is_active(&s->trials[id]))
            rank(s, ranked, count++, id);
    for (int place = 0; place < count; place++)
        places[ranked[place]] = place;
    const int quarter = CB_MIN(CB_CEIL_DIV(count, 4), count / 2);
    for (int id = 0; id < s->count && quarter > 0; id++) {
        cb_rng rng = rng_of(s, s->rounds, id);
        if (places[id] >= count - quarter)
            exploit(s, id, ranked[cb_rng_below(&rng, quarter)], &rng);
    }
}

static bool is_rung(const cb_search *s) {
    int64_t rung = 1;
    while (rung < s->rounds)
        rung *= s->reduction;
    return rung == s->rounds;
}

// At rounds 1, r, r * r, ... a trial stops unless it reaches the best r-th of those before it.
static void decide_asha(cb_search *s) {
    int ranked[CB_MOST_TRIALS], count = 0;
    for (int id = 0; id < s->count && is_rung(s); id++) {
        cb_trial *t = &s->trials[id];
        if (t->rounds != s->rounds || t->status == CB_TRIAL_FAILED)
            continue;
        if (count > 0 && t->status == CB_PAUSED) {
            const double place = (double)(count - 1) / s->reduction,
                         above = s->trials[ranked[(int)floor(place)]].score;
            const double bar = above + (place - floor(place)) *
                                           (s->trials[ranked[(int)ceil(place)]].score - above);
            t->status = cb_search_prefers(s, bar, t->score) ? CB_TRIAL_STOPPED : CB_PAUSED;
        }
        if (!isnan(t->score))
            rank(s, ranked, count++, id);
    }
}

bool cb_search_decide(cb_search *s) {
    int id;
    s->rounds++;
    if (s->method == CB_PBT)
        decide_pbt(s);
    if (s->method == CB_ASHA)
        decide_asha(s);
    return cb_search_due(s, 1, &id) > 0;
}
