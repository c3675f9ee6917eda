"""What interrupts a trial, what is scored as it stands, and what a policy's process cannot harm."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.mode import Mode
from simreal_ros.policies.loading import policy_digest
from simreal_ros.policies.protocol import Observation
from simreal_ros.trials.policy_process import PolicyProcess
from support import wait_for
from support.local_rig import go_on

POLICIES = """
import ctypes, os, pathlib
import numpy as np
from simreal_ros import PolicySpec

HERE = pathlib.Path(__file__).parent


class Policy:
    def reset(self, seed):
        pass

    def act(self, seen):
        if seen.time > 0.2 and not (HERE / "pid").exists():
            (HERE / "pid").write_text(str(os.getpid()))
            self.misbehave()
        return seen.position


class Dies(Policy):
    def misbehave(self):
        os._exit(3)


class Hangs(Policy):
    def misbehave(self):
        ctypes.PyDLL(None).sleep(1000)  # holds the interpreter's lock


class Looks(Policy):
    spec = PolicySpec(rate=10, cameras={"top": (4, 2)}, history=2)

    def act(self, seen):
        seen.images["top"] += 1
        told = [seen.time, seen.images["top"].sum(), seen.earlier[0].time, len(seen.instruction)]
        return [seen.position, [*told, *seen.object_pose[:2]]]
"""


@pytest.fixture
def own_policy(tmp_path, setting):
    (tmp_path / "mine.py").write_text(POLICIES)
    with contextlib.ExitStack() as stack:

        def make(kind):
            name = f"{tmp_path / 'mine.py'}:{kind}"
            return stack.enter_context(contextlib.closing(PolicyProcess(name, policy_digest(name), setting)))

        yield make


def once_at(rig, seconds, action):
    def on_cycle():
        if rig.in_episode and rig.time >= seconds:
            rig.on_cycle = lambda: None
            action()

    rig.on_cycle = on_cycle


def cut_the_power(rig):
    rig.emulator.inject("power-loss")
    while rig.controller.mode is not Mode.LOST:
        rig.cycle(0.001)
    rig.emulator.clear("power-loss")
    rig.reconnect()


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize("seconds", [0.2, 1.2], ids=["acting", "settling"])
def test_a_power_loss_at_any_time_interrupts_the_trial(bench, seconds):
    once_at(bench.rig, seconds, lambda: cut_the_power(bench.rig))
    bench.run(go_on)
    first, again, _ = bench.log.attempts
    assert (first.status, first.progress, again.status, again.trial) == ("interrupted", None, "scored", 1)
    assert "power" in first.reason and bench.rig.endings[0]["arm_fault"] == first.reason


def test_a_power_loss_outranks_the_operators_stop_and_the_policys_overload(bench):
    def strain_then_cut():
        bench.rig.emulator.inject("overload:elbow_flex,for=0.1")
        bench.rig.cycle()
        bench.console.stop()
        once_at(bench.rig, 0.8, lambda: cut_the_power(bench.rig))

    once_at(bench.rig, 0.2, strain_then_cut)
    bench.run(go_on)
    assert bench.log.attempts[0].status == "interrupted"


@pytest.mark.parametrize("seconds", [0.2, 1.2], ids=["acting", "settling"])
def test_an_overload_is_the_policys_and_is_scored_as_it_stands(bench, seconds):
    once_at(bench.rig, seconds, lambda: bench.rig.emulator.inject("overload:elbow_flex,for=0.2"))
    bench.run(go_on)
    first, second = bench.log.attempts
    assert (first.status, second.trial, second.failure) == ("scored", 2, "")
    assert "elbow_flex: overload" in first.failure and "The policy stalled" in bench.prompts[1].text


def test_a_lost_operator_interrupts_the_trial(bench):
    once_at(bench.rig, 0.2, lambda: bench.console.lose_operator("The page was closed"))
    bench.run(go_on)
    assert [one.status for one in bench.log.attempts] == ["interrupted", "scored", "scored"]
    assert bench.prompts[1].text.startswith("The page was closed, so the arm was stopped.")


def test_a_policy_that_kills_its_process_scores_nothing_and_gets_no_retry(bench, own_policy, caplog):
    bench.policy = own_policy("Dies")
    bench.run()
    first, second = bench.log.attempts
    assert (first.status, first.progress, first.success) == ("scored", 0.0, False)
    assert first.failure.startswith("crashed: its process died (exit code 3)")
    assert (second.trial, second.status, second.failure) == (2, "scored", "")
    assert "A policy failed in attempt 1" in caplog.text and "Dies" not in caplog.text


def test_a_hang_that_holds_the_lock_is_late_and_costs_the_next_trial_nothing(bench, own_policy, tmp_path):
    bench.policy = own_policy("Hangs")
    bench.run(go_on)
    assert [(one.status, one.failure[:4]) for one in bench.log.attempts] == [
        ("scored", "late"),
        ("scored", ""),
    ]
    assert "The policy failed" in bench.prompts[1].text and "Hangs" not in bench.prompts[1].text
    assert not is_running((tmp_path / "pid").read_text())


def test_a_hung_policy_dies_with_a_command_that_is_killed(own_policy, tmp_path):
    script = f"""
import pathlib, numpy
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.policies.loading import policy_digest
from simreal_ros.policies.protocol import Observation
from simreal_ros.trials.policy_process import PolicyProcess, PolicySetting
here, name = pathlib.Path({str(tmp_path)!r}), {str(tmp_path / "mine.py") + ":Hangs"!r}
arm = dict(calibration=DEFAULT_CALIBRATION, geometry=DEFAULT_GEOMETRY)
setting = PolicySetting(task="reach", **arm, directory=here, output=here / "said")
policy = PolicyProcess(name, policy_digest(name), setting)
policy.start(), policy.await_loaded()
policy.act(Observation(time=1.0, position=numpy.zeros(6)))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as command:
        try:
            pid = wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), "the hang")
            assert is_running(pid)
        finally:
            os.kill(command.pid, signal.SIGKILL)
    wait_for(lambda: not is_running(pid), "the policy's process to end")


def test_a_policy_in_its_process_sees_the_whole_observation(own_policy):
    policy = own_policy("Looks")
    policy.start()
    policy.await_loaded()
    assert (policy.spec.rate, policy.spec.cameras, policy.spec.history) == (10, {"top": (4, 2)}, 2)
    seen = Observation(
        time=0.5,
        position=np.array(HOME),
        images={"top": np.ones((2, 4, 3), np.uint8)},
        object_pose=np.arange(1.0, 8.0),
        instruction="Fold",
        earlier=(Observation(time=0.4, position=np.array(HOME)),),
    )
    assert policy.act(seen).tolist() == [list(HOME), [0.5, 48, 0.4, 4, 1, 2]]
