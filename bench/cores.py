"""How well corebert uses the cores that it has, and a model of more."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from bench import report
from bench.corebert import Corebert, Flags
from bench.machine import describe_machine
from bench.sample import Batch, count_tokens, cut, grouped_batches, shuffled
from bench.settings import Settings, parse_settings
from bench.training import shortened
from bench.workloads import TRAINING, Workload

MODELLED_CORES = (8, 16, 32, 64)
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Run:
    tokens_per_second: float
    utilization: float  # percent
    serial: float  # percent
    peak_gb: float


@dataclass(frozen=True)
class Trainer:
    corebert: Corebert
    workload: Workload
    batches: list[Batch]

    def alone(self, flags: Flags) -> Run:
        batches = [shortened(self.batches[0]), *self.batches]
        summary, (_, *steps) = self.corebert.train(
            self.workload, batches, flags | {"profile": True}
        )
        (serial,) = (row["percent"] for row in summary["profile"] if row["operation"] == "serial")
        speed = count_tokens(*self.batches) / sum(step["seconds"] for step in steps)
        return Run(speed, 100 * summary["cpu_utilization"], serial, summary["peak_rss_mb"] / 1e3)

    def twice_at_once(self, flags: Flags) -> float:
        """Tokens a second between them. One run's last steps may have the machine to themselves,
        so both count at the slower one's rate."""
        with ThreadPoolExecutor(2) as pool:
            return 2 * min(run.tokens_per_second for run in pool.map(self.alone, [flags, flags]))


def measure_round(trainer: Trainer, with_sharing: bool) -> dict[str, float]:
    one, pool = trainer.alone({"threads": 1}), trainer.alone({})
    figures = {
        "useful utilisation, %": pool.utilization,
        "serial time, %": pool.serial,
        "all threads / one": pool.tokens_per_second / one.tokens_per_second,
    }
    if with_sharing:
        crowd = trainer.alone({"threads": 4 * CORES})
        figures |= {
            "two runs together / one alone": trainer.twice_at_once({}) / pool.tokens_per_second,
            "two --threads 1 runs together / one alone": trainer.twice_at_once({"threads": 1})
            / one.tokens_per_second,
            f"{4 * CORES} threads / default": crowd.tokens_per_second / pool.tokens_per_second,
        }
    return figures


def replay(settings: Settings, batches: list[Batch]) -> list[str]:
    """The share of perfect scaling on each number of cores, for the batch of median size."""
    batch = sorted(batches, key=count_tokens)[len(batches) // 2]
    lines = subprocess.run(
        [settings.program.absolute().with_name("replay"), *map(str, MODELLED_CORES)],
        input="".join(f"{len(row.ids)}\n" for row in batch),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    return [f"{float(line.split()[2]):.0%}" for line in lines]


def main() -> None:
    settings = parse_settings()
    measured = [["Workload", "Figure", "Measured"]]
    modelled = [["Workload", *(f"{cores} cores" for cores in MODELLED_CORES)]]
    for name in filter(settings.workloads.__contains__, ("sst2", "rte")):
        workload = settings.adjust(TRAINING[name])
        batches = cut(shuffled(grouped_batches(workload)), workload.batch_size)
        trainer = Trainer(Corebert(settings.program, "auto"), workload, batches)
        rounds = [measure_round(trainer, name == "sst2") for _ in range(settings.rounds)]
        for title in rounds[0]:
            values = [figures[title] for figures in rounds]
            measured.append([name, title, report.spread(values, 2)])
            print(f"  {name}, {title}: {median(values):.2f}", file=sys.stderr)
        modelled.append([name, *replay(settings, batches)])
    print(
        describe_machine(),
        "Medians of the rounds, with their range.",
        report.table(measured),
        "A model, with an assumed memory bandwidth: BERT-base's share of perfect scaling.",
        report.table(modelled),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
