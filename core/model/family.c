#include "core/model/family.h"

const cb_family CB_FAMILIES[] = {
    {
        .model_type = "bert",
        .classifier_class = "BertForSequenceClassification",
        .first_position = 0,
        .prefix = "bert.",
        .words = "embeddings.word_embeddings",
        .positions = "embeddings.position_embeddings",
        .types = "embeddings.token_type_embeddings",
        .embedding_norm = "embeddings.LayerNorm",
        .layer = "encoder.layer.",
        .query = "attention.self.query",
        .key = "attention.self.key",
        .value = "attention.self.value",
        .projection = "attention.output.dense",
        .attention_norm = "attention.output.LayerNorm",
        .expansion = "intermediate.dense",
        .contraction = "output.dense",
        .output_norm = "output.LayerNorm",
        .pooler = "pooler.dense",
        .classifier = "classifier",
    },
    {0},
};
