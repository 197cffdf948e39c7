"""corebert's default recipe in PyTorch, for the comparisons of accuracy."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
import transformers

WARMUP, DECAY = 0.1, 0.01

Row = TypeVar("Row")


def train(
    model: torch.nn.Module, losses: Iterable[torch.Tensor], rate: float, steps: int
) -> None:
    """Takes a step after each loss that it draws, and leaves the model ready to be scored."""
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == rank], "weight_decay": decay}
        for rank, decay in ((1, 0.0), (2, DECAY))
    ]
    optimizer = torch.optim.AdamW(groups, lr=rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(
        optimizer, math.ceil(WARMUP * steps), steps
    )
    model.train()
    for loss in losses:
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    model.eval()


def fine_tune(
    model: torch.nn.Module,
    rows: list[Row],
    loss_of: Callable[[torch.nn.Module, list[Row]], torch.Tensor],
    rate: float,
    batch_size: int,
    epochs: int,
) -> None:
    batches = [part for _ in range(epochs) for part in torch.randperm(len(rows)).split(batch_size)]
    losses = (loss_of(model, [rows[i] for i in batch]) for batch in batches)
    train(model, losses, rate, len(batches))
