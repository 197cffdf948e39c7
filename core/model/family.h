// A model family is a row of data over the one encoder: its names in Transformers' files, and the
// few ways in which it differs.
#ifndef CB_MODEL_FAMILY_H
#define CB_MODEL_FAMILY_H

#include "core/backend.h"

// In config.json. A dropout without a key is the hidden one, except for spans, which have none.
typedef struct {
    const char *layers, *hidden, *heads, *intermediate, *activation;
    const char *embedding; // NULL if it is as wide as the rest
    const char *epsilon;   // NULL if it is always BERT's
    const char *sinusoids; // or NULL
    const char *hidden_dropout, *attention_dropout, *head_dropout, *tag_dropout, *span_dropout;
} cb_config_keys;

// Modules, each with a .weight and a .bias.
typedef struct {
    const char *layer; // followed by its number, a dot and one of these:
    const char *query, *key, *value, *projection, *attention_norm;
    const char *expansion, *contraction, *output_norm;
} cb_layer_names;

typedef struct {
    const char *model_type; // in config.json
    const char *class;      // starts the names of Transformers' classes
    const char *prefix;     // of the encoder's modules, which a bare encoder's file leaves out
    const cb_config_keys *keys;
    const cb_layer_names *names;
    bool lacks_types, lacks_projection_dropout;
    bool transforms_with_gelu; // for masked words, whatever the layers' activation
    bool counts_from_padding;  // positions start after the padding token's id

    // The head for sequences.
    const char *pooler, *classifier;
    cb_activation pooling;
    bool drops_before_pooling;

    // Those for pre-training. The words' output has only a bias of its own.
    const char *word_transform, *word_norm, *word_output;

    const char *pair_classifier; // or NULL
} cb_family;

// Ends with a row whose model_type is NULL.
extern const cb_family CB_FAMILIES[];

#endif
