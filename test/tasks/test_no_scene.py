"""Tasks with no scene, and where the arm starts. test/nodes/test_task_start.py has them over ROS."""

import subprocess
import sys

import numpy as np
import pytest
import yaml

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import FOLDED, HOME, JOINTS
from simreal_ros.arm.kinematics import clearance
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.graph.options import GraphOptions
from simreal_ros.graph.plan import plan_graph
from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.policies.loading import load_policy
from simreal_ros.rig.episode import start_pose
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.task import Task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from support import SAMPLES
from support.episodes_in_twin import roll_out

SAMPLE = SAMPLES / "task-v2-no-scene.yaml"
FOLD = {"instruction": "Fold the towel.", "time_limit": 1}
PUSH = load_task("push").definition.model_dump()


def test_progress_is_the_share_of_stages_and_success_the_last():
    task = load_task(SAMPLE)
    assert (task.has_scene, task.time_limit, task.stages) == (False, 45, ("grasped", "lifted", "folded"))
    assert [task.stage_score(n) for n in range(4)] == [(0, False), (1 / 3, False), (2 / 3, False), (1, True)]
    assert Task(FOLD).stage_score(1) == (1, True)
    with pytest.raises(InputError, match="0 to 3"):
        task.stage_score(4)


def test_each_way_of_writing_a_key_gives_one_digest():
    named = {joint.upper(): angle for joint, angle in zip(JOINTS, FOLDED.tolist(), strict=True)}
    digests = {
        Task({**FOLD, "stages": stages, "arm_start": pose}).digest
        for stages in (["held", "done"], "held, done")
        for pose in ("Folded", FOLDED.tolist(), named)
    }
    assert len(digests) == 1 and Task({**FOLD, "stages": "held, done"}).digest not in digests


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"stages": ["held", "Held"]}, "stages.*same name"),
        ({"stages": list("abcdefghij")}, "stages.*at most 9"),
        ({"stages": "held,,done"}, "stages.1"),
        ({"arm_start": [0, -104, 96, 70, 0, 2]}, "arm_start.*shoulder_lift.*degrees"),
        ({"arm_start": [0, 0, 0]}, "arm_start.*3 angles"),
        ({"arm_start": {"gripper": 0}}, "arm_start.*shoulder_pan"),
        ({"arm_start": "up"}, "arm_start.*'folded'"),
        ({"object": {"shape": "box", "size": 0.03}}, "'kind' is missing"),
    ],
)
def test_a_bad_key_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        Task(FOLD | keys)


def test_it_loads_no_mujoco_and_starts_no_tracker(tmp_path):
    code = (
        "import sys, simreal_ros.rig.episode, simreal_ros.teleop.run\n"
        "from simreal_ros.tasks.loading import load_task\n"
        f"load_task({str(SAMPLE)!r}).digest\n"
        "assert 'mujoco' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    for task, tracked in ((str(SAMPLE), False), ("push", True)):
        options = GraphOptions(hardware_type="emulated", task=task)
        assert ("tracker" in [process.name for process in plan_graph(options, tmp_path)]) == tracked


def test_what_needs_a_scene_says_so(tmp_path):
    with pytest.raises(InputError, match=r"no scene.*simreal trials"):
        run_panel(tmp_path / "out", PanelRequest(task=str(SAMPLE), policies=["hold"]))
    assert not (tmp_path / "out").exists()


def test_an_episode_with_no_scene_lasts_its_limit_and_has_no_score():
    outcome = roll_out(World(load_twin("default"), Task(FOLD)), "hold")
    assert (outcome.duration, outcome.score, outcome.policy_failure) == (1, None, None)


@pytest.mark.parametrize("geometry", [DEFAULT_GEOMETRY, Geometry(table=0.01)])
def test_a_folded_start_that_computes_as_inside_the_table_begins_on_it_and_still(geometry):
    pose = np.array([-0.6, -1.68, 1.72, 1.3, 0.0, -0.15])
    assert clearance(pose)[0] < -0.005
    task = Task(PUSH | {"time_limit": 1, "arm_start": pose.tolist()})
    world = World(load_twin("default"), task, geometry=geometry)
    outcome = roll_out(world, load_policy("hold"))
    assert np.abs(outcome.trace.position - pose).max() < 0.2
    assert np.ptp(outcome.trace.position, axis=0).max() < 0.03
    assert 0 <= clearance(outcome.trace.position[0], geometry)[0] + 0.001 < 0.004


@pytest.mark.parametrize(
    ("pose", "floor", "words"),
    [
        ([0, -2.6, 1.6, 1, 0, 0], None, "shoulder_lift.*outside its limits"),
        (HOME.tolist(), 0.2, "below its floor"),
        ([0, -1.0, 1.69, 1.8, 0, 0], -1.0, "into itself"),
    ],
)
def test_a_start_that_the_arm_cannot_take_is_refused(pose, floor, words):
    with pytest.raises(InputError, match=f"arm_start.*{words}"):
        start_pose(Task(FOLD | {"arm_start": pose}), DEFAULT_CALIBRATION, ArmProfile(floor=floor))


def test_a_panel_refuses_such_a_start_before_it_makes_a_folder(tmp_path):
    (task := tmp_path / "mine.yaml").write_text(yaml.safe_dump(PUSH | {"arm_start": [0, -2.6, 1.6, 1, 0, 0]}))
    with pytest.raises(InputError, match=r"mine\.yaml: arm_start"):
        run_panel(tmp_path / "out", PanelRequest(task=str(task), policies=["hold"]))
    assert not (tmp_path / "out").exists()
