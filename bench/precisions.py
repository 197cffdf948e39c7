"""Whether training in int8 gives as good a model: the same seeds in both precisions.

python -m bench.precisions DATA_FOLDER RUNS_FOLDER prints every score, and resumes if it is run
again. Each saved model is scored in bf16 or fp32, as `eval` chooses.
"""

import argparse
import csv
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from bench import report
from bench.corebert import Corebert, Flags, float_precision
from bench.workloads import BERT_BASE, MINILM

ROBERTA_BASE = "FacebookAI/roberta-base"
SST_ROWS = 5000


@dataclass(frozen=True)
class Trial:
    model: str
    train: str  # under the data folder
    scored: str
    metric: str
    seeds: int
    flags: Flags


def glue(model: str, task: str, metric: str, seeds: int, flags: Flags) -> Trial:
    return Trial(model, f"glue/{task}/train.tsv", f"glue/{task}/dev.tsv", metric, seeds, flags)


ONCE: Flags = {"epochs": 1}
ONCE_FASTER: Flags = ONCE | {"lr": 5e-5}
TRIALS = {
    "banking77": Trial(MINILM, "banking77/train.csv", "banking77/test.csv", "accuracy", 5, ONCE),
    "sst2-subset": glue(MINILM, "SST-2", "accuracy", 5, ONCE),
    "stsb": glue(MINILM, "STS-B", "pearson", 5, ONCE),
    "wnut17": Trial(
        MINILM,
        "wnut17/wnut17train.conll",
        "wnut17/emerging.dev.conll",
        "f1",
        5,
        {"epochs": 2, "batch-size": 16},
    ),
    "mrpc-bert": glue(BERT_BASE, "MRPC", "accuracy", 3, ONCE_FASTER),
    "stsb-roberta": glue(ROBERTA_BASE, "STS-B", "pearson", 1, ONCE_FASTER),
    "sst2-bert": glue(BERT_BASE, "SST-2", "accuracy", 1, ONCE | {"lr": 2e-5, "batch-size": 16}),
}


def write_subset(path: Path, to: Path) -> Path:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    with to.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *random.Random(0).sample(rows, SST_ROWS)])
    return to


def score(given: argparse.Namespace, name: str, seed: int, precision: str) -> float:
    trial, folder = TRIALS[name], given.runs / f"{name}-{seed}-{precision}"
    train = given.data / trial.train
    if name == "sst2-subset":
        train = write_subset(train, folder.with_suffix(".csv"))
    machine: Flags = {"threads": given.threads} if given.threads else {}
    flags: Flags = {"model": trial.model, "train": train, "seed": seed, "output": folder}
    Corebert(given.program, precision).run("train", flags | trial.flags | machine)
    flags = {"model": folder, "data": given.data / trial.scored}
    return 100 * float(Corebert(given.program, "auto").run("eval", flags | machine)[trial.metric])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as CONTRIBUTING.md describes $CB_DATA")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--program", type=Path, default=Path("./corebert").absolute())
    given = parser.parse_args()
    given.runs.mkdir(parents=True, exist_ok=True)
    precisions = float_precision(given.program), "int8"
    rows = [["Trial", *precisions, "Mean difference (standard error)"]]
    for name in given.trials:
        seeds = range(1, TRIALS[name].seeds + 1)
        both = [[score(given, name, seed, p) for seed in seeds] for p in precisions]
        gains = [int8 - exact for exact, int8 in zip(*both, strict=True)]
        error = f" ({stdev(gains) / len(gains) ** 0.5:.2f})" if len(gains) > 1 else ""
        scores = [", ".join(f"{value:.1f}" for value in values) for values in both]
        rows.append([name, *scores, f"{fmean(gains):+.2f}{error}"])
    print(report.table(rows))


if __name__ == "__main__":
    main()
