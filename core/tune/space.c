#include "core/tune/space.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"

const char *const CB_DISTRIBUTIONS[] = {"uniform", "log-uniform", "choice", NULL};

// A rate such as 0.9995 matters by its distance from 1, so that is what gets the three digits.
static json_t *rounded(const cb_dimension *d, double value, double least, double most) {
    if (d->is_integer)
        return json_integer(llround(fmin(fmax(value, least), most)));
    const bool is_near_one = value > 0.9 && value < 1;
    char text[32];
    snprintf(text, sizeof text, "%.3g", is_near_one ? 1 - value : value);
    snprintf(text, sizeof text, "%.9g", is_near_one ? 1 - strtod(text, NULL) : strtod(text, NULL));
    return json_real(fmin(fmax(strtod(text, NULL), least), most));
}

// `share` runs from 0 to 1.
static json_t *in_range(const cb_dimension *d, double share) {
    const double value = d->distribution == CB_UNIFORM ? d->low + share * (d->high - d->low)
                                                       : d->low * pow(d->high / d->low, share);
    return rounded(d, value, d->low, d->high);
}

static json_t *choice(const cb_dimension *d, size_t index) {
    return json_incref(json_array_get(d->choices, index));
}

static json_t *draw(const cb_dimension *d, cb_rng *rng) {
    if (d->distribution == CB_CHOICES)
        return choice(d, cb_rng_below(rng, json_array_size(d->choices)));
    if (d->is_integer && d->distribution == CB_UNIFORM)
        return json_integer((json_int_t)d->low +
                            (json_int_t)cb_rng_below(rng, (uint64_t)(d->high - d->low) + 1));
    return in_range(d, cb_rng_uniform(rng));
}

json_t *cb_space_sample(const cb_space *space, cb_rng *rng) {
    json_t *config = json_object();
    for (const cb_dimension *d = space->dimensions; d < space->dimensions + space->count; d++)
        json_object_set_new(config, d->name, draw(d, rng));
    return config;
}

static json_t *perturb(const cb_dimension *d, const json_t *value, bool goes_up) {
    const double now = json_number_value(value);
    if (d->distribution != CB_CHOICES && d->is_integer && now < 3) // a fifth would be rounded away
        return rounded(d, now + (goes_up ? 1 : -1), d->least, d->most);
    if (d->distribution != CB_CHOICES)
        return rounded(d, now * (goes_up ? 1.2 : 0.8), d->least, d->most);
    size_t index = 0;
    const size_t last = json_array_size(d->choices) - 1;
    while (index < last && !json_equal(json_array_get(d->choices, index), value))
        index++;
    return choice(d, goes_up ? CB_MIN(index + 1, last) : CB_MAX(index, 1) - 1);
}

json_t *cb_space_mutate(const cb_space *space, const json_t *config, cb_rng *rng) {
    json_t *mutated = json_deep_copy(config);
    for (const cb_dimension *d = space->dimensions; d < space->dimensions + space->count; d++)
        if (d->is_mutable)
            json_object_set_new(
                mutated, d->name,
                cb_rng_below(rng, 4) == 0
                    ? draw(d, rng)
                    : perturb(d, json_object_get(config, d->name), cb_rng_below(rng, 2)));
    return mutated;
}

static int64_t points_of(const cb_dimension *d) {
    if (d->distribution == CB_CHOICES)
        return (int64_t)json_array_size(d->choices);
    return d->is_integer && d->high - d->low < 2 ? 2 : CB_GRID_POINTS;
}

int64_t cb_space_grid_size(const cb_space *space) {
    int64_t size = 1;
    for (int i = 0; i < space->count; i++)
        size = CB_MIN(size * points_of(&space->dimensions[i]), 1000000000);
    return size;
}

json_t *cb_space_grid_point(const cb_space *space, int64_t index) {
    json_t *config = json_object();
    for (const cb_dimension *d = space->dimensions; d < space->dimensions + space->count; d++) {
        const int64_t points = points_of(d), point = index % points;
        json_object_set_new(config, d->name,
                            d->distribution == CB_CHOICES
                                ? choice(d, point)
                                : in_range(d, (double)point / (double)(points - 1)));
        index /= points;
    }
    return config;
}

json_t *cb_space_json(const cb_space *space) {
    json_t *json = json_object();
    for (const cb_dimension *d = space->dimensions; d < space->dimensions + space->count; d++)
        json_object_set_new(
            json, d->name,
            json_pack("{s:o}", CB_DISTRIBUTIONS[d->distribution],
                      d->choices ? json_incref(d->choices) : json_pack("[f, f]", d->low, d->high)));
    return json;
}

void cb_space_free(cb_space *space) {
    for (int i = 0; i < space->count; i++)
        json_decref(space->dimensions[i].choices);
    *space = (cb_space){0};
}
