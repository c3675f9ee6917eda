"""``simreal serve`` against LeRobot's own control loop, on tiny checkpoints of each kind."""

import subprocess

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.units import from_radians
from simreal_ros.policies.loading import load_policy
from support import ROOT
from support.lerobot_env import lerobot_environ, lerobot_python, run_lerobot
from support.sensors import Sensors
from support.served import serving_checkpoint

pytestmark = [pytest.mark.lerobot, pytest.mark.timeout(900)]

NAMES = ("act", "act-ensemble", "act-lora", "diffusion", "vqbet", "smolvla", "pi0", "groot")
SEED, PROMPT, TICKS = 5, "pick the cube", 12
POSITIONS = HOME + np.random.default_rng(0).normal(0, 0.2, (TICKS, 6))
IMAGES = np.random.default_rng(1).integers(0, 256, (TICKS, 48, 64, 3), dtype=np.uint8)


class Recorded(Sensors):
    def image(self, camera):
        return IMAGES[self.tick]

    def next_action(self, loop):
        self.position = POSITIONS[self.tick]
        (goal,) = self.run(loop, 1)
        assert loop.failure is None
        return from_radians(goal, "degrees")


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    states = from_radians(POSITIONS, "degrees").astype(np.float32)
    np.savez(folder / "observations.npz", **{"observation.state": states, "observation.images.front": IMAGES})
    run_lerobot("-m", "support.tiny_checkpoints", folder, *NAMES, cwd=ROOT / "test", timeout=600)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_interleaved_clients_each_get_what_lerobots_own_loop_gives(checkpoints, start, name):
    expected = np.load(checkpoints / f"{name}.npy")
    flags = ("--rate", 30, "--units", "degrees", "--camera", "front=top", "--image-size", "64x48")
    module = "support.tiny_backbones" if name == "pi0" else "simreal_ros"
    with serving_checkpoint(checkpoints / name, *flags, module=module) as url:
        loops = [start(load_policy(url), seed=seed, instruction=PROMPT) for seed in (SEED, SEED + 1, SEED)]
        rigs = [Recorded() for _ in loops]
        ticks = [[rig.next_action(loop) for rig, loop in zip(rigs, loops, strict=True)] for _ in range(TICKS)]
        first, other_seed, twin = np.swapaxes(ticks, 0, 1)
        loops[0].reset(SEED, PROMPT)
        rig = Recorded()
        again = [rig.next_action(loops[0]) for _ in range(TICKS)]
    assert first == pytest.approx(expected, abs=1e-3)
    assert np.ptp(expected, axis=0).max() > 0.1, "the actions must vary, or the comparison shows nothing"
    assert (first == twin).all() and (first == again).all()
    assert (first == other_seed).all() == name.startswith("act")
    assert loops[0].timing()["calls"] == (TICKS if name == "act-ensemble" else TICKS / 4)
    assert (loops[0].spec.family, loops[0].spec.repeatable) == (name.partition("-")[0], True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--rate 30 --units radians", "expects degrees, as its training states reach 110"),
        ("--rate 30 --units percent", "expects degrees"),
        ("--rate 30 --device nonsense", "LeRobot cannot run"),
    ],
)
def test_a_wrong_flag_is_refused(checkpoints, flags, words):
    command = [
        lerobot_python(),
        "-m",
        "simreal_ros",
        "serve",
        checkpoints / "act",
        "--camera=front=top",
        "--port=0",
    ]
    done = subprocess.run(
        [*command, *flags.split()], env=lerobot_environ(), capture_output=True, text=True, timeout=200
    )
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False), (
        done.stderr
    )
