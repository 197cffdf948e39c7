#include "core/data/annotated/tags.h"

#include <ctype.h>
#include <string.h>

static char prefix_of(char letter) {
    static const char letters[] = "BIESLUM", meant[] = "BIESESI";
    const char *found = memchr(letters, toupper((unsigned char)letter), sizeof letters - 1);
    return found ? meant[found - letters] : '\0';
}

cb_tag cb_tag_of(cb_text name) {
    const char *n = name.bytes;
    const size_t size = name.size;
    if (size == 1 && (*n == 'O' || *n == 'o'))
        return CB_OUTSIDE;
    if (size == 1 && (*n == 'B' || *n == 'I'))
        return (cb_tag){*n, cb_text_of("_"), true};
    if (size > 2 && (n[1] == '-' || n[1] == '_') && prefix_of(*n))
        return (cb_tag){prefix_of(*n), {n + 2, size - 2}, true};
    if (size > 2 && n[size - 2] == '-' && prefix_of(n[size - 1]))
        return (cb_tag){prefix_of(n[size - 1]), {n, size - 2}, true};
    return (cb_tag){'S', name, false};
}

bool cb_tag_continues(cb_tag before, cb_tag tag) {
    return (before.prefix == 'B' || before.prefix == 'I') &&
           (tag.prefix == 'I' || tag.prefix == 'E') && cb_text_equal(before.type, tag.type);
}
