// A SentencePiece model as a tokenizer. Its ids are the model's own, and the special tokens that
// it lacks come after them.
#ifndef CB_TOKENIZER_SPM_SENTENCEPIECE_H
#define CB_TOKENIZER_SPM_SENTENCEPIECE_H

#include "tokenizer/files/files.h"

// Transformers' class for such a tokenizer, and the file that it reads.
#define CB_SENTENCEPIECE_CLASS "SentencePieceBackend"
#define CB_SENTENCEPIECE_FILE "tokenizer.model"
extern const char *const CB_SENTENCEPIECE_FILES[]; // that are saved; ends with NULL

cb_status cb_sentencepiece_load(const char *path, cb_tokenizer **tokenizer, cb_error *err);
// From a folder of that class. Destroy a tokenizer that it has returned, whatever the result.
cb_status cb_sentencepiece_load_folder(const cb_tokenizer_files *files, cb_tokenizer **tokenizer,
                                       cb_error *err);

typedef enum { CB_UNIGRAM, CB_BPE } cb_spm_method;
extern const char *const CB_SPM_METHODS[]; // by that; ends with NULL

typedef struct {
    int64_t size;
    cb_spm_method method;
    double coverage; // the share of the characters that get a piece
    bool lowercase, byte_fallback;
} cb_spm_settings;

enum { CB_LONGEST_TRAINING_LINE = 4096 }; // in bytes

// Each of the lines ends with a newline.
cb_status cb_sentencepiece_train(const cb_spm_settings *settings, cb_text lines,
                                 cb_tokenizer **tokenizer, cb_error *err);

#endif
