"""Training in int8 beside corebert's other precisions, in turns."""

import sys
from collections import defaultdict
from functools import cache

from bench.corebert import Corebert, float_precision
from bench.cores import Run, Trainer
from bench.machine import FEATURES
from bench.sample import cut, grouped_batches, shuffled
from bench.settings import Settings
from bench.targets import Figure, Figures, Quantity
from bench.workloads import Workload

# The instruction set of both sides, and the precision that int8 is compared with: None for the
# faster of bf16 and fp32.
BASELINES = {
    Quantity.DEFAULT: ("auto", None),
    Quantity.IN_AVX2: ("auto", None) if FEATURES == ["avx2"] else ("avx2", "fp32"),
    Quantity.IN_VNNI: ("avx512vnni", "fp32"),
}


def measure_round(
    workload: Workload, wanted: set[Quantity], settings: Settings
) -> dict[Quantity, float]:
    batches = cut(shuffled(grouped_batches(workload)), workload.batch_size)

    def trainer(isa: str, precision: str) -> Trainer:
        return Trainer(Corebert(settings.program, precision, isa), workload, batches)

    @cache
    def run(isa: str, precision: str) -> Run:
        result = trainer(isa, precision).alone({})
        print(f"  {precision}: {result.tokens_per_second:.0f} tokens a second", file=sys.stderr)
        return result

    figures = {
        quantity: run(isa, "int8").tokens_per_second
        / run(isa, precision or float_precision(settings.program)).tokens_per_second
        for quantity, (isa, precision) in BASELINES.items()
        if quantity in wanted
    }
    if Quantity.THREADS in wanted:
        two = trainer("auto", "int8").alone({"threads": 2}).tokens_per_second
        apart = trainer("auto", "int8").twice_at_once({"threads": 1})
        figures[Quantity.THREADS] = 100 * two / apart
    return figures | {Quantity.MEMORY: run("auto", "int8").peak_gb}


def compare(workload: Workload, wanted: set[Quantity], settings: Settings) -> Figures:
    values = defaultdict(list)
    for _ in range(settings.rounds):
        for quantity, value in measure_round(workload, wanted, settings).items():
            values[quantity].append(value)
    return {quantity: Figure(found) for quantity, found in values.items()}
