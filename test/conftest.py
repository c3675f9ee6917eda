import os
import signal
from pathlib import Path

import hypothesis
import pytest

from simreal_ros.graph.isolation import private_domain
from support import ROOT

# Started in the background, we inherit these as ignored, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (signal.SIGHUP, signal.SIGQUIT):
    signal.signal(number, signal.SIG_DFL)

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Other people's files, which the project does not carry."""
    folder = Path(os.environ.get("SIMREAL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no third-party test data at {folder}; set SIMREAL_TEST_DATA")
    return folder.resolve()


@pytest.fixture(autouse=True)
def _private_lerobot_folder(tmp_path, monkeypatch):
    """No test reads or overwrites the user's own calibrations."""
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path / "lerobot-calibration"))


@pytest.fixture(scope="session", autouse=True)
def _private_ros_domain():
    """No test can command a real arm on this host, or reach the network."""
    with private_domain():
        yield


def pytest_collection_modifyitems(items):
    """Files that are long or wait on real time go first, so that the others fill the cores meanwhile."""
    first = (
        "test_readme.py",
        "test_installs.py",
        "test_trials.py",
        "test_operator_page.py",
        "test_capture.py",
    )
    items.sort(
        key=lambda item: (
            first.index(item.path.name)
            if item.path.name in first
            else len(first) + (item.path.parent.name != "nodes")
        )
    )
