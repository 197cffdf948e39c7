// Python's pickles, as plain data. Nothing is imported or called: a name stays a name, and a call
// is only a note of what would be called with what.
#ifndef CB_IO_WEIGHTS_PICKLE_H
#define CB_IO_WEIGHTS_PICKLE_H

#include <stdint.h>

#include "core/base/text.h"

typedef enum {
    CB_PICKLED_OTHER, // None, a float, or a number too large
    CB_PICKLED_NUMBER,
    CB_PICKLED_STRING,
    CB_PICKLED_NAME, // `text` is in `module`
    CB_PICKLED_TUPLE,
    CB_PICKLED_CONTAINER, // a list or a dictionary; see the entries
    CB_PICKLED_CALL,      // its items are the callee and a tuple. It may have entries too
    CB_PICKLED_REFERENCE, // to something outside the pickle; its item says what
} cb_pickled_kind;

typedef struct {
    cb_pickled_kind kind;
    uint32_t first, count; // among the items
    int64_t number;
    cb_text text, module; // in the pickle's own bytes
} cb_pickled;

// Values are known by their indices.
typedef struct {
    uint32_t container, key, value; // a list's have their value as their key too
} cb_pickle_entry;

typedef struct {
    uint32_t *at;
    size_t count, capacity;
} cb_indices;

// Start from {0}.
typedef struct {
    cb_pickled *values;
    cb_pickle_entry *entries;
    size_t count, capacity, entry_count, entry_capacity;
    cb_indices items;
} cb_pickle;

// Takes one pickle off the bytes, adds its values, and gives the index of its result. An error of
// bad input holds only the cause.
cb_status cb_pickle_read(cb_pickle *pickle, cb_text *bytes, uint32_t *result, cb_error *err);
void cb_pickle_free(cb_pickle *pickle);

// One of the value's items; or if it has too few, a value of kind CB_PICKLED_OTHER.
const cb_pickled *cb_pickled_item(const cb_pickle *pickle, const cb_pickled *value, size_t index);

// Takes bytes off the front. With too few it takes none, and gives NULL bytes.
cb_text cb_take_bytes(cb_text *bytes, uint64_t size);
// Of at most 8 bytes.
uint64_t cb_little_endian(cb_text bytes);

#endif
