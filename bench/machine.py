"""What this machine can do, and what a comparison is held to."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

_PAIRS = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
CPU = {key.strip(): value.strip() for key, _, value in _PAIRS}
FEATURES = [
    feature
    for feature in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16", "bf16")
    if feature in CPU.get("flags", CPU.get("Features", "")).split()
]
HAS_BF16 = any(feature.endswith("bf16") for feature in FEATURES)


@dataclass(frozen=True)
class Hold:
    """What both sides are held to."""

    fp32: bool = False
    avx2: bool = False
    int8: bool = False  # a training peer keeps its best precision

    def here(self) -> "Hold":
        """Its effect on this machine: holds that would run the same code become equal."""
        if self.int8:
            return self
        return Hold(self.fp32 or self.avx2 or not HAS_BF16, self.avx2 and "avx512f" in FEATURES)

    def is_possible(self) -> bool:
        return "avx2" in FEATURES if self.avx2 else self.fp32 or self.int8 or HAS_BF16

    def __str__(self) -> str:
        return "int8" if self.int8 else "avx2" if self.avx2 else "fp32" if self.fp32 else "bf16"


BF16, FP32, AVX2, INT8 = Hold(), Hold(fp32=True), Hold(fp32=True, avx2=True), Hold(int8=True)


def describe_processor() -> str:
    name = CPU.get("model name", platform.machine())
    if "cpu family" in CPU:
        name += f" (family {CPU['cpu family']}, model {CPU['model']})"
    return ", ".join([name, *FEATURES])


def describe_machine() -> str:
    return (
        f"{describe_processor()}; {len(os.sched_getaffinity(0))} CPUs; PyTorch {version('torch')}, "
        f"Transformers {version('transformers')}, ONNX Runtime {version('onnxruntime')}"
    )
