import json
import re
import subprocess
import threading

import cv2
import mujoco
import numpy as np
import pytest

from simreal_ros import tables
from simreal_ros.arm.geometry import RELEASE_GEOMETRY, driving
from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import from_radians
from simreal_ros.emulator.scene import Scene
from simreal_ros.emulator.streams import Streams
from simreal_ros.errors import InputError
from simreal_ros.vision import calibrating
from simreal_ros.vision.bench_file import load_camera
from simreal_ros.vision.board import SQUARE_M, find_board, write_board
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import fit_image, read_image, write_image
from support import SAMPLES, SIMREAL, simreal, wait_for
from support import camera_bench as bench
from support.emulator import CALIBRATION_FILE, threaded_arm

CAMERA = bench.webcam()
TOUCHES = list(bench.touches(bench.table_pose()))


@pytest.fixture(scope="module")
def pictures():
    return bench.photograph_boards(CAMERA, np.random.default_rng(0))


def test_projection_is_opencvs_and_inverts():
    points = np.random.default_rng(0).uniform((0.1, -0.15, 0.02), (0.3, 0.15, 0.02), (50, 3))
    turn, shift = cv2.Rodrigues(CAMERA.rotation.T)[0], -CAMERA.rotation.T @ CAMERA.position
    expected = cv2.projectPoints(points, turn, shift, CAMERA.matrix, np.array(CAMERA.distortion))[0]
    np.testing.assert_allclose(CAMERA.project(points), expected.reshape(-1, 2), atol=1e-6)
    np.testing.assert_allclose(CAMERA.on_plane(CAMERA.project(points), 0.02), points, atol=1e-5)


@pytest.mark.parametrize("size", [(320, 240), (224, 224), (640, 360)])
def test_a_resized_calibration_follows_the_resized_picture(size):
    picture = np.zeros((480, 640, 3), np.uint8)
    picture[190:211, 390:411] = 255
    weights = fit_image(picture, size)[..., 0].astype(float)
    centre = [np.average(np.arange(size[axis]), weights=weights.sum(axis=axis)) for axis in (0, 1)]
    np.testing.assert_allclose(CAMERA.resized(size).project(CAMERA.on_plane([400, 200]))[0], centre, atol=0.1)


@pytest.mark.parametrize(("paper", "width_mm"), [("a4", 297), ("letter", 279.4)])
def test_the_page_is_to_scale(tmp_path, paper, width_mm):
    write_board(tmp_path / "board.png", paper)
    write_board(tmp_path / "board.pdf", paper)
    page = read_image(tmp_path / "board.png")
    view = find_board(page)
    assert len(view.pixels) == 24
    span_mm = np.ptp(view.pixels, axis=0) * width_mm / page.shape[1]
    np.testing.assert_allclose(span_mm, np.array([5, 3]) * SQUARE_M * 1000, atol=0.2)
    points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "board.pdf").read_bytes())[1]
    assert float(points) / 72 * 25.4 == pytest.approx(width_mm, abs=0.1)


@bench.needs_gl
def test_from_files_the_pose_comes_back_within_5_mm_and_a_degree(pictures, tmp_path):
    for number, picture in enumerate([*pictures[:-1], pictures[0] * 0]):
        write_image(tmp_path / "views" / f"{number}.JPG", picture)
    write_image(tmp_path / "table.png", pictures[-1])
    rows = [[corner, *from_radians(angles, "degrees")] for corner, angles in TOUCHES]
    tables.write_table(tmp_path / "touches.csv", ["Corner", *(f"{joint}.pos" for joint in JOINTS)], rows)
    command = ["camera", "calibrate", "bench.yaml", "--table", "table.png", "--touches", "touches.csv"]
    assert "--units" in simreal(*command, "--views", "views", cwd=tmp_path, expect=2).stderr
    assert not (tmp_path / "bench.yaml").exists()

    done = simreal(*command, "--views", "views", "--units", "degrees", "--json", cwd=tmp_path)
    assert "8.JPG" in done.stderr and json.loads(done.stdout)["views"] == 8
    found = load_camera(tmp_path / "bench.yaml")
    millimetres, degrees = bench.pose_error(found, CAMERA)
    assert millimetres < 5 and degrees < 1
    np.testing.assert_allclose(found.matrix, CAMERA.matrix, atol=2)
    assert found.distortion[0] == pytest.approx(CAMERA.distortion[0], abs=0.01)

    simreal(*command, "--keep-lens", "--units", "degrees", "--thickness", 3, cwd=tmp_path)
    raised = load_camera(tmp_path / "bench.yaml")
    assert raised.focal == found.focal
    np.testing.assert_allclose(np.subtract(raised.position, found.position), (0, 0, 0.003), atol=1e-5)


@bench.needs_gl
def test_views_that_cannot_tell_the_lens_are_refused(pictures):
    views = [find_board(picture) for picture in pictures]
    with pytest.raises(InputError, match="needs 5 views"):
        calibrating.fit_lens(views[:3])
    with pytest.raises(InputError, match="too alike"):
        calibrating.fit_lens([views[-1]] * 6)
    views[0].pixels[:] += np.random.default_rng(0).normal(0, 8, views[0].pixels.shape)
    with pytest.raises(InputError, match="flat"):
        calibrating.fit_lens(views)


def test_touches_in_the_wrong_order_or_too_few_are_refused():
    mirrored = [({2: 4, 4: 2}.get(corner, corner), angles) for corner, angles in TOUCHES]
    with pytest.raises(InputError, match="miss the board's corners"):
        calibrating.place_board(mirrored)
    with pytest.raises(InputError, match="three different corners"):
        calibrating.place_board(TOUCHES[:2] * 2)


def test_an_arm_whose_zeros_are_off_does_not_tilt_the_table():
    board = calibrating.place_board([(n, angles + np.radians([0, 2, 0, 0, 0, 0])) for n, angles in TOUCHES])
    np.testing.assert_allclose(board.rotation[:, 2], (0, 0, -1))
    assert board.touch_height < -0.004


def test_the_sample_touches_open():
    with driving(RELEASE_GEOMETRY):  # that of the arm which made them
        assert calibrating.place_board(calibrating.read_touches(SAMPLES / "touches.csv")).error < 0.001


@bench.needs_gl
def test_a_person_is_led_through_it_on_a_live_rig(tmp_path):
    model = bench.spec_with_board().compile()
    data, scene, true = mujoco.MjData(model), Scene(), rendered_camera()
    data.qpos[:] = bench.ASIDE
    scene.attach(model, data, lock := threading.Lock())
    poses = [*bench.held_poses(true, np.random.default_rng(0)), bench.table_pose()]

    def show(pose):
        before = witness.fresh_frame(60).rgb
        with lock:
            data.mocap_pos[0], data.mocap_quat[0] = pose
        wait_for(lambda: np.any(witness.fresh_frame(60).rgb != before), "the board to be seen")
        for _ in range(8):  # The command's own connection may be a few frames behind.
            witness.fresh_frame(60)

    with (
        Streams(scene) as streams,
        Camera(f"{streams.url}/top") as witness,
        threaded_arm(tmp_path / "arm") as arm,
        subprocess.Popen(
            [
                *(*SIMREAL, "camera", "calibrate", tmp_path / "bench.yaml", "--camera", f"{streams.url}/top"),
                *("--port", tmp_path / "arm", "--calibration", CALIBRATION_FILE),
            ],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as command,
    ):
        said = []
        for line in command.stderr:
            said.append(line)
            if line.startswith("Corner"):
                arm.hold(dict(TOUCHES)[int(line[7])])
                arm.advance(0.5)
            elif line.startswith(("View", "Leave")):
                show(poses.pop(0))
            if "Enter" in line:
                print(file=command.stdin, flush=True)
        assert command.wait() == 0, said
        assert arm.state()["goal_writes"] == 0
    millimetres, degrees = bench.pose_error(load_camera(tmp_path / "bench.yaml"), true)
    assert millimetres < 5 and degrees < 1
    assert len(list(tmp_path.glob("bench.*/**/*.*"))) == 10
