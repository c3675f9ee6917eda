"""How many checkpoints are in memory during trials, and what their loading could tell the operator."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from simreal_ros.errors import InputError
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from simreal_ros.policies.loading import policy_digest
from simreal_ros.trials.dialogue import Leave
from simreal_ros.trials.loader import PolicyLoader
from simreal_ros.trials.policy_process import PolicyProcess
from support import wait_for
from support.stand_in_lerobot import make_python, running, save_checkpoint

SECONDS = {"small": 2.0, "large": 8.0, "medium": 5.0, "hold": 1.0}
CHECKPOINTS = ("small", "large", "medium")


class Loading:
    """A policy's process that takes a known time to load, on the test's clock."""

    def __init__(self, clock, seconds):
        self._clock, self.load_seconds = clock, seconds
        self.ready_at, self.loads, self.error = None, 0, None

    def start(self):
        if self.ready_at is None:
            self.ready_at, self.loads = self._clock.now + self.load_seconds, self.loads + 1

    def await_loaded(self):
        self._clock.now = max(self._clock.now, self.ready_at)
        if self.error:
            raise self.error

    def unload(self):
        self.ready_at = None


class Sitting:
    def __init__(self, monkeypatch, keep):
        self.now = 0.0
        clock = SimpleNamespace(monotonic=lambda: self.now, sleep=self.sleep)
        monkeypatch.setattr("simreal_ros.trials.loader.time", clock)
        self.policies = {name: Loading(self, seconds) for name, seconds in SECONDS.items()}
        self.loader = PolicyLoader(self.policies, CHECKPOINTS, keep)
        self.most_at_start = max(len(self.in_memory) for _ in self.loader.load_each())

    def sleep(self, seconds):
        self.now += seconds

    @property
    def in_memory(self):
        return [name for name in CHECKPOINTS if self.policies[name].ready_at is not None]

    def turn(self, name, placing=3.0, in_play=tuple(SECONDS)):
        """All that the operator sees: the wait before they are asked, any notice, and the wait after."""
        began, notices = self.now, []
        self.loader.begin(name, in_play)
        before = self.now - began
        self.now += placing
        assert self.loader.take(name, lambda: notices.append(self.now - began)).ready_at <= self.now
        return before, notices, self.now - began - before - placing


@pytest.mark.parametrize(("placing", "seen"), [(3, (0, [3], 7)), (9, (0, [9], 1)), (20, (0, [], 0))])
def test_checkpoints_that_take_turns_in_memory_all_make_the_operator_wait_alike(monkeypatch, placing, seen):
    sitting = Sitting(monkeypatch, keep=2)
    assert sitting.most_at_start == 1
    for name in ("small", "small", "large", "hold", "large", "large", "medium"):
        assert sitting.turn(name, placing) == seen
        assert set(sitting.in_memory) <= {name}


def test_a_few_checkpoints_load_once_and_cause_no_wait(monkeypatch):
    sitting = Sitting(monkeypatch, keep=3)
    assert [sitting.turn(name) for name in [*SECONDS] * 2] == [(0, [], 0)] * 8
    assert [policy.loads for policy in sitting.policies.values()] == [1] * 4


@pytest.mark.parametrize("first", ["small", "large"])
def test_once_few_are_in_play_they_all_stay_and_the_losers_leave(monkeypatch, first):
    sitting = Sitting(monkeypatch, keep=2)
    sitting.turn("medium")
    assert sitting.turn(first, in_play=("small", "large")) == (8, [], 0)
    assert sitting.turn("large", in_play=("small", "large")) == (0, [], 0)
    assert sitting.in_memory == ["small", "large"]


@pytest.mark.parametrize("keep", [2, 3])
def test_a_checkpoint_that_stops_loading_is_not_named(monkeypatch, keep):
    sitting = Sitting(monkeypatch, keep)
    sitting.policies["large"].error = InputError("LeRobot cannot run large")
    with pytest.raises(Leave, match="did not load again") as raised:
        sitting.turn("large")
    assert "large" not in str(raised.value)


def test_unloading_a_checkpoint_ends_its_server(tmp_path, monkeypatch, setting):
    monkeypatch.setenv(PYTHON_VARIABLE, str(python := make_python(tmp_path / "env")))
    name = f"{save_checkpoint(tmp_path / 'step')},units=degrees,rate=30"
    policy = PolicyProcess(name, policy_digest(name), replace(setting, output=tmp_path / "output.log"))
    with contextlib.closing(policy):
        policy.start()
        policy.await_loaded()
        assert len(running(python)) == 1 and policy.load_seconds > 0
        policy.unload()
        wait_for(lambda: not running(python), "the server to end")
