import dataclasses
import shutil

import numpy as np
import pytest

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.episodes.source import load_source
from simreal_ros.mirror.cameras.footage import find_footage
from simreal_ros.mirror.cameras.mount import SURELY_FIXED, SURELY_WRIST, moving_share
from simreal_ros.mirror.cameras.recover import recover_cameras
from simreal_ros.mirror.cameras.wrist.fit import fit_wrist
from simreal_ros.mirror.cameras.wrist.model import degrees_apart
from simreal_ros.report import cameras as words
from simreal_ros.twin.file import load_twin
from support import wrist_footage as known

MOTIONS = [known.Waving(seed) for seed in range(4)]
LATE, FROZEN = 1, 3


def filmed(episode, time):
    moment = {LATE: time - 0.9, FROZEN: 0.0}.get(episode, time - known.LAG)
    return known.wrist_picture(MOTIONS[episode].at(moment))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Its cameras' names are the wrong way round."""
    cameras = {"Top": filmed, "wrist": lambda episode, time: known.fixed_picture(MOTIONS[episode].at(time))}
    return known.write_dataset(tmp_path_factory.mktemp("waving") / "dataset", MOTIONS, cameras)


@pytest.fixture(scope="module")
def recovered(dataset):
    copy = shutil.copytree(dataset, dataset.with_name("partly-downloaded"))
    shutil.rmtree(copy / "videos" / "observation.images.wrist")
    mistaken = DEFAULT_GEOMETRY.model_copy(update={"jaws_meet": DEFAULT_GEOMETRY.jaws_meet + 0.1})
    return recover_cameras(load_source(copy), mistaken, find_jaws_meet=True)


def test_mounts_are_told_by_pictures_and_not_by_names(dataset):
    top, wrist = find_footage(load_source(dataset))
    assert moving_share(top, DEFAULT_GEOMETRY) > SURELY_WRIST
    assert moving_share(wrist, DEFAULT_GEOMETRY) < SURELY_FIXED


def test_a_squeezed_fisheye_on_a_rolled_hand_is_recovered(recovered):
    camera = recovered.cameras[0]
    found = camera.calibration
    assert camera.mount == found.mount == "wrist"
    assert found.focal == pytest.approx(known.FOCAL, rel=0.05)
    assert found.lag == pytest.approx(known.LAG, abs=0.01)
    assert recovered.roll_zero == pytest.approx(known.ROLL_ZERO, abs=np.radians(4))
    assert np.linalg.norm(found.position - known.POSITION) < 0.008
    assert degrees_apart(found.rotation, known.ROTATION) < 4
    assert camera.held_out_pixels < 1


def test_the_jaws_in_the_picture_show_where_they_meet(recovered):
    geometry = recovered.applied_to(load_twin("default")).geometry
    assert geometry.jaws_meet == pytest.approx(DEFAULT_GEOMETRY.jaws_meet, abs=np.radians(3))
    assert geometry.zeros.wrist_roll == recovered.roll_zero


def test_late_frozen_and_missing_videos_are_reported_and_left_out(recovered):
    top, wrist = recovered.cameras
    assert top.inconsistent == (LATE, FROZEN)
    assert [clip.episode.index for clip in top.footage.clips] == [0, 2]
    text = "\n".join(block for block in words.as_text(recovered.cameras) if isinstance(block, str))
    assert "inconsistent" in text and "top=SOURCE,mount=wrist" in text and "wrist: It has no video" in text
    result = words.as_json(recovered.cameras)
    assert result["top"]["direction"] == pytest.approx(known.ROTATION[:, 2], abs=0.07)
    assert [result["wrist"][key] for key in ("position", "direction", "focal")] == [None] * 3
    assert wrist.footage.missing == (0, 1, 2, 3)


def fit_without_jaws(folder, motions):
    def draw(episode, time):
        return known.wrist_picture(motions[episode].at(time), jaws=False)

    [footage] = find_footage(
        load_source(known.write_dataset(folder / "dataset", motions, {"wrist": draw}, 2.3))
    )
    return fit_wrist(footage, DEFAULT_GEOMETRY)


def test_with_no_jaws_in_view_the_side_is_left_open(tmp_path):
    fit = fit_without_jaws(tmp_path, MOTIONS[:2])
    assert fit.roll is None and "not determined" in fit.camera.doubts[0]
    assert fit.camera.calibration.focal == pytest.approx(known.FOCAL, rel=0.05)


def test_a_hand_that_only_rolls_places_no_camera(tmp_path):
    rolling = [dataclasses.replace(motion, swing=(0, 0, 0, 0, 0.5, 0)) for motion in MOTIONS[:2]]
    fit = fit_without_jaws(tmp_path, rolling)
    assert fit.camera.calibration is None and "Record more" in fit.camera.doubts[0]


def test_pictures_far_apart_are_the_same_as_when_read_in_turn(dataset):
    clip = find_footage(load_source(dataset))[0].clips[2]
    every, wanted = list(clip.pictures(range(len(clip.time)))), [0, 3, 60, 61, 130]
    assert np.array_equal(list(clip.pictures(wanted)), [every[number] for number in wanted])


def test_a_damaged_video_is_said_and_is_not_fatal(dataset, tmp_path, caplog):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    for video in copy.glob("videos/**/*.mp4"):
        video.write_bytes(video.read_bytes()[:500])
    cameras = recover_cameras(load_source(copy), DEFAULT_GEOMETRY).cameras
    assert [camera.calibration for camera in cameras] == [None, None] and "damaged" in caplog.text
