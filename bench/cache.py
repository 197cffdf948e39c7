"""What is made once and kept: samples, exported models and compiled kernels."""

import hashlib
import os
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.worker import Worker
from bench.workloads import Workload

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "corebert/bench")


def entry(name: str, *identity: object) -> Path:
    return ROOT / f"{name}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"


def made_by(module: str, workload: Workload) -> Path:
    """A folder that the module's make(workload, folder) has filled.

    It is made again when the workload, its files, the module or the packages change.
    """
    spec = find_spec(module)
    assert spec is not None
    assert spec.origin is not None
    inputs = [Path(workload.file), *sorted(Path(workload.model).glob("*"))]
    folder = entry(
        module.rpartition(".")[2],
        workload,
        [(path.name, path.stat().st_size, path.stat().st_mtime) for path in inputs],
        Path(spec.origin).read_bytes(),
        [version(name) for name in ("torch", "transformers", "onnxruntime")],
    )
    if not folder.is_dir():
        print(f"  making {folder}", file=sys.stderr)
        ROOT.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=ROOT) as parent:
            unfinished = Path(parent, "folder")
            unfinished.mkdir()
            Worker(module, {}, f"{module}:make", workload, unfinished).close()
            unfinished.rename(folder)
    return folder
