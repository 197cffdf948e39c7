"""The benchmark's flags."""

import argparse
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bench.machine import AVX2, BF16, FP32, INT8, Hold
from bench.workloads import NAMES, Workload


@dataclass(frozen=True)
class Settings:
    workloads: list[str]
    hold: Hold | None  # None: each that a target needs
    rounds: int
    every_round: bool
    steps: int | None
    model: str | None
    compile: bool
    prepare: bool
    program: Path
    data_dir: Path

    def adjust(self, workload: Workload) -> Workload:
        path = self.data_dir / workload.file
        if not path.is_file():
            sys.exit(f"bench: {path} does not exist. Set GLUE_DIR to the GLUE folder.")
        return replace(
            workload,
            file=str(path.resolve()),
            model=self.model or workload.model,
            steps=workload.steps and (self.steps or workload.steps),
        )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_settings() -> Settings:
    parser = argparse.ArgumentParser(
        prog="bench",
        description="Times corebert and its peers in turn, on the same rows.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--workloads", nargs="+", choices=NAMES, default=NAMES, help="default: all")
    holds = parser.add_mutually_exclusive_group()
    for flag, hold, text in (
        ("--native", BF16, "run only in the machine's best precision and instructions"),
        ("--fp32", FP32, "hold both sides to fp32"),
        ("--avx2", AVX2, "hold both sides to fp32 and AVX2"),
        ("--int8", INT8, "run only the comparisons of int8"),
    ):
        holds.add_argument(flag, dest="hold", action="store_const", const=hold, help=text)
    add("--rounds", type=positive, default=3, help="turns of each contender (default: 3)")
    add("--every-round", action="store_true", help="keep the slower peers after the first round")
    add("--steps", type=positive, help="timed steps in a round (default: the workload's)")
    add("--model", help="a hub name or a folder (default: the workload's)")
    add("--no-compile", dest="compile", action="store_false", help="skip torch.compile")
    add("--prepare", action="store_true", help="only sample, export and compile, into the cache")
    add("--program", type=Path, default="corebert", help="the corebert to time")
    add(
        "--data-dir",
        type=Path,
        default=os.environ.get("GLUE_DIR") or "glue_data",
        help="the GLUE folder (default: $GLUE_DIR, else glue_data)",
    )
    settings = Settings(**vars(parser.parse_args()))
    if not settings.program.is_file():
        sys.exit(f"bench: {settings.program} does not exist. Run make, or give --program.")
    return settings
