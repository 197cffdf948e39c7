// What the tokenizer's tests share: folders of files, and checks of tokens.
#ifndef CB_TESTS_TOKENS_H
#define CB_TESTS_TOKENS_H

#include <stdio.h>
#include <stdlib.h>

#include "core/io/file.h"
#include "tests/support/unit.h"
#include "tokenizer/open.h"

// The first five lines of a vocab.txt.
#define SPECIALS "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"

// A new folder with the files given as name, content, name, content, ...
#define folder_with(...) new_folder((const char *[]){__VA_ARGS__, NULL})

static inline const char *new_folder(const char *const *files) {
    static int folders;
    char folder[32], path[CB_PATH_SIZE];
    snprintf(folder, sizeof folder, "folder%d", folders++);
    for (; *files; files += 2) {
        assert_ok(cb_path_join(path, folder, files[0], &err));
        scratch_file(path, files[1]);
    }
    return scratch_path(folder);
}

static inline cb_tokenizer *opened(const char *path) {
    cb_tokenizer *tokenizer;
    assert_ok(cb_tokenizer_open(path, &tokenizer, &err));
    return tokenizer;
}

typedef enum { SPELLINGS, IDS, PLACES } token_view;

// The tokens with spaces between them; a place is word:begin-end. Valid until the next call.
static inline const char *shown(const cb_tokenizer *tokenizer, cb_text text, token_view view) {
    static char line[4096];
    cb_tokens tokens = {0};
    assert_ok(tokenizer->encode(tokenizer, text, &tokens, &err));
    line[0] = line[1] = '\0';
    for (size_t i = 0; i < tokens.count; i++) {
        const cb_token token = tokens.items[i];
        if (view == SPELLINGS)
            cb_string_append(line, sizeof line, " %s", tokenizer->id_to_token(tokenizer, token.id));
        else if (view == IDS)
            cb_string_append(line, sizeof line, " %d", token.id);
        else
            cb_string_append(line, sizeof line, " %d:%u-%u", token.word, token.begin, token.end);
    }
    free(tokens.items);
    return line + 1;
}

// `text` is a string literal, which may hold NUL.
#define assert_shown(tokenizer, text, view, want)                                                  \
    assert_string_equal(shown((tokenizer), (cb_text){"" text, sizeof(text) - 1}, (view)), (want))
#define assert_tokens(tokenizer, text, want) assert_shown(tokenizer, text, SPELLINGS, want)
#define assert_ids(tokenizer, text, want) assert_shown(tokenizer, text, IDS, want)
#define assert_places(tokenizer, text, want) assert_shown(tokenizer, text, PLACES, want)

// Destroys the tokenizer, and returns what it loads as from the folder after being saved there.
static inline cb_tokenizer *reloaded(cb_tokenizer *tokenizer, const char *folder) {
    assert_ok(tokenizer->save(tokenizer, folder, &err));
    cb_tokenizer *copy = opened(folder);
    assert_int_equal(copy->size, tokenizer->size);
    assert_int_equal(copy->fingerprint, tokenizer->fingerprint);
    tokenizer->destroy(tokenizer);
    return copy;
}

#endif
