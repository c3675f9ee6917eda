"""What holds for every built-in task and policy, and that one more takes one file."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from simreal_ros import tasks
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, driving
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.policies import builtin
from simreal_ros.policies.loading import load_policy
from simreal_ros.policies.loop import PolicyLoop
from support import ROOT
from support.episodes_in_twin import roll_out, world_of
from support.sensors import Sensors


@pytest.mark.parametrize("task", tasks.BUILT_IN)
def test_doing_nothing_does_no_task(task):
    assert world_of(task).task.name == task
    score = roll_out(world_of(task), "hold").score
    assert not score.success and score.progress < 0.02


@pytest.mark.parametrize("policy", builtin.BUILT_IN)
def test_a_policy_runs_and_repeats(policy):
    first, again = (roll_out(world_of("reach"), policy, seed=3) for _ in range(2))
    assert first.failure is None
    np.testing.assert_array_equal(first.trace.position, again.trace.position)


@pytest.mark.parametrize(
    ("name", "task", "revision", "mean_place"),
    [
        ("sweep", "reach", 1, (0.22122, 0.01631, 0.32975)),
        ("scripted:skill=0.6", "reach", 1, (0.16243, 0.06841, 0.10116)),
        ("scripted:skill=0.6", "push", 1, (0.15704, 0.05537, 0.0559)),
        ("scripted:skill=0.6", "pick_place", 1, (0.16271, 0.03806, 0.07887)),
    ],
)
def test_actions_change_only_with_the_revision(name, task, revision, mean_place):
    """If this fails, raise the policy's revision, so that no panel mixes its old scores with new ones."""
    task, sensors = world_of(task).task, Sensors()
    sensors.pose = task.start(1).pose
    loop = PolicyLoop(policy := load_policy(name, task=task), simulated_time=True)
    with driving(RELEASE_GEOMETRY):
        loop.reset(1)
        places, _ = gripper_pose(np.array(sensors.run(loop, 240)))
    assert (policy.revision, *places.mean(axis=0)) == pytest.approx((revision, *mean_place), abs=1e-4)


def test_a_contributor_adds_one_file_for_each(tmp_path):
    for folder in ("simreal_ros", "config"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "package.xml", tmp_path)
    shutil.copy(ROOT / "examples/line_task.py", tmp_path / "config/tasks/over_the_line.py")
    shutil.copy(ROOT / "examples/stand_task.yaml", tmp_path / "config/tasks/stand.yaml")
    shutil.copy(ROOT / "examples/wave_policy.py", tmp_path / "simreal_ros/policies/builtin/wave.py")

    def panel(*flags):
        command = [sys.executable, "-m", "simreal_ros", "panel", *flags]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    assert all(name in panel("--help") for name in ("over_the_line,", "stand,", "wave,"))
    flags = ["--task=over_the_line", "--policy=wave", "--seeds=1", "--out=panel", "--no-report", "--json"]
    found = json.loads(panel(*flags))
    assert found["task"] == "over_the_line" and not found["policies"]["wave"]["failures"]
