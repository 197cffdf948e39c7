"""Runs the programs under test, from the build folder that $CB_BUILD names."""

import json
import os
import subprocess
from pathlib import Path

import torch

BUILD = Path(os.environ.get("CB_BUILD", ".")).resolve()

# With these flags `train` does nothing at random, and logs every step.
EXACT = {"dropout": 0, "no_shuffle": True, "precision": "fp32", "log_interval": 1}

# A step of SGD at a huge rate shows the gradient, far above the weights' rounding.
ONE_STEP = {"optimizer": "sgd", "lr": 2**19, "clip": 0, "weight_decay": 0, "warmup_steps": 0}
ONE_STEP |= EXACT | {"max_steps": 1}


def run(program, *arguments, stdin="", **flags):
    """Returns the standard output. `batch_size=8` is `--batch-size 8`; True is a bare flag."""
    command = [str(BUILD / program), *map(str, arguments)]
    for name, value in flags.items():
        command.append("--" + name.replace("_", "-"))
        if value is not True:
            command.append(str(value))
    result = subprocess.run(command, input=stdin.encode(), capture_output=True, timeout=1200)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr.decode()}"
    return result.stdout


def corebert(command, *operands, **flags):
    """Returns the JSON object that the command prints."""
    return json.loads(run("corebert", command, *operands, json=True, **flags))


def corebert_lines(command, **flags):
    """Returns the JSON objects that the command prints, one a line."""
    return json_lines(run("corebert", command, json=True, **flags))


def examples(tokenizer, data, length, stride=0):
    """What training would read: each with its ids, first_length and marks."""
    return json_lines(run("tests/bin/write_examples", tokenizer, data, length, stride))


def predicted_logits(model, data):
    """[rows, outputs]; a regression's one output is its value."""
    rows = corebert_lines("predict", model=model, data=data, precision="fp32")
    return torch.tensor([row.get("logits") or [row["value"]] for row in rows])


def json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def logged_steps(run_folder):
    return [
        line for line in json_lines((run_folder / "metrics.jsonl").read_bytes()) if "lr" in line
    ]


def write_sentences(path, words, tags):
    rows = ({"tokens": w, "tags": t} for w, t in zip(words, tags, strict=True))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
