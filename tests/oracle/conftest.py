"""The oracle: corebert beside Transformers, on real models and data. Run `make check-oracle`."""

import functools
import os
from pathlib import Path

import pytest
import transformers

import peer

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

MEASUREMENTS = []


@pytest.fixture(scope="session")
def data():
    beside_source = Path(__file__).resolve().parents[3] / "shared" / "data"
    folder = Path(os.environ.get("CB_DATA") or beside_source).resolve()
    if (folder / "glue").is_dir():
        return folder
    if os.environ.get("CB_DATA"):
        pytest.exit(f"CB_DATA is {folder}, which has no glue folder. Correct it or unset it.", 2)
    pytest.skip(f"there is no data in {folder}. Set CB_DATA to the folder that holds glue/.")


@pytest.fixture(scope="session")
def classifier_folder(tmp_path_factory):
    """Gives a hub model with a head for a task, so that both sides start from the same weights."""

    @functools.cache
    def folder_for(name, task):
        folder = tmp_path_factory.mktemp("classifier")
        peer.save_classifier(name, task.labels, folder)
        return folder

    return folder_for


@pytest.fixture
def report(request):
    """Keeps a measurement for the end of the output."""
    return lambda text: MEASUREMENTS.append(f"{request.node.name}: {text}")


def pytest_terminal_summary(terminalreporter):
    if MEASUREMENTS:
        terminalreporter.section("measured")
        terminalreporter.line("\n".join(MEASUREMENTS))
