// A tokenizer's files as they came, kept so that a saved model behaves as its source did.
#ifndef CB_TOKENIZER_FILES_ORIGINALS_H
#define CB_TOKENIZER_FILES_ORIGINALS_H

#include "tokenizer/files/files.h"

// Start from {0}.
typedef struct {
    cb_buffer contents[CB_TOKENIZER_FILE_COUNT];    // without bytes for a file that is not kept
    const char *names[CB_TOKENIZER_FILE_COUNT + 1]; // of all that is saved; ends with NULL
    json_t *settings;                               // tokenizer_config.json; or NULL
    json_t *implied; // the settings that it leaves to its surroundings, and a saved one must state
} cb_originals;

// Sets of files have a bit for each.
#define CB_FILE_BIT(file) (1U << (file))

// Keeps the settings, and those of the `wanted` files that the source has. The tokenizer writes the
// `made` ones where it has no original.
cb_status cb_originals_keep(cb_originals *originals, const cb_tokenizer_files *files,
                            unsigned wanted, unsigned made, cb_error *err);
// For a tokenizer without a source.
void cb_originals_list(cb_originals *originals, unsigned made);
void cb_originals_free(cb_originals *originals);

static inline bool cb_originals_have(const cb_originals *originals, cb_tokenizer_file file) {
    return originals->contents[file].bytes != NULL;
}

// Records a setting, which it takes over, unless the original states that key.
void cb_originals_imply(cb_originals *originals, const char *key, json_t *value);

// Creates the folder, and writes the kept files but for the `outdated`. The settings come first,
// since a vocabulary without them would load, but as uncased: `described` where none were kept, and
// with `changes`, which may be NULL. It releases those two.
cb_status cb_originals_save(const cb_originals *originals, const cb_tokenizer *tokenizer,
                            json_t *described, json_t *changes, unsigned outdated,
                            const char *folder, cb_error *err);

#endif
