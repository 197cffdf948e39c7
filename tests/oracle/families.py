"""Small random models of each family."""

import torch
import transformers

import peer

SHAPE = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
WIDE = SHAPE | {"intermediate_size": 80, "initializer_range": 0.1}
LIKE_ROBERTA = WIDE | {"type_vocab_size": 1, "max_position_embeddings": 514, "layer_norm_eps": 1e-5}
FAMILIES = {
    "bert": (peer.BASE, WIDE),
    "distilbert": (
        "distilbert/distilbert-base-uncased",
        SHAPE | {"hidden_dim": 80, "initializer_range": 0.1},
    ),
    "roberta": ("FacebookAI/roberta-base", LIKE_ROBERTA),
    "xlm-roberta": ("FacebookAI/xlm-roberta-base", LIKE_ROBERTA),
    "electra": (peer.BASE, WIDE | {"embedding_size": 32}),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", WIDE | {"max_position_embeddings": 514}),
    # Most of the tests' texts are several windows long.
    "modernbert": (
        "answerdotai/ModernBERT-base",
        WIDE | {"num_hidden_layers": 4, "local_attention": 8, "classifier_pooling": "mean"},
    ),
}


def save_random(family, head, folder, labels=None, **changes):
    """Biases and norms are random too, so that none can be left out unnoticed."""
    name, settings = FAMILIES[family]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    settings = settings | changes | (peer.label_maps(labels) if labels else {})
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(1)
    model = getattr(transformers, f"AutoModelFor{head}").from_config(config)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight) * (weight.dim() == 1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.double().eval(), tokenizer
