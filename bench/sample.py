"""Draws the rows that every contender trains on."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import Workload

WARM_UP_STEPS = 1


@dataclass(frozen=True)
class Row:
    texts: list[str]
    label: int
    ids: list[int]
    types: list[int]


Batch = list[Row]


@dataclass(frozen=True)
class Sample:
    """The same timed rows, batched in two ways. Each list starts with its warm-up."""

    grouped: list[Batch]
    shuffled: list[Batch]
    label_count: int


def count_tokens(batch: Batch) -> int:
    return sum(len(row.ids) for row in batch)


def read_rows(workload: Workload, data: Path) -> list[Row]:
    from transformers import AutoTokenizer  # loaded only in the process that draws the sample

    with (data / workload.file).open(encoding="utf-8", newline="") as file:
        records = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    labels = sorted({record["label"] for record in records})
    columns = [[record[name] for record in records] for name in workload.columns]
    tokenizer = AutoTokenizer.from_pretrained(workload.model)
    encoded = tokenizer(
        *columns, truncation=True, max_length=workload.max_length, return_token_type_ids=True
    )
    return [
        Row([record[name] for name in workload.columns], labels.index(record["label"]), ids, types)
        for record, ids, types in zip(
            records, encoded["input_ids"], encoded["token_type_ids"], strict=True
        )
    ]


def cut(rows: list[Row], size: int) -> list[Batch]:
    return [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]


def with_warm_up(batches: list[Batch]) -> list[Batch]:
    """The largest batch goes first as well, so that no timed step touches new memory."""
    return [max(batches, key=count_tokens)] * WARM_UP_STEPS + batches


def draw_sample(workload: Workload, data: Path) -> Sample:
    """Groups the whole data set by length, and takes batches at even quantiles of it.

    Grouping only the timed rows would leave padding that a real epoch does not have.
    """
    generator = random.Random(0)
    rows = read_rows(workload, data)
    generator.shuffle(rows)
    batches = cut(sorted(rows, key=lambda row: len(row.ids)), workload.batch_size)
    steps = workload.steps
    grouped = [batches[(2 * step + 1) * len(batches) // (2 * steps)] for step in range(steps)]
    chosen = [row for batch in grouped for row in batch]
    generator.shuffle(chosen)
    return Sample(
        grouped=with_warm_up(grouped),
        shuffled=with_warm_up(cut(chosen, workload.batch_size)),
        label_count=len({row.label for row in rows}),
    )
