"""`doctor --pid` on real PyTorch runs. A busy machine may add findings of its own."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from program import corebert

TRAINER = """
import itertools, signal, sys, torch
signal.alarm(600)
threads, workers = map(int, sys.argv[1:])
if threads:
    torch.set_num_threads(threads)

class Rows(torch.utils.data.IterableDataset):
    def __iter__(self):
        for row in itertools.count():
            for _ in range(10**9 if workers and row > 0 else 0):  # the workers are the bottleneck
                pass
            yield torch.randn(512, 512)

options = {"num_workers": workers, "multiprocessing_context": "fork"} if workers else {}
loader = torch.utils.data.DataLoader(Rows(), batch_size=None, **options)
model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 2))
for step, rows in enumerate(loader):
    model(rows).square().mean().backward()
    if step == 1:
        print("training", flush=True)
"""

CPUS = sorted(os.sched_getaffinity(0))
TWO_CPUS = ["taskset", "-c", ",".join(map(str, CPUS[:2]))]
THREAD_COUNTS = {"thread-env", "too-few-threads", "oversubscribed"}


@pytest.fixture(scope="module", autouse=True)
def two_cores():
    machine = corebert("doctor", quick=True)
    if min(machine["cores_allowed"], machine["cpu_quota"] or 2) < 2:
        pytest.skip("an idle core takes two usable ones")


@contextlib.contextmanager
def training(launcher=(), threads=0, workers=0):
    """Gives the process's id once it is taking steps."""
    command = [*launcher, sys.executable, "-c", TRAINER, str(threads), str(workers)]
    environment = {name: value for name, value in os.environ.items() if "THREAD" not in name}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment, start_new_session=True
    ) as process:
        try:
            assert process.stdout.readline() == b"training\n"
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def examine(pid):
    report = corebert("doctor", pid=pid, seconds=1)
    return report, {finding["id"] for finding in report["findings"]}


@pytest.mark.parametrize(
    ("cause", "setup"),
    [
        ("affinity-mask", {"launcher": ["taskset", "-c", str(CPUS[0])]}),
        ("thread-env", {"launcher": ["env", "OMP_NUM_THREADS=1"]}),
        ("too-few-threads", {"threads": 1}),
        ("oversubscribed", {"launcher": TWO_CPUS, "threads": 8}),
    ],
)
def test_the_cause_is_named(cause, setup):
    with training(**setup) as pid:
        report, found = examine(pid)
    assert cause in found, report
    assert found & THREAD_COUNTS <= {cause}, report


def test_data_loader_workers_count():
    with training(TWO_CPUS, threads=2, workers=4) as pid:
        report, found = examine(pid)
    assert report["processes"] == 5
    assert "oversubscribed" in found, report


def test_a_second_run_is_a_rival():
    with training(TWO_CPUS, threads=2) as pid, training(TWO_CPUS, threads=2):
        report, found = examine(pid)
    assert "contention" in found, report
    assert not found & THREAD_COUNTS, report
