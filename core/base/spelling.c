#include "core/base/spelling.h"

#include <string.h>

#include "core/base/arithmetic.h"

enum { LONGEST = 63 };

static void fold(char *folded, cb_text text) {
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.bytes[i];
        folded[i] = (char)(c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    }
    folded[text.size] = '\0';
}

// How many insertions, deletions, replacements and swaps of neighbours turn a into b.
static int count_edits(const char *a, int a_size, const char *b, int b_size) {
    int edits[LONGEST + 1][LONGEST + 1] = {0}; // [i][j]: for a's first i and b's first j
    for (int i = 0; i <= a_size; i++) {
        for (int j = 0; j <= b_size; j++) {
            int best = i + j;
            if (i > 0 && j > 0) {
                best = 1 + CB_MIN(edits[i - 1][j], edits[i][j - 1]);
                best = CB_MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = CB_MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_size][b_size];
}

static int distance_between(cb_text word, cb_text name) {
    if (word.size > LONGEST || name.size > LONGEST)
        return CB_UNRELATED;
    char typed[LONGEST + 1], right[LONGEST + 1];
    fold(typed, word);
    fold(right, name);
    const int edits = count_edits(typed, (int)word.size, right, (int)name.size);
    const size_t shorter = CB_MIN(word.size, name.size);
    if (edits <= (int)(shorter + 1) / 3)
        return edits;
    const bool is_part = shorter >= 3 && (strstr(right, typed) || strstr(typed, right));
    return is_part ? LONGEST + edits : CB_UNRELATED;
}

int cb_edit_distance(cb_text word, const char *names) {
    int least = CB_UNRELATED;
    for (; names && *names; names += strspn(names, " ")) {
        const cb_text name = {names, strcspn(names, " ")};
        const int distance = distance_between(word, name);
        least = CB_MIN(least, distance);
        names += name.size;
    }
    return least;
}

const char *cb_nearest(const char *word, const char *const *candidates) {
    const char *nearest = NULL;
    for (int least = CB_UNRELATED; *candidates; candidates++) {
        const int distance = cb_edit_distance(cb_text_of(word), *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}
