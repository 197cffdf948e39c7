"""A trained model means the same to Transformers, and its scores are scikit-learn's and SciPy's."""

import csv
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from glue import SST, STSB, Row
from peer import SMALL, Classifier
from program import corebert, predicted_logits, run
from scores import check_scores

MAX_LENGTH = 24  # some dev rows are longer, and `predict` must cut them unasked


@dataclass
class Trained:
    folder: Path
    summary: dict
    dev: Path
    rows: list  # of the dev file
    logits: torch.Tensor  # what `predict` gives for them


def glue_recipe(task, rate, data, folder):
    sample = task.sample(data, folder, train=400, dev=150)
    flags = {"model": SMALL, "task_name": task.name, "data_dir": sample, "batch_size": 16}
    return flags | {"epochs": 1, "lr": rate}, sample / "dev.tsv", task.rows(sample / "dev.tsv")


def scratch_recipe(data, folder):
    """77 classes, and a vocabulary that is learnt from the training file."""
    train, dev = data / "banking77/train.csv", data / "banking77/test.csv"
    with dev.open(encoding="utf-8", newline="") as file:
        rows = [Row((row["text"],), row["category"]) for row in csv.DictReader(file)]
    flags = {"model": "scratch:tiny", "train": train, "dev": dev, "max_steps": 120, "lr": 1e-3}
    return flags, dev, rows


RECIPES = {
    "two-classes": lambda data, folder: glue_recipe(SST, 2e-4, data, folder),
    # At the higher rate, so short a run learns the mean score and little else.
    "regression-on-pairs": lambda data, folder: glue_recipe(STSB, 2e-5, data, folder),
    "scratch": scratch_recipe,
}


@pytest.fixture(scope="module", params=RECIPES)
def trained(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    flags, dev, rows = RECIPES[request.param](data, folder)
    flags |= {"max_length": MAX_LENGTH, "precision": "fp32"}
    summary = corebert("train", output=folder / "run", **flags)
    return Trained(folder / "run", summary, dev, rows, predicted_logits(folder / "run", dev))


def test_run_loads(trained, report):
    report(Classifier(trained.folder, MAX_LENGTH).check_logits(trained.logits, trained.rows))


def test_export_loads(trained, tmp_path, report):
    run("corebert", "export", model=trained.folder, output=tmp_path / "export")
    report(Classifier(tmp_path / "export", MAX_LENGTH).check_logits(trained.logits, trained.rows))


def test_metrics(trained, report):
    targets, logits = Classifier(trained.folder).targets(trained.rows), trained.logits
    if logits.shape[1] > 1:
        assert len(logits.argmax(dim=1).unique()) > 1, "one predicted class would test little"
    evaluation = corebert("eval", model=trained.folder, data=trained.dev, precision="fp32")
    error = max(
        check_scores(ours, targets, logits) for ours in (evaluation, trained.summary["dev"])
    )
    report(f"scores differ by at most {error:.1e}")
