"""Records what PyTorch computes for some tiny models, into a folder each, for replay.c.

Run it as `"$(autotools/python-env)" tests/golden/record.py`. A folder holds:

    config.json, model.safetensors  the model at the start
    record.json                     the batches, the first one's logits, and each step's results
    gradients.safetensors           of the first batch
    trained.safetensors             the weights after the last step

The weights start as fp32 numbers and the arithmetic is fp64, so a difference is the replay's own.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertForSequenceClassification

# A key's bias has a true gradient of zero, and a small epsilon would turn its rounding noise into
# whole steps. A large one also shows whether it is added in the right place.
ADAMW = {"rate": 0.01, "decay": 0.1, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-3}


@dataclass
class Case:
    name: str
    config: dict
    lengths: list  # of each batch's sequences
    clip: float  # above some steps' gradient norms and below others'
    pairs: bool = False


# No size is a multiple of a vector's or a tile's, and the longest sequence takes every position.
CASES = [
    Case(
        "pairs",
        {
            "num_labels": 3,
            "num_hidden_layers": 2,
            "hidden_size": 18,
            "num_attention_heads": 2,
            "intermediate_size": 23,
            "vocab_size": 29,
            "max_position_embeddings": 37,
        },
        lengths=[[9, 37, 3, 17, 22], [5, 33, 16], [12], [7, 7, 30, 4]],
        clip=2.0,
        pairs=True,
    ),
    Case(
        "regression",
        {
            "num_labels": 1,
            "num_hidden_layers": 3,
            "hidden_size": 15,
            "num_attention_heads": 3,
            "intermediate_size": 17,
            "vocab_size": 23,
            "max_position_embeddings": 71,
            "hidden_act": "gelu_new",
            "layer_norm_eps": 1e-2,
            "pad_token_id": 4,
        },
        lengths=[[71, 1, 13, 2, 65, 34], [8, 19], [3, 40, 11], [25, 6]],
        clip=12.0,
    ),
    Case(
        "one-layer",
        {
            "num_labels": 2,
            "num_hidden_layers": 1,
            "hidden_size": 33,
            "num_attention_heads": 1,
            "intermediate_size": 7,
            "vocab_size": 11,
            "max_position_embeddings": 9,
            "type_vocab_size": 1,
            "hidden_act": "relu",
        },
        lengths=[[2, 9, 5, 3, 8, 4, 7] * 3, [6, 9], [4, 3, 5], [9]],
        clip=4.0,
    ),
]


def make_model(case):
    """Weights large enough that attention is uneven and every bias and norm matters."""
    config = BertConfig(**case.config, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    model = BertForSequenceClassification(config)
    for name, weight in model.named_parameters():
        mean = 1.0 if name.endswith("LayerNorm.weight") else 0.0
        deviation = 0.2 if weight.ndim == 1 else weight.shape[1] ** -0.5
        torch.nn.init.normal_(weight, mean, deviation)
    return model.double()


def make_example(case, config, length):
    ids = torch.randint(config.vocab_size, (length,)).tolist()
    if length > 4:
        ids[2] = config.pad_token_id  # attended to like any word, but its row gets no gradient
    first_length = torch.randint(2, length, ()).item() if case.pairs else length
    if config.num_labels == 1:
        target = torch.randint(-8, 16, ()).item() / 8
    else:
        target = torch.randint(config.num_labels, ()).item()
    return {"ids": ids, "first_length": first_length, "target": target}


def forward(model, batch):
    ids = [torch.tensor(example["ids"]) for example in batch]
    padded = torch.nn.utils.rnn.pad_sequence(ids, batch_first=True)
    position = torch.arange(padded.shape[1])
    is_token = position < torch.tensor([[len(row)] for row in ids])
    is_second = position >= torch.tensor([[example["first_length"]] for example in batch])
    targets = torch.tensor([example["target"] for example in batch])
    return model(
        input_ids=padded,
        attention_mask=is_token.long(),
        token_type_ids=(is_token & is_second).long(),
        labels=targets.double() if targets.is_floating_point() else targets,
    )


def make_optimizer(model):
    matrices = [weight for weight in model.parameters() if weight.ndim == 2]
    vectors = [weight for weight in model.parameters() if weight.ndim == 1]
    return torch.optim.AdamW(
        [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
        lr=ADAMW["rate"],
        weight_decay=ADAMW["decay"],
        betas=(ADAMW["beta1"], ADAMW["beta2"]),
        eps=ADAMW["epsilon"],
    )


def save(model, path, part=torch.Tensor.detach):
    save_file({name: part(weight).float() for name, weight in model.named_parameters()}, path)


def record(case, folder):
    torch.manual_seed(1)
    model = make_model(case)
    folder.mkdir(exist_ok=True)
    model.config.to_json_file(folder / "config.json")
    save(model, folder / "model.safetensors")

    optimizer = make_optimizer(model)
    steps = []
    for lengths in case.lengths:
        batch = [make_example(case, model.config, length) for length in lengths]
        optimizer.zero_grad()
        output = forward(model, batch)
        output.loss.backward()
        if not steps:
            logits = output.logits.flatten().tolist()
            save(model, folder / "gradients.safetensors", lambda weight: weight.grad)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), case.clip).item()
        optimizer.step()
        steps.append({"loss": output.loss.item(), "gradient_norm": norm, "batch": batch})
    save(model, folder / "trained.safetensors")

    norms = [step["gradient_norm"] for step in steps]
    assert min(norms) < case.clip < max(norms), f"{case.name}: choose a clip among {norms}"
    results = {"rule": ADAMW | {"clip": case.clip}, "logits": logits, "steps": steps}
    (folder / "record.json").write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    for case in CASES:
        record(case, Path(__file__).parent / case.name)
