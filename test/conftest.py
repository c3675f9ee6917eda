import contextlib
import os
import signal
import sys
from pathlib import Path

import hypothesis
import pytest

from simreal_ros.graph.isolation import private_domain
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.options import LoopOptions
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


@pytest.fixture(autouse=True)
def _ordinary_priority():
    """As root, the AV1 encoder gives its caller real-time priority, which would starve the other workers."""
    yield
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@pytest.fixture(scope="session", autouse=True)
def _private_ros_domain():
    """No test can command a real arm on this host, or reach the network."""
    with private_domain():
        yield


@pytest.fixture
def start():
    """Makes a loop around a policy, at the start of an episode."""
    with contextlib.ExitStack() as stack:

        def make(policy, *, seed=0, instruction="", simulated_time=True, **options):
            loop = PolicyLoop(policy, LoopOptions(**options), simulated_time=simulated_time)
            stack.callback(close_policy, policy)
            stack.callback(loop.close)
            loop.reset(seed, instruction)
            return loop

        yield make


@pytest.fixture(autouse=True)
def _own_module_path(monkeypatch):
    """Loading a user's policy adds its folder to the path."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("SIMREAL_API_KEY", raising=False)


# Graphs run in real time, and three at once starve each other on two cores. So they take two lanes.
LANES = {
    "test_trials.py": "lane-1",
    "test_teleop.py": "lane-1",
    "test_capture.py": "lane-1",
    "test_readme.py": "lane-1",
    "test_checkpoint_study.py": "lane-1",
    "test_checklist.py": "lane-2",
    "test_study_in_browser.py": "lane-2",
    "test_operator_page.py": "lane-2",
    "nodes": "lane-2",
    "test_round_trip.py": "lane-2",
    "test_lerobot_serve.py": "lane-3",  # no graph, but the longest file of the slower suites
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The lanes start first. Each other file stays on one worker, and fills the cores meanwhile."""

    def lane(item):
        return LANES.get(item.path.name) or LANES.get(item.path.parent.name)

    items.sort(key=lambda item: lane(item) or "other")
    for item in items:
        if not item.get_closest_marker("install"):  # Each of those is long, and shares little.
            item.add_marker(
                pytest.mark.xdist_group(lane(item) or f"{item.path.parent.name}.{item.path.stem}")
            )
