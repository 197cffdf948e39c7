"""The results, as Markdown."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from statistics import median

from bench.contenders import COMPILED, OURS, STOCK, TUNED, Result

# For each contender, a result from each round.
Rounds = dict[str, list[Result]]


def describe_machine() -> str:
    pairs = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in pairs}
    name = cpu.get("model name", platform.machine())
    if "cpu family" in cpu:
        name += f" (family {cpu['cpu family']}, model {cpu['model']})"
    flags = cpu.get("flags", cpu.get("Features", "")).split()
    features = [f for f in ("avx2", "avx512f", "avx512_bf16", "amx_bf16", "bf16") if f in flags]
    return (
        f"{', '.join([name, *features])}; {len(os.sched_getaffinity(0))} CPUs; "
        f"PyTorch {version('torch')}, Transformers {version('transformers')}"
    )


def speeds(results: list[Result]) -> list[float]:
    return [result.tokens_per_second for result in results]


def spread(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def ratio(rounds: Rounds, peer: str) -> str:
    """Ratios are taken within a round, because a machine's speed drifts between rounds."""
    pairs = zip(speeds(rounds[OURS]), speeds(rounds[peer]), strict=True)
    return spread([ours / theirs for ours, theirs in pairs], 2)


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def contender_table(results: dict[str, Rounds]) -> str:
    rows = [["Workload", "Contender", "Tokens a second", "Peak RSS, MB", "Threads", "Notes"]]
    for workload, rounds in results.items():
        for name, runs in rounds.items():
            peak = max(run.peak_rss_mb for run in runs)
            speed, last = spread(speeds(runs), 0), runs[-1]
            rows.append([workload, name, speed, f"{peak:.0f}", str(last.threads), last.notes])
    return table(rows)


def ratio_table(results: dict[str, Rounds]) -> str:
    rows = [["Workload", "corebert / stock", "corebert / best tuned", "Best tuned"]]
    for workload, rounds in results.items():
        tried = [name for name in (TUNED, COMPILED) if name in rounds]
        _, best = max((median(speeds(rounds[name])), name) for name in tried)
        note = "" if COMPILED in rounds else " (torch.compile not tried)"
        rows.append([workload, ratio(rounds, STOCK), ratio(rounds, best), best + note])
    return table(rows)
