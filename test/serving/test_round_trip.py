"""Teleoperate the emulated arm, export, train in LeRobot, serve, and run the result everywhere."""

import json

import numpy as np
import pytest

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import to_radians
from simreal_ros.episodes.source import load_source
from simreal_ros.tables import read_table, write_table
from support import simreal
from support.emulator import CALIBRATION, CALIBRATION_FILE, emulated_arm
from support.lerobot_env import run_lerobot
from support.served import serving_checkpoint

pytestmark = [pytest.mark.lerobot, pytest.mark.readme, pytest.mark.timeout(900)]

INSTRUCTION = "Hover to the left"
SHOWN = np.array([0.6, -0.4, 0.1, 0.8, -0.7, 0.8])
"""The leader sways about this pose, which is far from both home and rest."""
SMALL = ("--camera-size", "64x48")

OPEN_AND_TRAIN = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.scripts.lerobot_train import main

root, report, *sys.argv[1:] = sys.argv[1:]
dataset = LeRobotDataset("local/demos", root=root, video_backend="pyav")
frames = [dataset[index] for index in range(0, len(dataset), 10)]
seen = {key: [frame[key].tolist() for frame in frames] for key in ("action", "observation.state")}
for key in dataset.meta.camera_keys:
    seen[key] = [[*frame[key].shape, float(frame[key].std())] for frame in frames]
seen["tasks"] = [frame["task"] for frame in frames]
seen |= {"episodes": dataset.num_episodes, "frames": len(dataset)}
with open(report, "w") as stream:
    json.dump(seen, stream)
main()
"""
TINY_ACT = """
    --policy.type=act --policy.device=cpu --policy.push_to_hub=false --policy.pretrained_backbone_weights=null
    --policy.dim_model=64 --policy.dim_feedforward=64 --policy.n_encoder_layers=1 --policy.use_vae=false
    --policy.chunk_size=20 --policy.n_action_steps=20 --policy.optimizer_lr=1e-3 --trackio.enable=false
    --dataset.repo_id=local/demos --dataset.video_backend=pyav --steps=20 --batch_size=4 --num_workers=0
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds ``demos``, the ``dataset`` made of them, what LeRobot has ``seen`` in it, and its ``run``."""
    folder = tmp_path_factory.mktemp("round-trip")
    times = np.arange(0, 600, 0.1)
    poses = SHOWN + 0.1 * np.sin(2 * times)[:, None]
    header = ["episode", "time", *(f"{joint}.{end}" for end in ("cmd", "pos") for joint in JOINTS)]
    write_table(
        folder / "hand.csv", header, [[0, t, *pose, *pose] for t, pose in zip(times, poses, strict=True)]
    )
    with emulated_arm(folder / "leader", "--play", folder / "hand.csv", "--units", "radians") as leader:
        simreal(
            *("teleop", "--hardware-type", "emulated", *SMALL, "--out", folder / "demos"),
            *("--leader-port", leader.link, "--leader-calibration", CALIBRATION_FILE),
            *("--episodes", 2, "--duration", 3, "--reset-time", 0.5, "--instruction", INSTRUCTION),
        )
    simreal("export", folder / "demos", "--out", folder / "dataset")
    paths = (f"--dataset.root={folder / 'dataset'}", f"--output_dir={folder / 'run'}")
    run_lerobot(
        "-c", OPEN_AND_TRAIN, folder / "dataset", folder / "seen", *TINY_ACT.split(), *paths, timeout=600
    )
    return folder


@pytest.fixture(scope="module")
def url(folder):
    """With no flags: units, rate and cameras all come from what export wrote."""
    with serving_checkpoint(folder / "run") as url:
        yield url


def test_lerobot_reads_the_frames_text_and_video(folder):
    seen = json.loads((folder / "seen").read_text())
    assert (seen["episodes"], set(seen["tasks"])) == (2, {INSTRUCTION})
    assert seen["frames"] == pytest.approx(2 * 3 * 30, abs=20)
    for key in ("action", "observation.state"):
        angles = to_radians(seen[key], "degrees", CALIBRATION)
        assert np.median(angles, axis=0) == pytest.approx(SHOWN, abs=0.15)
        assert np.ptp(angles[:, 0]) > 0.1
    for camera in ("top", "wrist"):
        for *shape, contrast in seen[f"observation.images.{camera}"]:
            assert shape == [3, 48, 64] and contrast > 0.02


@pytest.mark.parametrize("hardware_type", ["mujoco", "emulated"])
def test_the_checkpoint_drives_either_backend_to_what_it_was_shown(url, tmp_path, hardware_type):
    simreal(
        "up",
        "--hardware-type",
        hardware_type,
        "--policy",
        url,
        "--duration",
        6,
        "--record",
        tmp_path,
        *SMALL,
        "--deadline",
        30,
    )
    (episode,) = load_source(tmp_path).episodes
    assert (episode.metadata["backend"], episode.metadata["failure"]) == (hardware_type, None)
    assert episode.metadata["timing"]["calls"] > 1
    assert np.abs(episode.position[0] - SHOWN).max() > 0.5
    assert episode.position[-1] == pytest.approx(SHOWN, abs=0.3)


def test_a_rig_without_its_cameras_is_refused_before_the_arm_moves(url, tmp_path):
    done = simreal("up", "--policy", url, "--duration", 1, "--no-use-cameras", "--record", tmp_path, expect=2)
    assert "expects the top and wrist cameras; the rig offers no camera" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_panel_repeats_with_one_or_two_workers(url, tmp_path):
    for workers in (1, 2):
        simreal(
            *("panel", "--task", "reach", "--policy", url, "--seeds", 2, "--execution", "async"),
            *("--latency", 0.1, "--workers", workers, "--out", tmp_path / str(workers), "--no-report"),
        )
    assert (tmp_path / "1/scores.csv").read_text() == (tmp_path / "2/scores.csv").read_text()
    scores = read_table(tmp_path / "1/scores.csv")
    assert list(scores.text("failure")) == ["", ""] and set(scores.text("family")) == {"act"}
    assert (np.abs(scores.numbers("distance_closed")) > 0.005).all(), "the policy must have moved the arm"
