// Which spellings of a label name one class.
#ifndef CB_DATA_SCHEMA_LABELS_SPELLINGS_H
#define CB_DATA_SCHEMA_LABELS_SPELLINGS_H

#include "core/base/text.h"

// Equal for spellings that are surely one label: "Good" and "good", "1" and "1.0".
uint64_t cb_spelling_alike_key(cb_text name);
// Also equal for those that may be two: "mW" and "MW", "010" and "10", "1.1" and "1.10".
uint64_t cb_spelling_similar_key(cb_text name);

// "1.0" as "1"; any other name as it is.
cb_text cb_spelling_without_zero_fraction(cb_text name);
// 1 for 1, true and yes; 0 for 0, false and no; else -1.
int cb_spelling_truth(cb_text name);

#endif
