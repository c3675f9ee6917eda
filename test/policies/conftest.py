import contextlib
import sys

import pytest

from simreal_ros.policies.loading import close_policy
from simreal_ros.policies.loop import LoopOptions, PolicyLoop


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
