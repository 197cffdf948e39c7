"""Starts corebert or PyTorch on a sample, and collects what it measured."""

import csv
import ctypes.util
import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.sample import WARM_UP_STEPS, Batch, Sample, count_tokens
from bench.workloads import CLIP, LEARNING_RATE, WEIGHT_DECAY, Workload

OURS, STOCK, TUNED, COMPILED = "corebert", "stock", "tuned", "tuned, compiled"

AVX2_VARIABLES = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Limits:
    """What both sides are held to."""

    fp32: bool
    avx2: bool


@dataclass(frozen=True)
class Result:
    tokens_per_second: float  # real tokens, over the timed steps
    peak_rss_mb: float
    threads: int
    notes: str


@dataclass(frozen=True)
class PeerJob:
    model: str
    batches: list[Batch]
    label_count: int
    tuned: bool
    compiled: bool
    fp32: bool
    threads: int


def tuned_variables() -> dict[str, str]:
    tcmalloc = ctypes.util.find_library("tcmalloc_minimal")
    if tcmalloc is None:
        sys.exit(
            "bench: tcmalloc was not found, and PyTorch is slower without it. "
            "On Debian or Ubuntu, install libtcmalloc-minimal4."
        )
    return {
        "LD_PRELOAD": tcmalloc,
        "TCMALLOC_RELEASE_RATE": "0",  # freed memory is kept for the next step
        "THP_MEM_ALLOC_ENABLE": "1",  # large tensors get huge pages
    }


def execute(name: str, command: list[str], variables: dict[str, str], hint: str = "") -> None:
    process = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        sys.exit(f"{process.stderr}\nbench: {name} ended with status {process.returncode}.{hint}")


def write_rows(path: Path, workload: Workload, batches: list[Batch]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow([*workload.columns, "label"])
        writer.writerows([*row.texts, row.label] for batch in batches for row in batch)


def run_corebert(program: Path, workload: Workload, sample: Sample, limits: Limits) -> Result:
    with TemporaryDirectory() as folder:
        rows, output = Path(folder, "rows.csv"), Path(folder, "run")
        write_rows(rows, workload, sample.shuffled)
        flags = {
            "model": workload.model,
            "train": rows,
            "text": ",".join(workload.columns),
            "label": "label",
            "max-length": workload.max_length,
            "batch-size": workload.batch_size,
            "max-steps": len(sample.shuffled),
            "optimizer": "adamw",
            "lr": LEARNING_RATE,
            "weight-decay": WEIGHT_DECAY,
            "clip": CLIP,
            "device": "cpu",
            "precision": "fp32" if limits.fp32 else "auto",
            "log-interval": 1,
            "output": output,
        }
        command = [str(program.absolute()), "train", "--no-shuffle"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        execute(OURS, command + (["--isa=avx2"] if limits.avx2 else []), {})
        lines = [json.loads(line) for line in (output / "metrics.jsonl").read_text().splitlines()]
        summary = json.loads((output / "summary.json").read_text())

    steps = [line for line in lines if "tokens_per_second" in line]
    counted = [step["tokens"] for step in steps]
    expected = [count_tokens(batch) for batch in sample.shuffled]
    if counted != expected:
        sys.exit(f"bench: corebert's steps had {counted} tokens, but PyTorch's have {expected}.")
    seconds = sum(step["tokens"] / step["tokens_per_second"] for step in steps[WARM_UP_STEPS:])
    return Result(
        tokens_per_second=sum(counted[WARM_UP_STEPS:]) / seconds,
        peak_rss_mb=summary["peak_rss_mb"],
        threads=summary["threads"],
        notes="{precision}, {kernels}, {cpu_utilization:.0%} busy".format(**summary),
    )


def run_peer(name: str, workload: Workload, sample: Sample, limits: Limits, threads: int) -> Result:
    job = PeerJob(
        model=workload.model,
        batches=sample.shuffled if name == STOCK else sample.grouped,
        label_count=sample.label_count,
        tuned=name != STOCK,
        compiled=name == COMPILED,
        fp32=limits.fp32,
        threads=threads,
    )
    variables = (tuned_variables() if job.tuned else {}) | (AVX2_VARIABLES if limits.avx2 else {})
    hint = " torch.compile needs g++ and Python's headers; --no-compile skips it."
    with TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job"), Path(folder, "result")
        job_file.write_bytes(pickle.dumps(job))
        command = [sys.executable, "-m", "bench.peer", str(job_file), str(result_file)]
        execute(f"PyTorch ({name})", command, variables, hint if job.compiled else "")
        result: Result = pickle.loads(result_file.read_bytes())
    return result
