"""WNUT-17's entities, by corebert or by PyTorch under the same recipe.

python -m bench.entities corebert|torch DATA_FOLDER prints the entity F1 on the dev and test sets.
"""

import argparse
import math
import tempfile
from pathlib import Path

import torch
import transformers
from seqeval.metrics import f1_score

from bench.conll import Sentence, read_sentences
from bench.corebert import Corebert, Flags
from bench.peers.fine_tuning import fine_tune

MODEL = "google-bert/bert-base-cased"
TRAIN, HELD_OUT = "wnut17train.conll", ["emerging.dev.conll", "emerging.test.annotated"]
RATE, BATCH, EPOCHS, LENGTH = 5e-5, 16, 2, 256
IGNORED = -100

Row = tuple[list[int], list[int]]  # token ids, and the tags' ids on each word's first subword


def score_corebert(program: Path, data: Path, seed: int) -> list[float]:
    ours = Corebert(program, "auto")
    with tempfile.TemporaryDirectory() as run:
        flags: Flags = {"train": data / TRAIN, "model": MODEL, "max-length": LENGTH, "output": run}
        ours.run("train", flags | {"lr": RATE, "batch-size": BATCH, "epochs": EPOCHS, "seed": seed})
        return [ours.run("eval", {"model": run, "data": data / name})["f1"] for name in HELD_OUT]


def encode(sentences: list[Sentence], tags: list[str]) -> list[Row]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    rows = []
    for sentence in sentences:
        ids, targets = [tokenizer.cls_token_id], [IGNORED]
        for word, tag in sentence:
            subwords = tokenizer.encode(word, add_special_tokens=False) or [tokenizer.unk_token_id]
            ids += subwords
            targets += [tags.index(tag)] + [IGNORED] * (len(subwords) - 1)
        rows.append(([*ids, tokenizer.sep_token_id], [*targets, IGNORED]))
    return rows


def word_logits(model: torch.nn.Module, rows: list[Row]) -> torch.Tensor:
    ids, targets = (
        torch.nn.utils.rnn.pad_sequence([torch.tensor(row[side]) for row in rows], True, padding)
        for side, padding in enumerate([0, IGNORED])
    )
    logits: torch.Tensor = model(input_ids=ids, attention_mask=ids != 0).logits
    return logits[targets != IGNORED]


def loss_of(model: torch.nn.Module, rows: list[Row]) -> torch.Tensor:
    """The batch goes through in parts of similar length, which saves padding and nothing else."""
    rows = sorted(rows, key=lambda row: len(row[0]))
    half = math.ceil(len(rows) / 2)
    logits = torch.cat([word_logits(model, part) for part in (rows[:half], rows[half:]) if part])
    targets = [target for _, targets in rows for target in targets if target != IGNORED]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(targets))


def entity_f1(model: torch.nn.Module, sentences: list[Sentence], tags: list[str]) -> float:
    sentences = sorted(sentences, key=len)
    rows, guesses = encode(sentences, tags), []
    for first in range(0, len(rows), BATCH):
        with torch.no_grad():
            guesses += word_logits(model, rows[first : first + BATCH]).argmax(1).tolist()
    stream = iter(guesses)
    predicted = [[tags[next(stream)] for _ in sentence] for sentence in sentences]
    return float(f1_score([[tag for _, tag in sentence] for sentence in sentences], predicted))


def score_torch(data: Path, seed: int) -> list[float]:
    sentences = read_sentences(data / TRAIN)
    tags = sorted({tag for sentence in sentences for _, tag in sentence})
    torch.manual_seed(seed)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        MODEL, num_labels=len(tags)
    )
    fine_tune(model, encode(sentences, tags), loss_of, RATE, BATCH, EPOCHS)
    return [entity_f1(model, read_sentences(data / name), tags) for name in HELD_OUT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", choices=["corebert", "torch"])
    parser.add_argument("data", type=Path, help=f"holds {TRAIN} and the two held-out files")
    parser.add_argument("--program", type=Path, default=Path("./corebert").absolute())
    parser.add_argument("--seed", type=int, default=42)
    given = parser.parse_args()
    if given.trainer == "corebert":
        dev, test = score_corebert(given.program, given.data, given.seed)
    else:
        dev, test = score_torch(given.data, given.seed)
    print(f"{given.trainer}: entity F1 {dev:.4f} on dev, {test:.4f} on test")


if __name__ == "__main__":
    main()
