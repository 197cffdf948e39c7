"""The experiments of docs/pretraining.md, on UER-py's Chinese sample.

python -m bench.pretraining EXPERIMENT UER_FOLDER WORK_FOLDER. Run `corebert` before `gain`.
"""

import argparse
import json
import random
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from bench.peers.fine_tuning import train
from bench.shards import Row, masked, read_side, write_hdf5

STEPS, BATCH, RATE = 5000, 32, 1e-3
FAULT_STEPS, FAULT_SHARDS, FAULT_COPIES = 1500, 64, 5


@dataclass(frozen=True)
class Bench:
    program: Path
    uer: Path
    work: Path

    def run(self, command: str, *words: object, check: bool = True) -> Any:
        line = [str(word) for word in (self.program, command, "--json", *words)]
        return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=check).stdout)

    def shards(self) -> Path:
        corpus = self.uer / "corpora/CLUECorpusSmall_sampled.txt"
        vocabulary = self.uer / "models/google_zh_vocab.txt"
        output = self.work / "shards"
        flags = ["--tokenizer", vocabulary, "--held-out", 0.05, "--output", output]
        self.run("prepare", "--corpus", corpus, *flags)
        return output

    def pretrain(self, name: str, data: Path, steps: int, *flags: object) -> Any:
        model = ["--model", "scratch:tiny", "--tokenizer", self.shards()]
        recipe = ["--max-steps", steps, "--batch-size", BATCH, "--lr", RATE]
        return self.run(
            "pretrain", "--data", data, *model, *recipe, "--output", self.work / name, *flags
        )


def masked_loss(model: Any, rows: list[Row]) -> torch.Tensor:
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(r.ids) for r in rows], batch_first=True)
    hidden = model.bert(input_ids=ids, attention_mask=ids != 0).last_hidden_state
    picked = torch.cat([states[list(r.answers)] for states, r in zip(hidden, rows, strict=True)])
    answers = torch.tensor([answer for row in rows for answer in row.answers.values()])
    return torch.nn.functional.cross_entropy(model.cls(picked), answers)


def in_corebert(bench: Bench) -> Any:
    return bench.pretrain("corebert", bench.shards(), STEPS, "--eval-interval", STEPS)["dev"]


def in_torch(bench: Bench) -> Any:
    """With its own first weights, order, masks and dropout; scored on corebert's held-out masks."""
    shards, output = bench.shards(), bench.work / "torch"
    bench.pretrain("untrained", shards, 0)
    shutil.copytree(bench.work / "untrained", output, dirs_exist_ok=True)
    torch.manual_seed(42)
    torch.set_flush_denormal(True)
    model = transformers.BertForMaskedLM(transformers.BertConfig.from_pretrained(output))
    rows, dice = read_side(shards, "train"), random.Random(42)

    def losses() -> Iterator[torch.Tensor]:
        left: list[Row] = []
        for _ in range(STEPS):
            left = left or dice.sample(rows, len(rows))
            batch, left = left[:BATCH], left[BATCH:]
            yield masked_loss(model, [masked(r, model.config.vocab_size, dice) for r in batch])

    train(model, losses(), RATE, STEPS)
    model.save_pretrained(output)
    return bench.run("eval", "--model", output, "--data", shards)


def gain(bench: Bench) -> Any:
    """Test accuracy on book_review for three seeds, from the pre-trained model and from scratch."""
    folder, few = bench.uer / "datasets/book_review", bench.work / "few.tsv"
    header, *rows = (folder / "train.tsv").read_bytes().splitlines(keepends=True)
    few.write_bytes(header + b"".join(random.Random(0).sample(rows, 1000)))
    sizes = {"all": folder / "train.tsv", "few": few}
    models = {"pretrained": bench.work / "corebert", "scratch": "scratch:tiny"}

    def accuracy(size: str, model: str, seed: int) -> Any:
        files = ["--train", sizes[size], "--dev", folder / "dev.tsv", "--test", folder / "test.tsv"]
        flags = ["--model", models[model], "--tokenizer", bench.shards(), "--lr", 5e-4]
        output = bench.work / f"reviews-{size}-{model}-{seed}"
        summary = bench.run("train", *files, *flags, "--seed", seed, "--output", output)
        return summary["test"]["accuracy"]

    return {f"{s} {m}": [accuracy(s, m, seed) for seed in (1, 2, 3)] for s in sizes for m in models}


def fault(bench: Bench) -> Any:
    """MLPerf's shuffle, with and without its fault: every shard gets the first shard's rows."""
    dice, shards = random.Random(0), bench.shards()
    vocabulary = len((shards / "vocab.txt").read_bytes().splitlines())
    rows = [masked(row, vocabulary, dice) for row in read_side(shards, "train") * FAULT_COPIES]
    dev = [masked(row, vocabulary, dice) for row in read_side(shards, "dev")]
    dice.shuffle(rows)
    size, results = len(rows) // FAULT_SHARDS, {}
    for name, stride in ("sound", size), ("faulty", 0):
        folder = bench.work / f"hdf5-{name}"
        folder.mkdir(exist_ok=True)
        write_hdf5(folder / "part_eval.hdf5", dev)
        for i in range(FAULT_SHARDS):
            write_hdf5(folder / f"part_{i:05}.hdf5", rows[i * stride :][:size], False, True)
        audit = bench.run("audit", folder, check=False)
        bench.pretrain(name, folder, FAULT_STEPS, "--allow-duplicates")
        last = json.loads((bench.work / name / "metrics.jsonl").read_text().splitlines()[-1])
        results[name] = {key: audit[key] for key in ("rows", "distinct_rows")} | last
    return results


def main() -> None:
    experiments = {"corebert": in_corebert, "torch": in_torch, "gain": gain, "fault": fault}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("uer", type=Path, help="holds corpora/, models/ and datasets/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--program", type=Path, default=Path("./corebert").absolute())
    given = parser.parse_args()
    print(json.dumps(experiments[given.experiment](Bench(given.program, given.uer, given.work))))


if __name__ == "__main__":
    main()
