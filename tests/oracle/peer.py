"""What PyTorch and Transformers compute, for corebert to be compared with."""

import math

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BertConfig,
    get_scheduler,
)

BASE = "google-bert/bert-base-uncased"
SMALL = "sentence-transformers/all-MiniLM-L6-v2"


def label_maps(labels):
    id2label = dict(enumerate(labels or ["LABEL_0"]))
    return {"id2label": id2label, "label2id": {label: i for i, label in id2label.items()}}


def save_classifier(name, labels, folder):
    """Adds a new head to a hub model. `train` keeps a head whose labels are the data's."""
    torch.manual_seed(1)
    model = AutoModelForSequenceClassification.from_pretrained(name, **label_maps(labels))
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


def save_random_classifier(labels, folder):
    """One narrow layer on BERT's vocabulary, with weights large enough for every token to count."""
    torch.manual_seed(1)
    config = BertConfig(
        hidden_size=32,
        intermediate_size=32,
        num_attention_heads=1,
        num_hidden_layers=1,
        initializer_range=0.2,
        **label_maps(labels),
    )
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(BASE).save_pretrained(folder)


class Classifier:
    """A model folder, loaded whole. Dropout is off."""

    def __init__(self, folder, max_length=128):
        self.model, loading = AutoModelForSequenceClassification.from_pretrained(
            folder, output_loading_info=True
        )
        assert not any(loading.values()), loading
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.max_length = max_length
        self.weights = dict(self.model.named_parameters())

    def encode(self, rows):
        columns = [list(column) for column in zip(*(row.texts for row in rows), strict=True)]
        return self.tokenizer(
            *columns, truncation=True, max_length=self.max_length, padding=True, return_tensors="pt"
        )

    def targets(self, rows):
        config = self.model.config
        target = float if config.num_labels == 1 else config.label2id.__getitem__
        return torch.tensor([target(row.label) for row in rows])

    def loss(self, rows):
        return self.model(**self.encode(rows), labels=self.targets(rows)).loss

    @torch.no_grad()
    def logits(self, rows):
        return torch.cat([self.model(**self.encode(part)).logits for part in batches(rows, 32)])

    def check_logits(self, ours, rows):
        """Holds corebert's logits for the rows to this model's. Returns the error, in words."""
        theirs = self.logits(rows)
        assert ours.shape == theirs.shape
        assert theirs.std(dim=0).min() > 1e-2, "the logits hardly depend on the text"
        error = (ours - theirs).abs().max()
        outcome = f"logits of {len(rows):,} rows differ by at most {error:.1e}"
        assert error <= 1e-3, outcome
        return outcome


class BertAdam(torch.optim.Optimizer):
    """GluonNLP's rule, which corrects no bias: w -= lr * (m / (sqrt(v) + eps) + wd * w)."""

    def __init__(self, groups, lr, betas, weight_decay, eps=1e-6):
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "eps": eps}
        super().__init__(groups, defaults)

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            decay = group["weight_decay"]
            for weight in group["params"]:
                state = self.state[weight]
                m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * weight.grad
                v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * weight.grad**2
                weight -= group["lr"] * (m / (v.sqrt() + group["eps"]) + decay * weight)


def batches(rows, size):
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def make_optimizer(weights, flags):
    exempt = [name for name in weights if name.endswith("bias") or "LayerNorm" in name]
    groups = [
        {"params": [weights[name] for name in weights if name not in exempt]},
        {"params": [weights[name] for name in exempt], "weight_decay": 0},
    ]
    return {"adamw": torch.optim.AdamW, "bertadam": BertAdam}[flags.get("optimizer", "adamw")](
        groups,
        lr=flags["lr"],
        betas=(flags.get("beta1", 0.9), flags.get("beta2", 0.999)),
        weight_decay=flags.get("weight_decay", 0.01),
        **({"eps": flags["epsilon"]} if "epsilon" in flags else {}),
    )


def make_schedule(optimizer, steps, flags):
    name = flags.get("lr_schedule", "linear").replace("constant", "constant_with_warmup")
    warmup = flags.get("warmup_steps", math.ceil(flags.get("warmup_ratio", 0.1) * steps))
    return get_scheduler(name, optimizer, warmup, steps)


def train(classifier, rows, flags):
    """Trains on the rows in order, as `corebert train` should with these flags and its defaults."""
    updates = batches(rows, flags["batch_size"] * flags.get("accumulate", 1)) * flags["epochs"]
    optimizer = make_optimizer(classifier.weights, flags)
    schedule = make_schedule(optimizer, len(updates), flags)
    log = []
    for update in updates:
        optimizer.zero_grad()
        loss = classifier.loss(update)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(classifier.weights.values(), flags.get("clip", 1))
        log.append({"loss": loss.item(), "grad_norm": norm.item(), "lr": schedule.get_last_lr()[0]})
        optimizer.step()
        schedule.step()
    return log
