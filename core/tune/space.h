// The settings that a search may try. A config is a JSON object with a value for each dimension.
#ifndef CB_TUNE_SPACE_H
#define CB_TUNE_SPACE_H

#include <stdbool.h>

#include "core/base/random.h"
#include "core/io/json.h"

enum { CB_MOST_DIMENSIONS = 24, CB_GRID_POINTS = 3 };

typedef enum { CB_UNIFORM, CB_LOG_UNIFORM, CB_CHOICES } cb_distribution;

typedef struct {
    const char *name;
    cb_distribution distribution;
    double low, high;   // of a range
    double least, most; // that a mutation may reach
    bool is_integer;
    json_t *choices;
    bool is_mutable;
} cb_dimension;

// Start from {0}.
typedef struct {
    cb_dimension dimensions[CB_MOST_DIMENSIONS];
    int count;
    bool tries_centre; // first; each dimension then has an odd number of grid points
} cb_space;

// Numbers from ranges have three digits.
json_t *cb_space_sample(const cb_space *space, cb_rng *rng);
// Each mutable value is drawn anew with a chance of a quarter. Otherwise a number is multiplied by
// 0.8 or 1.2, and a choice moves to a neighbour.
json_t *cb_space_mutate(const cb_space *space, const json_t *config, cb_rng *rng);

// A range counts as its ends and its middle. The size stops growing at a billion.
int64_t cb_space_grid_size(const cb_space *space);
json_t *cb_space_grid_point(const cb_space *space, int64_t index);

// As a space's file would have it.
json_t *cb_space_json(const cb_space *space);
void cb_space_free(cb_space *space);

// By cb_distribution; ends with NULL.
extern const char *const CB_DISTRIBUTIONS[];

#endif
