"""`simreal view`, read back from the file that it writes."""

import importlib.metadata
import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simreal_ros.arm.geometry import Geometry, Zeros
from simreal_ros.arm.kinematics import link_poses
from simreal_ros.cli import main
from simreal_ros.episodes.bags.messages import decode_picture
from simreal_ros.episodes.source import load_source
from simreal_ros.sysid.replay import replay
from simreal_ros.twin.file import load_twin
from support import SAMPLES
from support.datasets import picture_number, write_recording
from support.panels import run_quick, workspace
from support.viewer import Saved

GEOMETRY = Geometry(zeros=Zeros(elbow_flex=0.3, wrist_roll=-1.0), table=-0.02)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.setenv("CI", "true")  # as the viewer will


@pytest.fixture
def view(tmp_path, capsys):
    def run(*arguments):
        assert main(["view", *map(str, arguments), "--out", str(tmp_path / "view.rrd"), "--json"]) == 0
        return Saved(tmp_path / "view.rrd"), json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    for number in (0, 1):
        write_recording(
            folder / f"episode_{number:06}",
            seed=number,
            namespaces=("/real", "/sim"),
            cameras=("top", "wrist"),
            seen_from=10,
            geometry=GEOMETRY.model_dump(),
            policy="secret-checkpoint",
            instruction="Lift the *red* cube",
        )
    return folder


def test_every_link_is_drawn_where_the_kinematics_put_it(view, pair):
    from simreal_ros.view.scene import link_paths

    saved, _ = view(pair)
    expected = link_poses(np.vstack([one.position for one in load_source(pair).episodes]), GEOMETRY)
    place, turn = np.zeros(3), Rotation.identity()
    for number, path in enumerate(link_paths("arm")):
        place = place + turn.apply(saved.series(path, "Transform3D:translation")[1])
        turn = turn * Rotation.from_quat(saved.series(path, "Transform3D:quaternion")[1])
        assert place == pytest.approx(expected[:, number, :, 3], abs=1e-5), path
        assert turn.as_matrix() == pytest.approx(expected[:, number, :, :3], abs=1e-5), path


def test_episodes_follow_each_other_with_their_angles_pictures_and_object_in_step(view, pair):
    saved, result = view(pair)
    second, start = load_source(pair).episodes[1], result["episodes"][1]["start"]
    assert start > 1.49 and result["cameras"] == ["top", "wrist"]
    for series, times, angles in (
        ("measured", second.time, second.position[:, 2]),
        ("commanded", second.command_time[:-1], second.command[:-1, 2]),
        ("twin", second.time, second.position[:, 2] + 0.01),
    ):
        assert np.interp(start + times, *saved.angles("elbow_flex", series)) == pytest.approx(
            angles, abs=1e-4
        )
    times, pictures = saved.series("/cameras/top", "EncodedImage:blob")
    seen, places = saved.series("/scene/arm/object", "Transform3D:translation")
    at = np.searchsorted(times, start + 0.5)
    assert picture_number(decode_picture(bytes(pictures[at]))) == 15
    assert places[np.abs(seen - times[at]).argmin()][0] == pytest.approx(0.15)
    assert saved.captions[1].startswith("Episode 1 (emulated): Lift the *red* cube.")
    assert "secret" not in saved.text and pair.name not in saved.text


def test_a_twins_prediction_is_the_ghost(view):
    source = SAMPLES / "recording-v1"
    assert not any("twin" in path for path in view(source)[0].paths)
    saved, _ = view(source, "--twin", "stock")
    predicted = replay(load_twin("stock"), load_source(source))[0]
    assert saved.angles("shoulder_lift", "twin")[1] == pytest.approx(predicted[:, 1])
    assert "/scene/twin/base/shoulder" in saved.paths and "'stock'" in saved.captions[0]


def test_a_long_source_is_thinned_and_a_longer_one_refused(view, pair, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("simreal_ros.view.recorded.MAX_PICTURES", 20)
    times, _ = view(pair)[0].series("/cameras/wrist", "EncodedImage:blob")
    assert len(times) == 10 and times[-1] > 4
    monkeypatch.setattr("simreal_ros.view.recorded.MAX_FRAMES", 299)
    before = (tmp_path / "view.rrd").read_bytes()
    assert main(["view", str(pair), "--out", str(tmp_path / "view.rrd")]) == 2
    assert "--episodes" in capsys.readouterr().err and (tmp_path / "view.rrd").read_bytes() == before


def test_a_panels_episode_runs_again(view, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(workspace(tmp_path))
    monkeypatch.setattr("simreal_ros.cli.view._PANEL_PICTURES", (32, 24))
    run_quick(tmp_path / "panel", ["scripted"], 2)
    assert main(["view", "panel"]) == 2 and "--seed, from 0 to 1" in capsys.readouterr().err
    saved, _ = view("panel", "--seed", 1)
    assert saved.captions[0].startswith("scripted, seed 1, progress") and "/scene/arm/object" in saved.paths
    assert np.ptp(saved.angles("shoulder_lift", "measured")[1]) > 0.1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["view", "pair", "--out", "view.mp4"], "end in .rrd"),
        (["view", "pair", "--seed", "1"], "is for a panel"),
        (["view", "pair", "--out", "pair/episode_000000/metadata.yaml/view.rrd"], "Cannot write"),
        (["up", "--view-file", "pair"], "end in .rrd"),
    ],
)
def test_bad_flags_are_refused(pair, tmp_path, monkeypatch, capsys, arguments, words):
    shutil.copytree(pair, tmp_path / "pair")
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize(
    "line",
    ["view x", "up --view", "ab --out x --view", "teleop --view", "trials x --hardware-type mujoco --view"],
)
def test_without_rerun_each_command_names_the_extra_before_it_starts(line, tmp_path, monkeypatch, capsys):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.chdir(tmp_path)
    importlib.import_module(f"simreal_ros.cli.{line.split()[0]}")
    monkeypatch.setattr(importlib.metadata, "version", absent)
    assert main(line.split()) == 2 and "[view]" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
