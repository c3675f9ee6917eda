import contextlib

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import HOME, JOINTS
from simreal_ros.arm.profile import ArmProfile, profile_path
from simreal_ros.episodes.source import load_source
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.bench import load_bench, save_bench
from support import simreal, wait_for
from support.camera_bench import cluttered_bench
from support.episodes_in_twin import roll_out, world_of
from support.graph import Probe, background, seconds
from support.motion import trajectory

SIGHTED = """
from simreal_ros.policies.protocol import PolicySpec

class Sighted:
    spec = PolicySpec(rate=10, cameras={"top": (64, 48), "wrist": (32, 24), "front": (32, 24)})

    def reset(self, seed):
        pass

    def act(self, seen):
        light = [image.astype(float).mean() for image in seen.images.values()]
        return [light[0] * 7 % 0.4, -0.9, 0.45, 1.3, light[1] * 7 % 0.4, light[2] * 7 % 0.4]
"""


def panel_ticks(policy, task, seed, profile=None):
    ticks = []
    roll_out(world_of(task), policy, seed, watch=ticks.append, profile=profile)
    return ticks


def assert_same(episode, ticks):
    assert np.array_equal(episode.position[: len(ticks)], [tick.state.position for tick in ticks])
    assert np.array_equal(episode.command, [tick.applied for tick in ticks])
    assert np.ptp(episode.position, axis=0).max() > 0.1


def test_the_graph_in_lockstep_equals_a_panel_bit_for_bit_and_loses_nothing(tmp_path):
    flags = ["--task", "pick_place", "--policy", "scripted:skill=0.8", "--seed", 5, "--episodes", 2]
    profile = ArmProfile(home=dict(zip(JOINTS, (HOME + 0.1).tolist(), strict=True)), floor=0.03)
    files.write_json(calibration := tmp_path / "arm.json", DEFAULT_CALIBRATION.to_dict())
    files.write_yaml(profile_path(calibration), profile.model_dump())
    flags += ["--calibration", calibration, "--record", tmp_path / "bags"]
    simreal("up", "--lockstep", "--no-use-cameras", *flags)
    episodes = load_source(tmp_path / "bags").episodes
    assert [episode.metadata["seed"] for episode in episodes] == [5, 6]
    for episode in episodes:
        assert_same(
            episode, panel_ticks("scripted:skill=0.8", "pick_place", episode.metadata["seed"], profile)
        )


@pytest.mark.end_to_end
def test_a_camera_policy_sees_the_same_pixels_in_lockstep_as_in_a_panel(tmp_path):
    if problem := gl_problem():
        pytest.skip(problem)
    (source := tmp_path / "sighted.py").write_text(SIGHTED)
    save_bench(bench := tmp_path / "bench.yaml", cluttered_bench(0))
    flags = ["--task", "reach", "--seed", 1, "--bench", bench, "--policy", f"{source}:Sighted"]
    simreal("up", "--lockstep", *flags, "--record", tmp_path / "bags")
    ticks = []
    with contextlib.closing(
        World(load_twin("default"), load_task("reach"), bench=load_bench(bench))
    ) as world:
        roll_out(world, f"{source}:Sighted", 1, watch=ticks.append)
    assert_same(load_source(tmp_path / "bags").episodes[0], ticks)


def test_bare_commands_and_trajectories_step_the_twin_and_its_clock(tmp_path):
    from rosgraph_msgs.msg import Clock

    with background(tmp_path, "up", "--lockstep", "--no-use-cameras", "--task", "reach"), Probe() as probe:
        clock, start = probe.collect(Clock, "/clock"), seconds(probe.connect().states[-1])
        wait_for(lambda: clock)

        def has_reached(time):
            return (
                seconds(probe.states[-1]) > time - 1e-6 and clock[-1].clock == probe.states[-1].header.stamp
            )

        for _ in range(6):
            probe.command_bare(HOME + 0.02)
        wait_for(lambda: has_reached(start + 0.2) and len(probe.applied) == 6)
        assert seconds(probe.states[-1]) == pytest.approx(start + 0.2)

        message = trajectory((1.0, [0.32]), names=["shoulder_pan"])
        message.header.stamp = clock[-1].clock
        probe.publish("follower/arm_trajectory_controller/joint_trajectory", message)
        wait_for(lambda: has_reached(start + 1.2) and len(probe.applied) >= 36)
        pans = [goal.position[0] for goal in probe.applied.copy()]
        assert pans[5:36] == pytest.approx(np.linspace(0.02, 0.32, 31))
