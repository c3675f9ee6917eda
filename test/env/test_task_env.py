"""The Gymnasium environment: its contract, and that its episode is a panel's."""

import contextlib
import inspect
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from simreal_ros import InputError, Observation, SimrealError
from simreal_ros.arm.geometry import driving
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.units import from_radians
from simreal_ros.panels.folder import Panel
from simreal_ros.policies.loading import load_policy
from simreal_ros.tasks.loading import load_task
from support import ROOT, SAMPLES
from support.emulator import CALIBRATION, CALIBRATION_FILE
from support.mirrored import write_mirror
from support.scores import command

SEEING = """
import numpy as np
from simreal_ros import PolicySpec

class Seeing:
    spec = PolicySpec(rate=10, cameras={"front": (32, 24), "hand": (16, 12)})

    def reset(self, seed):
        pass

    def act(self, observation):
        front, hand = (observation.images[name].mean() / 255 for name in ("front", "hand"))
        return observation.position + [front, 0, -hand / 4, 0, 0, 0]
"""


@pytest.fixture
def make():
    with contextlib.ExitStack() as stack:
        yield lambda **given: stack.enter_context(
            gymnasium.make("simreal_ros.env:simreal_ros/Task-v0", **given)
        )


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_mirror(Path("mirror"), time_limit=0.5)
    return {key: Path(f"mirror/{key}.yaml") for key in ("task", "twin", "bench")}


def play(env, seed, act):
    """Each step's reward and info."""
    (observation, _), steps, done = env.reset(seed=seed), [], False
    while not done:
        observation, reward, done, truncated, info = env.step(act(observation))
        assert observation in env.observation_space and not truncated
        steps.append((reward, info))
    return steps


def acting(policy, seed, rate):
    """A policy of ours, one action at a time."""
    policy.reset(seed)
    queue, times = [], iter(np.arange(10_000) / rate)

    def act(seen):
        now = next(times)
        if not queue:
            pose = seen.get("environment_state")
            observation = Observation(
                time=now,
                position=seen["agent_pos"].astype(float),
                images=seen.get("pixels", {}),
                object_pose=None if pose is None else pose.astype(float),
            )
            queue.extend(np.atleast_2d(policy.act(observation)))
        return queue.pop(0)

    return act


def assert_as_in_the_panel(env, name, task, *flags):
    command("panel", "--policy", name, *flags, "--seeds", 2, "--workers", 1, "--no-report", "--out", "panel")
    panel = Panel(Path("panel"))
    for run, result in panel.results.items():
        with driving(panel.plan.setup.geometry):
            policy = load_policy(name, task=load_task(task))
            *before, (reward, info) = play(env, run.seed, acting(policy, run.seed, policy.spec.rate))
        assert len(before) + 1 == env.get_wrapper_attr("_max_episode_steps")
        assert not any(reward or info["is_success"] for reward, info in before)
        assert (info["is_success"], info["failure"]) == (result.success, str(result.failure or ""))
        assert reward == pytest.approx(result.progress, abs=1e-4)
        assert info["metrics"] == pytest.approx(
            {key: getattr(result, key) for key in info["metrics"]}, abs=1e-4
        )
    return list(panel.results.values())


@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized space")
def test_it_passes_gymnasiums_checker(make, mirror):
    env = make(**mirror, cameras={"front": (32, 24)}, object_pose=True, render_mode="rgb_array")
    check_env(env.unwrapped)


def test_its_arguments_are_those_that_the_docs_list(make):
    (row,) = re.findall(r"Task-v0.*? \| (.*)", (ROOT / "docs/api.md").read_text())
    assert re.findall(r"\w+", row) == list(inspect.signature(type(make(cameras={}).unwrapped)).parameters)


def test_a_grasp_scores_as_in_a_panel(make, mirror):
    env = make(task="pick_place", cameras={}, object_pose=True, units="radians")
    results = assert_as_in_the_panel(env, "scripted", "pick_place", "--task", "pick_place")
    assert all(result.success for result in results)


def test_a_policy_that_steers_by_the_benchs_cameras_scores_as_in_a_panel(make, mirror):
    Path("seeing.py").write_text(SEEING)
    cameras = {"front": (32, 24), "hand": (16, 12)}
    env = make(**mirror, calibration=CALIBRATION_FILE, cameras=cameras, units="radians", rate=10)
    flags = [f"--{key}={path}" for key, path in (mirror | {"calibration": CALIBRATION_FILE}).items()]
    results = assert_as_in_the_panel(env, "seeing.py:Seeing", "mirror/task.yaml", *flags)
    assert all(abs(result.distance_closed) > 0.02 for result in results)


def test_the_cameras_are_the_benchs_unless_named(make, mirror):
    def shapes(env):
        return {name: space.shape for name, space in env.observation_space["pixels"].items()}

    assert shapes(make(**mirror)) == {"front": (480, 640, 3), "hand": (240, 320, 3)}
    assert shapes(make(task="reach")) == {"top": (480, 640, 3), "wrist": (480, 640, 3)}
    assert list(make(**mirror, cameras={"Front": [32, 24]}).reset()[0]["pixels"]) == ["Front"]


@pytest.mark.parametrize("units", ["degrees", "percent", "ticks"])
def test_states_and_actions_are_in_the_given_units(make, mirror, units):
    env = make(task=mirror["task"], cameras={}, calibration=CALIBRATION_FILE, units=units)
    goal, seen = from_radians(HOME + 0.2, units, CALIBRATION), []
    play(env, 0, lambda observation: seen.append(observation["agent_pos"]) or goal)
    assert goal.astype(np.float32) in env.action_space
    assert (goal - seen[-1]) / (goal - seen[0]) == pytest.approx(np.zeros(6), abs=0.25)


def test_unseeded_episodes_differ_and_say_their_seed(make):
    env = make(task="reach", cameras={}, object_pose=True)
    (first, info), (second, _) = env.reset(), env.reset()
    assert not np.allclose(first["environment_state"], second["environment_state"])
    assert env.reset(seed=info["seed"])[0]["environment_state"] == pytest.approx(first["environment_state"])


def test_after_an_action_that_is_not_finite_the_arm_holds_for_that_episode(make, mirror):
    env = make(task=mirror["task"], cameras={}, units="radians")
    toward = HOME + np.array([-0.5, 0, 0, 0, 0, 0])
    actions = iter([np.full(6, np.nan), *[toward] * 100])
    _, failed = play(env, 0, lambda _: next(actions))[-1]
    _, moved = play(env, 0, lambda _: toward)[-1]
    assert "NaN" in failed["failure"] and not moved["failure"]
    assert abs(failed["metrics"]["distance_closed"]) < 0.01 < abs(moved["metrics"]["distance_closed"])
    with pytest.raises(SimrealError, match="Call reset"):
        env.step(toward)
    env.reset()
    with pytest.raises(InputError, match=r"shape \(2, 6\)"):
        env.step([toward, toward])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"task": SAMPLES / "task-v2-no-scene.yaml"}, "has no scene"),
        ({"cameras": {"side": (32, 24)}}, "no camera side, only top, wrist"),
        ({"cameras": ["top"]}, "cameras are like"),
        ({"cameras": {"top": 32}}, "cameras are like"),
        ({"units": "degree"}, "degrees"),
        ({"rate": 0}, "Hz"),
        ({"twin": "absent.yaml"}, "no twin file"),
    ],
)
def test_bad_arguments_are_refused_by_name(make, given, words):
    with pytest.raises(InputError, match=words):
        make(**given)
