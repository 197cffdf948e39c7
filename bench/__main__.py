"""Times corebert, stock PyTorch and tuned PyTorch in turn, on the same rows."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench import contenders, report
from bench.contenders import COMPILED, OURS, STOCK, TUNED, Limits
from bench.sample import WARM_UP_STEPS, count_tokens, draw_sample
from bench.workloads import WORKLOADS, Workload

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared/data/glue"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), help="default: all")
    add("--rounds", type=positive, default=2, help="runs of each contender (default: 2)")
    add("--steps", type=positive, help="timed steps in a run (default: the workload's)")
    add("--model", help="a hub name or a folder (default: the workload's)")
    add("--fp32", action="store_true", help="hold both sides to fp32")
    add("--avx2", action="store_true", help="hold both sides to AVX2")
    add("--no-compile", action="store_true", help="skip torch.compile, which takes minutes")
    add("--program", type=Path, default="corebert", help="the corebert to time")
    add(
        "--data-dir",
        type=Path,
        default=os.environ.get("GLUE_DIR") or DEFAULT_DATA,
        help="the GLUE folder (default: $GLUE_DIR, else ../shared/data/glue)",
    )
    return parser.parse_args()


def choose_workloads(arguments: argparse.Namespace) -> dict[str, Workload]:
    chosen = {}
    for name in arguments.workloads:
        workload = WORKLOADS[name]
        path = arguments.data_dir / workload.file
        if not path.is_file():
            sys.exit(f"bench: {path} does not exist. Set GLUE_DIR to the GLUE folder.")
        chosen[name] = replace(
            workload,
            model=arguments.model or workload.model,
            steps=arguments.steps or workload.steps,
        )
    return chosen


def measure(name: str, workload: Workload, arguments: argparse.Namespace) -> report.Rounds:
    # A child's peak RSS starts at its parent's, so this process never loads Transformers.
    with ProcessPoolExecutor(1) as pool:
        sample = pool.submit(draw_sample, workload, arguments.data_dir).result()
    tokens = sum(map(count_tokens, sample.grouped[WARM_UP_STEPS:])) / workload.steps
    print(
        f"{name}: {workload.model}, batch {workload.batch_size}, {tokens:.0f} tokens a step; "
        f"timed steps: {workload.steps}, rounds: {arguments.rounds}",
        flush=True,
    )

    limits = Limits(fp32=arguments.fp32, avx2=arguments.avx2)
    names = [OURS, STOCK, TUNED] + ([] if arguments.no_compile else [COMPILED])
    rounds: report.Rounds = {contender: [] for contender in names}
    for number in range(1, arguments.rounds + 1):
        for contender in names:
            if contender == OURS:
                result = contenders.run_corebert(arguments.program, workload, sample, limits)
            else:
                threads = rounds[OURS][-1].threads
                result = contenders.run_peer(contender, workload, sample, limits, threads)
            rounds[contender].append(result)
            speed = result.tokens_per_second
            print(f"  round {number}, {contender}: {speed:.0f} tokens a second", file=sys.stderr)
    return rounds


def main() -> None:
    arguments = parse_arguments()
    workloads = choose_workloads(arguments)
    if not arguments.program.is_file():
        sys.exit(f"bench: {arguments.program} does not exist. Run make, or give --program.")
    contenders.tuned_variables()  # refuses now, before anything is timed

    held = [limit for limit in ("fp32", "avx2") if getattr(arguments, limit)]
    print(report.describe_machine() + (f"; both held to {' and '.join(held)}" if held else ""))
    results = {name: measure(name, workload, arguments) for name, workload in workloads.items()}
    print("\nReal tokens, without warm-up steps. Medians of the rounds, with their range.\n")
    print(report.contender_table(results), report.ratio_table(results), sep="\n\n")


if __name__ == "__main__":
    main()
