// Cuts documents into rows for pre-training. No token is left out to make a row fit.
#ifndef CB_DATA_PRETRAIN_SHARDS_CUTTING_H
#define CB_DATA_PRETRAIN_SHARDS_CUTTING_H

#include "core/data/pretrain/shards/native.h"
#include "core/tokenizer.h"

// Masked language modelling: alone, with next sentence prediction, or with sentence order
// prediction.
typedef enum { CB_MLM, CB_NSP, CB_SOP } cb_pretraining_objective;

typedef struct {
    cb_pretraining_objective objective;
    int64_t max_length;
    bool fills_rows;    // of single texts: with the next documents
    double short_share; // of pairs: those that aim at a random shorter length
} cb_cutting;

// Start from {0}.
typedef struct {
    int32_t *ids;
    cb_row_end *ends;
    size_t count, ids_capacity, ends_capacity;
    // Of the documents.
    size_t documents, tokens, unknown_tokens;
    size_t unpaired;            // those of one token, which has no order
    size_t same_document_pairs; // second texts that had to come from the first one's document
} cb_cut_rows;

// In `text` each line ends with a newline, and each document with an empty line. Replaces the rows.
cb_status cb_cut(const cb_cutting *cutting, const cb_tokenizer *tokenizer, cb_text text,
                 uint64_t key, cb_cut_rows *rows, cb_error *err);
cb_example cb_cut_row(const cb_cut_rows *rows, size_t index);
void cb_cut_rows_free(cb_cut_rows *rows);

#endif
