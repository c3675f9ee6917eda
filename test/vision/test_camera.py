import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.vision import camera as cameras
from simreal_ros.vision.camera import MAX_BAD_FRAMES, Camera, at_most, buffer_age_ns, device_settings
from simreal_ros.vision.images import encode_image, write_image
from support import simreal, wait_for

ORANGE = np.full((48, 64, 3), (250, 120, 10), np.uint8)


@pytest.mark.parametrize(
    ("rotation", "corner"), [(0, (0, 0)), (90, (0, -1)), (180, (-1, -1)), (270, (-1, 0))]
)
def test_frames_turn_clockwise_and_the_size_is_theirs_afterwards(tmp_path, rotation, corner):
    picture = np.zeros_like(ORANGE)
    picture[:4, :4] = 255
    write_image(tmp_path / "marked.png", picture)
    size = (24, 32) if rotation % 180 else (32, 24)
    with Camera(tmp_path / "marked.png", size=size, rotation=rotation) as camera:
        rgb = camera.fresh_frame().rgb
    assert rgb.shape == (size[1], size[0], 3) and rgb[corner].min() == 255


class Stream(BaseHTTPRequestHandler):
    """At most 20 frames a second, while the server's ``mode`` is ``send``."""

    def do_GET(self):
        jpeg = encode_image(ORANGE)
        part = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
        try:
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n"
            )
            while not self.server.done.wait(0.05) and self.server.mode != "drop":
                if self.server.mode == "send":
                    self.wfile.write(part)
        except OSError:
            pass


@pytest.fixture
def stream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        server.mode, server.done = "send", threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/video"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def in_state(camera, *states):
    return wait_for(lambda: (status := camera.status()).state in states and status, f"the state {states}")


def test_frames_are_rgb_and_keep_the_stamp_of_their_capture(stream):
    start = time.time_ns()
    with Camera(stream.url) as camera:
        wait_for(lambda: camera.status().frames > 2)
        stream.mode = "stall"
        in_state(camera, "stalled", "lost")
        stalled, frame = time.time_ns(), camera.wait_frame(0)
        assert camera.wait_frame(0) is None
        stream.mode = "drop"
    assert start < frame.stamp_ns < stalled - 0.4e9
    np.testing.assert_allclose(frame.rgb, ORANGE, atol=4)


@pytest.mark.parametrize("trouble", ["stall", "drop"])
def test_a_stream_in_trouble_is_flagged_and_taken_up_again(stream, trouble):
    with Camera(stream.url) as camera:
        camera.fresh_frame(60)
        stream.mode = trouble
        status = in_state(camera, "lost")
        assert status.state in ("stalled", "lost") and status.rate == 0 and stream.url in status.message
        with pytest.raises(SimrealError, match="Check"):
            camera.fresh_frame(0.01)
        stream.mode = "send"
        camera.fresh_frame(60)
        assert camera.status().reconnects >= 1


def test_a_camera_slower_than_asked_reports_its_measured_rate(stream):
    with Camera(stream.url, fps=30) as camera:
        status = in_state(camera, "slow")
    assert status.state == "slow" and 0 < status.rate < 27 and "not 30" in status.message


def test_a_password_is_never_shown(stream):
    with Camera(stream.url.replace("//", "//me:hunter2@")) as camera:
        camera.fresh_frame(60)
        assert "hunter2" not in camera.status().message


def test_a_video_plays_no_faster_than_its_own_rate_and_repeats(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for number in range(5):
        writer.write(np.full((48, 64, 3), 50 * number, np.uint8))
    writer.release()
    start = time.monotonic()
    with Camera(tmp_path / "clip.avi", fps=500) as camera:
        wait_for(lambda: camera.status().frames > 16)
        status = camera.status()
        assert status.frames <= 20 * (time.monotonic() - start) + 1
    assert status.reconnects == 0


def test_another_size_is_cropped_and_not_stretched(tmp_path):
    picture = np.zeros((90, 160, 3), np.uint8)
    picture[15:75, 50:110] = 255
    write_image(tmp_path / "square.PNG", picture)
    with Camera(tmp_path / "square.PNG", size=(40, 30)) as camera:
        lit = camera.fresh_frame(60).rgb[..., 0] > 127
        assert camera.status().size == (160, 90)
    assert lit.shape == (30, 40) and lit.any(axis=0).sum() == lit.any(axis=1).sum() == 20


def test_what_cannot_give_pictures_says_why(tmp_path):
    with pytest.raises(InputError, match="no camera or file"):
        Camera(tmp_path / "absent.mp4")
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "notes.png").write_text("not a picture")
    for source, cause in (
        ("/dev/v4l/by-id/no-such-camera", "not plugged in"),
        (tmp_path / "notes.mp4", "not a video"),
        (tmp_path / "notes.png", "not a whole picture"),
    ):
        with Camera(source) as camera:
            assert cause in in_state(camera, "lost").message


def test_a_device_gets_its_size_before_its_rate():
    order = [setting for setting, _ in device_settings((640, 480), 30)]
    assert order == [
        cv2.CAP_PROP_FOURCC,
        cv2.CAP_PROP_FRAME_WIDTH,
        cv2.CAP_PROP_FRAME_HEIGHT,
        cv2.CAP_PROP_FPS,
    ]


def test_a_drivers_stamp_is_used_only_on_the_monotonic_clock():
    assert buffer_age_ns(99_970.0, 100 * 10**9) == 30_000_000
    assert buffer_age_ns(0.0, 100 * 10**9) == buffer_age_ns(1.7e12, 100 * 10**9) == 0


def test_check_exits_1_for_a_slow_camera(stream, tmp_path):
    done = simreal(
        "camera", "check", stream.url, "--fps", 30, "--out", tmp_path / "a.png", "--json", expect=1
    )
    assert json.loads(done.stdout)["size"] == [64, 48]
    assert (tmp_path / "a.png").exists()


class Device:
    """OpenCV's capture of a device, which gives these frames and then none. None cannot be decoded."""

    def __init__(self, frames):
        self._frames, self._frame = iter(frames), None

    def grab(self):
        self._frame = next(self._frames, False)
        return self._frame is not False

    def retrieve(self):
        if isinstance(self._frame, bytes):
            cv2.imdecode(np.frombuffer(self._frame, np.uint8), cv2.IMREAD_COLOR)
        return self._frame is not None, self._frame

    def get(self, _):
        return 0.0

    def release(self):
        pass


@pytest.mark.parametrize(
    ("frames", "delivered", "words"),
    [
        ([], 0, "USB bandwidth"),
        ([ORANGE, b"", ORANGE, *[None] * MAX_BAD_FRAMES, ORANGE], 3, "stopped sending"),
        ([ORANGE, *[None] * (MAX_BAD_FRAMES + 1), ORANGE], 1, "cannot be decoded"),
    ],
)
def test_a_device_is_given_up_only_for_a_named_cause(monkeypatch, frames, delivered, words):
    monkeypatch.setattr(cameras, "_open_device", lambda *_: Device(frames))
    monkeypatch.setattr(cameras, "_RETRY_S", 600)
    with Camera(0) as camera:
        status = in_state(camera, "lost")
    assert status.frames == delivered and words in status.message


@pytest.mark.parametrize(("given", "kept"), [(120, 300), (50, 300), (30, 300), (25, 250)])
def test_a_faster_camera_is_thinned_to_the_rate_and_jitter_loses_nothing(given, kept):
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, 10 * given)
    stamps = (1e9 * (100 + (np.arange(10 * given) + jitter) / given)).astype(int).tolist()
    thinned = list(at_most(30, stamps))
    assert kept <= len(thinned) <= kept + 2
    assert np.diff(thinned).max() < 2e9 / 30
    assert len(list(at_most(30, stamps + stamps))) >= 2 * kept - 2, "a clock that is set back stops nothing"


def test_a_stream_keeps_to_the_rate_that_was_asked(stream):
    with Camera(stream.url, fps=5) as camera:
        first, *_, last = (camera.fresh_frame(60).stamp_ns for _ in range(6))
    assert last - first >= 4 * 0.2e9 - 1
