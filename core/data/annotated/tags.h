// Tags such as B-PER, and the entities that they form, as seqeval reads them by default.
#ifndef CB_DATA_ANNOTATED_TAGS_H
#define CB_DATA_ANNOTATED_TAGS_H

#include "core/base/text.h"

typedef struct {
    char prefix; // B, I, E, S or O
    cb_text type;
    bool has_scheme; // without one, as in NOUN, each word is an entity
} cb_tag;

#define CB_OUTSIDE ((cb_tag){'O', {"", 0}, true})

// BILOU's L and U are E and S, and BMES's M is I. The letter may also stand last, as in PER-B.
cb_tag cb_tag_of(cb_text name);
// Whether a word belongs to the entity of the word before it.
bool cb_tag_continues(cb_tag before, cb_tag tag);

#endif
