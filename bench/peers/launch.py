"""Starts a peer, in the environment that suits it best."""

import ctypes.util
import sys
from dataclasses import dataclass

from bench import cache
from bench.corebert import Json
from bench.machine import Hold, describe_processor
from bench.worker import Worker
from bench.workloads import Workload

AVX2_VARIABLES = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Job:
    workload: Workload
    tuned: bool
    fp32: bool
    threads: int


def find_tcmalloc() -> str:
    return ctypes.util.find_library("tcmalloc_minimal") or sys.exit(
        "bench: tcmalloc was not found, and PyTorch is slower without it. "
        "On Debian or Ubuntu, install libtcmalloc-minimal4."
    )


def tuned_variables(hold: Hold, pinned: bool) -> dict[str, str]:
    return {
        "LD_PRELOAD": find_tcmalloc(),
        "TCMALLOC_RELEASE_RATE": "0",  # freed memory is kept for the next step
        "THP_MEM_ALLOC_ENABLE": "1",  # large tensors get huge pages
        "TORCHINDUCTOR_CACHE_DIR": str(cache.entry("inductor", describe_processor(), hold.avx2)),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # no compilers linger while something is timed
    } | ({"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"} if pinned else {})


def launch(factory: str, workload: Workload, hold: Hold, plan: Json, tuned: bool = True) -> Worker:
    """`plan` is corebert's doctor's: a tuned peer gets a thread on each core that corebert uses."""
    job = Job(workload, tuned, hold.fp32, threads=min(plan["threads"], plan["cores_allowed"]))
    variables = tuned_variables(hold, plan["pinned"]) if tuned else {}
    if hold.avx2:
        variables |= AVX2_VARIABLES
    return Worker(factory, variables, f"bench.peers.{factory}", job)
