// The tokenizers of RoBERTa and XLM-RoBERTa, as Transformers runs them. They share their special
// tokens, their framing and their files, and differ in the model that cuts a text into pieces.
#ifndef CB_TOKENIZER_ROBERTA_H
#define CB_TOKENIZER_ROBERTA_H

#include "core/tokenizer.h"
#include "tokenizer/lexicon.h"
#include "tokenizer/pipeline.h"

typedef struct cb_roberta cb_roberta;

// One call of encode().
typedef struct {
    const cb_roberta *self;
    cb_normal_text normal;  // of the stretch at hand, between two tokens found in the source
    cb_normal_text spelled; // for the model's own use, as is:
    void *scratch;
    size_t scratch_capacity; // in bytes
    cb_tokens *tokens;
    int32_t word;
    cb_error *err;
} cb_cutting_state;

typedef struct {
    const char *class;      // Transformers'
    const char *space;      // as pieces spell it
    unsigned older_files;   // the set of those that came before tokenizer.json
    bool adds_prefix_space; // in that class, unless the settings say otherwise
    // Reads the pieces and the rules from the pipeline.
    cb_status (*load)(cb_roberta *self, const cb_tokenizer_files *files, cb_error *err);
    // Makes the pipeline's pre-tokenizer add a prefix space, or not.
    void (*set_prefix_space)(json_t *pipeline, bool adds);
    // Appends the tokens of a part of state->normal.
    cb_status (*cut)(cb_cutting_state *state, cb_range part);
} cb_piece_model;

extern const cb_piece_model CB_BYTE_BPE, CB_UNIGRAM_MODEL;

struct cb_roberta {
    cb_tokenizer interface;
    const cb_piece_model *model;
    json_t *pipeline; // tokenizer.json, as it was read or would be written
    cb_lexicon lexicon;
    bool adds_prefix_space;
    bool pipeline_adds_prefix_space, settings_add_prefix_space; // as they came

    // bpe.c
    int32_t byte_ids[256];
    cb_vocabulary merges; // each is spelled as its pair of ids, and its own id is its rank
    int32_t *merged_ids;  // [merges]
    // unigram.c
    cb_buffer character_map;
    double *scores; // [piece_count]
    double unknown_score;
    int32_t unknown_piece;
};

// The files must have a pipeline.
cb_status cb_roberta_load(const cb_tokenizer_files *files, const cb_piece_model *model,
                          cb_tokenizer **tokenizer, cb_error *err);

// older_files.c: these give the files the pipeline that vocab.json and merges.txt stand for, or
// sentencepiece.bpe.model.
cb_status cb_pipeline_of_merges(cb_tokenizer_files *files, cb_error *err);
cb_status cb_pipeline_of_pieces(cb_tokenizer_files *files, cb_error *err);

// For the models.

// Makes state->spelled a part of state->normal, after a prefix that stands for nothing.
cb_status cb_spell_part(cb_cutting_state *state, const char *prefix, cb_range part);
// Appends a token for those bytes of state->spelled.
cb_status cb_emit_piece(cb_cutting_state *state, int32_t id, cb_range spelled);
// Makes state->scratch at least so large.
cb_status cb_make_scratch(cb_cutting_state *state, size_t bytes);

#endif
