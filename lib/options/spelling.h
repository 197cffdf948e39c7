// Which of several names a mistyped word was meant to be.
#ifndef CB_LIB_OPTIONS_SPELLING_H
#define CB_LIB_OPTIONS_SPELLING_H

#include <limits.h>

#include "core/base/text.h"

enum { CB_UNLIKE = INT_MAX };

// 0 if the two differ only in case or in '_' for '-', more the less alike they are, and CB_UNLIKE
// if the word is neither a slip of the name nor a part of it.
int cb_unlikeness(cb_text word, cb_text name);

#endif
