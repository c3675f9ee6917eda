import dataclasses
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import link_poses
from simreal_ros.episodes.episode import Episode
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras import recover
from simreal_ros.mirror.cameras.aids import CameraAids
from simreal_ros.mirror.cameras.fixed import place
from simreal_ros.mirror.cameras.fixed.clicks import Click, fingertip, read_clicks, shots_to_click
from simreal_ros.mirror.cameras.fixed.shape import arm_shape
from simreal_ros.mirror.cameras.footage import Clip, Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.report.clicks import write_clicks_page
from simreal_ros.sysid.excitation import RATE, plan_camera_tour
from simreal_ros.vision.calibration import CameraCalibration
from support.browser import CHROMIUM, browser_tab

SIZE, LAG_FRAMES = (240, 180), 3
CLUTTER = cv2.resize(np.random.default_rng(0).integers(60, 200, (24, 32, 3), np.uint8), SIZE)


def camera_at(position):
    forward = np.subtract([0.17, 0, 0.16], position)
    turn = Rotation.align_vectors([forward, [0, 0, -1]], [[0, 0, 1], [0, 1, 0]], [1e6, 1])[0]
    matrix = np.array([[200, 0, 119.5], [0, 200, 89.5], [0, 0, 1]])
    return CameraCalibration.from_opencv(SIZE, matrix, np.zeros(5), turn.as_matrix(), position)


CAMERA, MOVED = camera_at([0.5, 0.3, 0.45]), camera_at([0.4, 0.45, 0.3])


@dataclasses.dataclass
class Painted:
    """The arm's pieces from far to near, in shades of one colour. The hand is rolled from its reading."""

    camera: CameraCalibration | None
    position: np.ndarray

    def frames(self, rows):
        shape = arm_shape()
        shown = self.position[np.maximum(np.subtract(rows, LAG_FRAMES), 0)] + [0, 0, 0.03, 0, 1.5, 0]
        for corners in shape.corners.placed(link_poses(shown, DEFAULT_GEOMETRY)):
            picture = CLUTTER.copy()
            if self.camera:
                pixels, depth = self.camera.project(corners), self.camera.to_optical(corners)[:, 2]
                for piece in sorted(shape.pieces, key=lambda piece: -depth[piece].mean()):
                    hull = cv2.convexHull(np.round(16 * pixels[piece]).astype(np.int32))
                    cv2.fillConvexPoly(picture, hull, (150 + piece.start % 100, 30, 20), cv2.LINE_AA, 4)
            yield picture


def filmed(cameras, change=lambda goals: goals):
    clips = []
    for index, camera in enumerate(cameras):
        goals = change(plan_camera_tour(HOME, DEFAULT_CALIBRATION, duration=14, seed=index))
        time, rows = np.arange(len(goals)) / RATE, np.arange(len(goals))
        episode = Episode(index=index, time=time, position=goals, command_time=time, command=goals)
        clips.append(Clip(episode=episode, time=time, size=SIZE, stored=Painted(camera, goals), rows=rows))
    return Footage(name="front", size=SIZE, clips=tuple(clips), missing=())


def true_clicks(footage):
    return [
        Click(
            episode=shot.clip.episode.index,
            time=shot.clip.time[shot.frame],
            at=(CAMERA.project(fingertip(shot.position(), DEFAULT_GEOMETRY))[0] + 0.5) / SIZE,
        )
        for shot in shots_to_click(footage, DEFAULT_GEOMETRY)
        if np.all(np.abs(CAMERA.project(fingertip(shot.position(), DEFAULT_GEOMETRY)) / SIZE - 0.5) < 0.49)
    ]


def assert_near(found, metres):
    assert np.linalg.norm(np.subtract(found.position, CAMERA.position)) < metres
    assert Rotation.from_matrix(found.rotation.T @ CAMERA.rotation).magnitude() < np.radians(3)
    assert found.focal == pytest.approx(CAMERA.focal, rel=0.05)


@pytest.fixture(autouse=True)
def few_pictures(monkeypatch):
    monkeypatch.setattr(place, "PICTURES", 24)


@pytest.fixture(scope="module")
def armless():
    """Clicks alone must place its camera."""
    return filmed([None] * 4)


def test_the_moving_arm_places_a_camera_and_shows_the_episode_in_which_it_had_moved():
    found = place.fit_fixed(filmed([CAMERA] * 5 + [MOVED]), DEFAULT_GEOMETRY)
    assert_near(found.calibration, 0.02)
    assert found.lag == pytest.approx(LAG_FRAMES / RATE, abs=0.015)
    assert found.inconsistent == (5,) and len(found.footage.clips) == 5
    assert found.held_out_pixels < 1.5
    assert len(found.doubts) == 1 and "wrist_roll +8" in found.doubts[0]


def test_a_fixed_camera_before_a_plain_background_is_not_taken_for_a_wrists(monkeypatch):
    monkeypatch.setitem(globals(), "CLUTTER", np.full_like(CLUTTER, 120))
    footage = filmed([CAMERA] * 2)
    assert recover.moving_share(footage, DEFAULT_GEOMETRY) > recover.SURELY_WRIST
    monkeypatch.setattr(recover, "find_footage", lambda source: [footage])
    (found,) = recover.recover_cameras(None, DEFAULT_GEOMETRY).cameras
    assert found.mount == "fixed"
    assert_near(found.calibration, 0.02)


def test_halves_that_saw_two_cameras_place_none():
    found = place.fit_fixed(filmed([CAMERA, MOVED] * 2), DEFAULT_GEOMETRY)
    assert found.calibration is None and "two halves" in found.doubts[0]


def test_pictures_with_no_arm_or_a_still_one_place_no_camera(armless):
    assert "nothing in its pictures moves" in place.fit_fixed(armless, DEFAULT_GEOMETRY).doubts[0]
    still = filmed([CAMERA], lambda goals: 0 * goals + HOME)
    assert "too few pictures" in place.fit_fixed(still, DEFAULT_GEOMETRY).doubts[0]


def test_clicks_place_a_camera_despite_a_slip_but_not_when_shuffled(armless):
    clicks = true_clicks(armless)
    slipped = [clicks[0].model_copy(update={"at": (0.9, 0.1)}), *clicks[1:]]
    found = place.fit_fixed(armless, DEFAULT_GEOMETRY, slipped)
    assert_near(found.calibration, 0.005)
    assert f"{len(clicks) - 1} of {len(clicks)} clicks" in found.findings[0]
    places = np.random.default_rng(0).permutation([click.at for click in clicks])
    shuffled = [click.model_copy(update={"at": tuple(at)}) for click, at in zip(clicks, places, strict=True)]
    assert place.fit_fixed(armless, DEFAULT_GEOMETRY, shuffled).calibration is None


def test_clicks_that_are_close_together_place_no_camera():
    footage = filmed([None] * 2, lambda goals: HOME + (goals - HOME) / 12)
    found = place.fit_fixed(footage, DEFAULT_GEOMETRY, true_clicks(footage))
    assert found.calibration is None and "uncertain" in found.doubts[0]


def test_the_reported_height_is_the_bases_and_the_benchs_is_the_tables(armless):
    found = place.fit_fixed(armless, Geometry(table=-0.05), true_clicks(armless))
    assert found.position == pytest.approx(CAMERA.position, abs=0.005)
    assert found.calibration.position[2] == pytest.approx(CAMERA.position[2] + 0.05, abs=0.005)


def test_a_camera_from_a_tour_takes_the_size_of_the_sources_pictures(armless):
    toured = RecoveredCamera(footage=armless, mount="fixed", calibration=CAMERA, inconsistent=(0,))
    larger = dataclasses.replace(armless, size=(480, 360))
    camera = CameraAids(tours={"front": armless}).for_source(toured, larger)
    assert camera.footage is larger and camera.calibration.focal == (400, 400) and not camera.inconsistent


SAMPLE = Path(__file__).parents[2] / "samples" / "clicks-v1.json"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda clicks: {"side": clicks}, "clicks for 'side', but the cameras are: front"),
        (lambda clicks: {"front": clicks[:4] * 2}, "4 clicks for front, and 8 are needed"),
        (lambda clicks: {"front": [*clicks, clicks[0] | {"episode": 9}]}, "in episode 9"),
        (lambda clicks: {"front": [*clicks, clicks[0] | {"at": [120, 80]}]}, "at"),
        (lambda clicks: {}, "has no clicks"),
    ],
)
def test_clicks_of_other_videos_or_too_few_are_refused(armless, tmp_path, change, message):
    assert len(read_clicks(SAMPLE, [armless])["front"]) == 8
    path = tmp_path / "clicks.json"
    path.write_text(json.dumps({"cameras": change(json.loads(SAMPLE.read_text())["cameras"]["front"])}))
    with pytest.raises(InputError, match=message):
        read_clicks(path, [armless])


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_saves_clicks_that_place_the_camera(armless, tmp_path, width):
    shots = list(shots_to_click(armless, DEFAULT_GEOMETRY))
    wanted = {(click.episode, click.time): click.at for click in true_clicks(armless)}
    write_clicks_page(tmp_path / "clicks.html", {"front": shots}, {}, "simreal mirror '<b>'")
    pytest.importorskip("playwright")
    with browser_tab() as tab:
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto((tmp_path / "clicks.html").as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.is_disabled("#save") and tab.inner_text("pre") == "simreal mirror '<b>'"
        box = tab.locator("#picture").bounding_box()
        for shot in shots:
            if at := wanted.get((shot.clip.episode.index, shot.clip.time[shot.frame])):
                tab.click("#picture", position={"x": at[0] * box["width"], "y": at[1] * box["height"]})
            else:
                tab.click("#skip")
        with tab.expect_download() as download:
            tab.click("#save")
        download.value.save_as(tmp_path / "clicks.json")
    clicks = read_clicks(tmp_path / "clicks.json", [armless])["front"]
    assert len(clicks) == len(wanted)
    assert_near(place.fit_fixed(armless, DEFAULT_GEOMETRY, clicks).calibration, 0.01)
