"""One timed PyTorch run, in a process of its own: python -m bench.peer JOB RESULT."""

import pickle
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from bench.contenders import PeerJob, Result
from bench.sample import WARM_UP_STEPS, Batch, count_tokens
from bench.workloads import CLIP, LEARNING_RATE, WEIGHT_DECAY

Inputs = dict[str, torch.Tensor]


def pad(batch: Batch) -> Inputs:
    length = max(len(row.ids) for row in batch)

    def padded(rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor([row + [0] * (length - len(row)) for row in rows])

    return {
        "input_ids": padded([row.ids for row in batch]),
        "token_type_ids": padded([row.types for row in batch]),
        "attention_mask": padded([[1] * len(row.ids) for row in batch]),
        "labels": torch.tensor([row.label for row in batch]),
    }


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def bf16_is_faster() -> bool:
    def product_seconds(dtype: torch.dtype) -> float:
        rows, weights = torch.randn(256, 768, dtype=dtype), torch.randn(768, 768, dtype=dtype)
        return min(seconds_of(torch.nn.functional.linear, rows, weights) for _ in range(8))

    return product_seconds(torch.bfloat16) < product_seconds(torch.float32)


def make_step(job: PeerJob, bf16: bool) -> Callable[[Inputs], None]:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        job.model,
        num_labels=job.label_count,
        attn_implementation="sdpa",
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
    ).train()
    weights = list(model.parameters())
    optimizer: Any = torch.optim.AdamW(
        weights, lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    forward = torch.compile(model, dynamic=True) if job.compiled else model

    def step(inputs: Inputs) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = forward(**inputs).loss
        loss.backward()
        if job.tuned:
            # Fused AdamW divides by grad_scale as it goes, which saves clipping a pass of its own.
            norm = torch.nn.utils.get_total_norm([weight.grad for weight in weights])
            optimizer.grad_scale = (norm / CLIP).clamp(min=1)
        else:
            torch.nn.utils.clip_grad_norm_(weights, CLIP)
        optimizer.step()
        optimizer.zero_grad()

    return step


def run(job: PeerJob) -> Result:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    if job.tuned:
        torch.set_flush_denormal(True)  # before any thread starts, so that all inherit it
        torch.set_num_threads(job.threads)
    bf16 = job.tuned and not job.fp32 and bf16_is_faster()
    step = make_step(job, bf16)

    inputs = [pad(batch) for batch in job.batches]
    # The compiler and oneDNN's bf16 products prepare for each new shape. An epoch pays that once.
    for batch in inputs if job.compiled or bf16 else inputs[:WARM_UP_STEPS]:
        step(batch)
    seconds = sum(seconds_of(step, batch) for batch in inputs[WARM_UP_STEPS:])

    tokens = sum(count_tokens(batch) for batch in job.batches[WARM_UP_STEPS:])
    slots = sum(batch["input_ids"].numel() for batch in inputs[WARM_UP_STEPS:])
    return Result(
        tokens_per_second=tokens / seconds,
        peak_rss_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        threads=torch.get_num_threads(),
        notes=f"{'bf16' if bf16 else 'fp32'}, {1 - tokens / slots:.0%} padding",
    )


if __name__ == "__main__":
    job_file, result_file = map(Path, sys.argv[1:])
    result_file.write_bytes(pickle.dumps(run(pickle.loads(job_file.read_bytes()))))
