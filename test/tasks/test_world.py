import math

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.tasks.factors import FACTORS, VARIANTS, Perturbation, select_factors
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.perturbed_world import PerturbedWorld
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.tracker import ObjectTracker
from support import SAMPLES
from support.episodes_in_twin import roll_out, world_of

needs_gl = pytest.mark.skipif(bool(gl_problem()), reason="needs OpenGL")
SEEN = [name for name in FACTORS if Perturbation(name, 1).is_only_seen]
FELT = [name for name in FACTORS if name not in (*SEEN, "instruction")]
SIZE = (160, 120)


def perturbed(factor, level, seed=0, task="pick_place"):
    world = PerturbedWorld(load_twin("default"), world_of(task).task, Perturbation(factor, level, seed))
    world.reset(seed)
    return world


def path_in(world):
    trace = roll_out(world, "scripted", task=world_of("pick_place").task).trace
    return np.hstack([trace.position, trace.pose])


@pytest.fixture(scope="module")
def usual_path():
    return path_in(world_of("pick_place"))


def test_an_episode_does_not_depend_on_the_one_before(usual_path):
    roll_out(world_of("pick_place"), "sweep", seed=5)
    assert np.array_equal(path_in(world_of("pick_place")), usual_path)


def test_the_scene_has_settled_on_its_start_at_time_zero():
    world = world_of("push")
    world.reset(4)
    first = world.object_pose()
    assert world.time == 0
    assert first == pytest.approx(world.task.start(4).pose, abs=1e-4)
    world.advance(2)
    assert world.object_pose() == pytest.approx(first, abs=1e-5)


def test_a_grasp_holds_by_friction_alone():
    assert world_of("pick_place").model.neq == 0
    slippery = perturbed("friction", 1)
    slippery.model.geom("object").friction[0] = 1e-4
    assert roll_out(slippery, "scripted").score.lift < 0.01


@pytest.mark.parametrize("factor", FELT)
def test_a_physical_factor_changes_the_episode_and_its_level_zero_does_not(factor, usual_path):
    assert path_in(perturbed(factor, 0)) == pytest.approx(usual_path, abs=1e-6)
    assert np.abs(path_in(perturbed(factor, 1)) - usual_path).max() > 1e-3


@pytest.mark.parametrize("factor", SEEN)
def test_a_visual_factor_leaves_the_physics_alone(factor, usual_path):
    """Panels rely on this, to spare a policy without cameras those runs."""
    assert np.array_equal(path_in(perturbed(factor, 1)), usual_path)


@needs_gl
@pytest.mark.parametrize("factor", SEEN)
def test_a_visual_factor_changes_the_picture_more_at_each_level(factor):
    pictures = []
    for level in (0, 0.25, 1, 1):
        world = perturbed(factor, level)
        pictures.append(world.image("top", SIZE).astype(int))
        world.close()
    usual = world_of("pick_place")
    usual.reset(0)
    none, mild, severe, _ = (np.abs(picture - usual.image("top", SIZE)).mean() for picture in pictures)
    assert 0 == none < mild < severe
    assert np.array_equal(pictures[2], pictures[3])


def test_a_perturbed_start_lies_that_far_outside_the_usual_range():
    region = world_of("push").task.definition.start
    for seed in range(8):
        place = perturbed("object_pose", 0.5, seed).object_pose()[:2]
        assert math.dist(place, np.clip(place, *zip(region.x, region.y, strict=True))) == pytest.approx(
            0.05, abs=1e-3
        )


def test_the_instruction_ramp_walks_down_the_rewordings():
    task = world_of("pick_place").task
    heard = [perturbed("instruction", level).instruction for level in (0, 0.25, 0.5, 0.75, 1)]
    assert heard == [task.instruction, *task.definition.rewordings]


def test_latency_delays_a_goal_by_that_long():
    def moves_at(world):
        world.advance(0.5)
        world.write(HOME + np.eye(6)[0] * 0.3)
        while world.read().position[0] < 0.05:
            world.advance(0.01)
        return world.time

    assert moves_at(perturbed("latency", 0.5)) - moves_at(perturbed("latency", 0)) == pytest.approx(
        0.3, abs=0.011
    )


def test_a_drifted_encoder_hides_the_drift_from_the_policy_and_not_from_the_scorer():
    ticks = []
    rollout = roll_out(perturbed("encoder_drift", 1, task="reach"), "hold", watch=ticks.append)
    assert abs(ticks[-1].state.position[0]) < math.radians(2)
    assert abs(rollout.trace.position[-1, 0]) == pytest.approx(math.radians(8), abs=math.radians(2))


def test_a_shove_slides_a_free_object_by_its_amount():
    poses = roll_out(perturbed("shove", 0.5), "hold").trace.pose
    assert np.array_equal(poses[0, :2].round(4), poses[20, :2].round(4))
    assert math.dist(poses[0, :2], poses[-1, :2]) == pytest.approx(0.04, abs=0.01)


def test_layers_and_factors_can_be_chosen_and_variants_are_visual():
    assert select_factors(["Mass,decision"]) == [
        *("object_pose", "object_size", "object_colour", "object_shape", "instruction", "mass")
    ]
    assert all(variant.is_only_seen for variant in VARIANTS.values())


@needs_gl
def test_the_tracker_reads_the_marker_that_a_task_draws(tmp_path):
    path = tmp_path / "marked.yaml"
    path.write_text(
        (SAMPLES / "task-v1.yaml").read_text().replace("cylinder, size: [0.028, 0.035]", "box, size: 0.04")
    )
    world, task = world_of(path), load_task(path)
    world.reset(2)
    pose = ObjectTracker(rendered_camera(), task.target).locate(world.image("top"))
    assert pose[:2] == pytest.approx(task.start(2).pose[:2], abs=0.003)
    assert abs(pose[3:] @ task.start(2).pose[3:]) > math.cos(math.radians(5) / 2)
