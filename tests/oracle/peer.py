"""What PyTorch and Transformers compute, for corebert to be compared with."""

import math

import torch
from safetensors.torch import load_file
from sklearn.utils.class_weight import compute_class_weight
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


def save_classifier(name, labels, folder, **settings):
    """Adds a new head to a hub model. `train` keeps a head whose labels are the data's."""
    torch.manual_seed(1)
    model = AutoModelForSequenceClassification.from_pretrained(
        name, **label_maps(labels), **settings
    )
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
        self.weighted = None

    def encode(self, rows):
        columns = [list(column) for column in zip(*(row.texts for row in rows), strict=True)]
        return self.tokenizer(
            *columns, truncation=True, max_length=self.max_length, padding=True, return_tensors="pt"
        )

    def targets(self, rows):
        config = self.model.config
        if config.problem_type == "multi_label_classification":
            names = [config.id2label[i] for i in range(config.num_labels)]
            return torch.tensor([[float(n in row.label.split(",")) for n in names] for row in rows])
        target = float if config.num_labels == 1 else config.label2id.__getitem__
        return torch.tensor([target(row.label) for row in rows])

    def loss(self, rows):
        result = self.model(**self.encode(rows), labels=self.targets(rows))
        return self.weighted(result.logits, self.targets(rows)) if self.weighted else result.loss

    def balance(self, rows):
        targets = self.targets(rows)
        if targets.dim() == 2:
            positives = targets.sum(dim=0)
            self.weighted = torch.nn.BCEWithLogitsLoss(pos_weight=len(rows) / positives - 1)
        else:
            weights = compute_class_weight(
                "balanced", classes=targets.unique().numpy(), y=targets.numpy()
            )
            self.weighted = torch.nn.CrossEntropyLoss(torch.tensor(weights).float())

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


class UerAdam(BertAdam):
    """UER-py's rule, which decays the weights that the step has left."""

    @torch.no_grad()
    def step(self):
        decays = [group["weight_decay"] for group in self.param_groups]
        for group in self.param_groups:
            group["weight_decay"] = 0
        super().step()
        for group, decay in zip(self.param_groups, decays, strict=True):
            group["weight_decay"] = decay
            for weight in group["params"]:
                weight -= group["lr"] * decay * weight


class Lamb(BertAdam):
    """MLPerf's rule. Biases and LayerNorm, the vectors, take Adam's step as it is."""

    steps = 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for weight in group["params"]:
                state = self.state[weight]
                m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * weight.grad
                v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * weight.grad**2
                m, v = m / (1 - beta1**self.steps), v / (1 - beta2**self.steps)
                u = m / (v.sqrt() + group["eps"]) + group["weight_decay"] * weight
                trust = weight.double().norm() / u.double().norm() if weight.dim() > 1 else 1
                weight -= group["lr"] * trust * u


def tolerance_used(ours, theirs):
    """For each gradient tensor, its error as a share of what is allowed."""
    assert ours.keys() == theirs.keys()
    whole = math.hypot(*(gradient.norm() for gradient in theirs.values()))
    return {
        name: ((ours[name] - want).norm() / (1e-4 * want.norm() + 1e-6 * whole)).item()
        for name, want in theirs.items()
    }


def check_step(weights, run_folder, rate):
    """Holds a run's one step of SGD to the weights' gradients. Returns the error, in words."""
    moved = load_file(run_folder / "model.safetensors")
    assert moved.keys() == weights.keys()
    shares = tolerance_used(
        {name: (weight.detach() - moved[name]) / rate for name, weight in weights.items()},
        {name: weight.grad for name, weight in weights.items()},
    )
    assert [name for name in shares if not shares[name] <= 1] == []
    return f"the worst of {len(shares)} tensors uses {max(shares.values()):.1%} of its tolerance"


def padded(lists, filler=0):
    tensors = [torch.tensor(items) for items in lists]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler)


def batches(rows, size):
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def make_optimizer(weights, flags):
    exempt = [name for name in weights if name.endswith("bias") or "LayerNorm" in name]
    groups = [
        {"params": [weights[name] for name in weights if name not in exempt]},
        {"params": [weights[name] for name in exempt], "weight_decay": 0},
    ]
    if flags.get("optimizer") == "sgd":
        assert flags["weight_decay"] == 0, "PyTorch's is not decoupled"
        return torch.optim.SGD(groups, flags["lr"], flags["momentum"], nesterov="nesterov" in flags)
    return {"adamw": torch.optim.AdamW, "bertadam": BertAdam, "lamb": Lamb, "uer": UerAdam}[
        flags.get("optimizer", "adamw")
    ](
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
    if flags.get("class_weights") == "balanced":
        classifier.balance(rows)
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


def first_subwords(encoding):
    words = encoding.word_ids()
    return [i for i, word in enumerate(words) if word is not None and word != words[i - 1]]


def weight_errors(start, ours, theirs):
    """Each tensor's error over how far training moved it.

    A key's bias is left out: its true gradient is zero, so Adam moves it by rounding noise alone.
    """
    assert ours.keys() == theirs.keys()
    return torch.stack(
        [
            (ours[name] - want).norm() / (want - start[name]).norm()
            for name, want in theirs.items()
            if not name.endswith("key.bias")
        ]
    )
