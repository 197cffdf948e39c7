// Which of several names a mistyped word was meant to be.
#ifndef CB_BASE_SPELLING_H
#define CB_BASE_SPELLING_H

#include <limits.h>

#include "core/base/text.h"

enum { CB_UNRELATED = INT_MAX };

// The least edit distance from the word to any of the names, which stand between spaces or are
// NULL. Case, and '_' for '-', do not count. A word that only holds a name, or is part of one, is
// further than any typo; any other is CB_UNRELATED.
int cb_edit_distance(cb_text word, const char *names);

// The candidate closest to a mistyped word, or NULL if none is close. `candidates` ends with NULL.
const char *cb_nearest(const char *word, const char *const *candidates);

#endif
