"""A camera, a stream or a file, read through OpenCV on a thread of its own, so that no caller waits on it."""

import contextlib
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

import cv2
import numpy as np

from simreal_ros.arm.cameras import turned
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.vision.images import PICTURE_SUFFIXES, Image, Size, fit_image, read_image, size_of

STALLED_AFTER_S = 0.5
SLOW_SHARE = 0.9
"""Of the rate asked for. It tells 25 frames a second from 30."""

MAX_BAD_FRAMES = 5
"""Undecodable frames in a row that are skipped. Opening a camera again takes about a second."""

_RATE_WINDOW_S = 2.0
_RETRY_S = 0.3
_OPEN_TIMEOUT_MS, _READ_TIMEOUT_MS = 5000, 2000
_DEFAULT_FPS = 30.0
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_STOPPED = "stopped sending frames. Check its cable or its server."
# V4L2 reserves the bus at the first read, so a camera for which there is no room opens without an error.
_NO_FIRST_FRAME = (
    "gives no first frame. Beside another camera, the likely cause is USB bandwidth: plug it into another "
    "USB controller, not the same hub, or lower the size or the rate."
)

State: TypeAlias = Literal["opening", "ok", "slow", "stalled", "lost"]


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: Image
    stamp_ns: int
    """When it was captured, on the clock of ``time.time_ns``."""


@dataclass(frozen=True, kw_only=True)
class CameraStatus:
    state: State
    message: str
    """What was seen and, unless all is well, what to do."""
    rate: float
    """Frames a second, measured over the last two seconds."""
    size: Size | None
    """Of the source's own frames, before any scaling."""
    age: float | None
    """Seconds since the last frame."""
    frames: int
    reconnects: int


@dataclass(frozen=True, eq=False)
class _Capture:
    """A frame as it arrived. It is converted only if somebody asks for it."""

    convert: Callable[[], Image | None]
    size: Size
    stamp_ns: int


class _LostError(Exception):
    """The source gives no frames now, and may later."""


class Camera(contextlib.AbstractContextManager["Camera"]):
    """``source`` is an index, a device path, a stream's URL, a video or a picture.

    A device is asked for ``size`` and ``fps``; frames of another size are scaled and cropped to it. A
    video plays at its own speed, over and over. Frames beyond ``fps`` are dropped. Whatever is lost is opened
    again until it answers. Frames are turned clockwise by ``rotation`` degrees, and ``size`` is theirs after
    that, as in LeRobot.
    """

    def __init__(
        self,
        source: str | int | Path,
        *,
        size: Size | None = None,
        fps: float | None = None,
        rotation: int = 0,
    ) -> None:
        if (size is not None and min(size) < 1) or (fps is not None and not 0 < fps <= 1000):
            raise InputError(f"A camera needs a positive size and rate, not {size} at {fps} frames a second.")
        self._source = str(source).strip()
        self.name = re.sub(r"//[^/]*@", "//", self._source)
        """The source, without any password."""
        self._kind = _kind_of(self._source)
        self._size, self._fps, self._rotation = size and turned(size, rotation), fps, rotation
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._unread: _Capture | None = None
        self._arrivals: deque[float] = deque()
        self._source_size: Size | None = None
        self._problem: str | None = None
        self._count = self._reconnects = 0
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._run, name=f"camera {self.name}", daemon=True)
        self._thread.start()

    def wait_frame(self, timeout: float) -> Frame | None:
        """The newest frame that has not been returned yet, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._unread is not None or self._closing.is_set(), timeout)
            capture, self._unread = self._unread, None
        if capture is None or (rgb := capture.convert()) is None:
            return None
        if self._size:
            rgb = fit_image(rgb, self._size)
        if self._rotation:
            rgb = np.asarray(cv2.rotate(rgb, _TURNS[self._rotation]), dtype=np.uint8)
        return Frame(rgb, capture.stamp_ns)

    def fresh_frame(self, timeout: float = 10.0) -> Frame:
        """A frame that arrives after this call, or an error that says why there is none."""
        with self._changed:
            self._unread = None
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0 and not self._closing.is_set():
            if frame := self.wait_frame(min(left, 0.1)):
                return frame
            # A server may still be starting, but an absent device or a bad file will not mend itself.
            if self._problem and not self._count and self._kind != "stream":
                break
        raise SimrealError(self.status().message)

    def measure(self, seconds: float = 2.5) -> tuple[Frame, CameraStatus]:
        """Read frames for long enough to measure their rate. Returns the last one, and the status."""
        frame, end = self.fresh_frame(), time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            frame = self.wait_frame(left) or frame
        return frame, self.status()

    def status(self) -> CameraStatus:
        with self._changed:
            arrivals, problem = list(self._arrivals), self._problem
        age = time.monotonic() - arrivals[-1] if arrivals else None
        span = arrivals[-1] - arrivals[0] if arrivals else 0.0
        rate = (len(arrivals) - 1) / span if span else 0.0
        state, message = self._judge(problem, age, rate, span)
        return CameraStatus(
            state=state,
            message=f"Camera {self.name} {message}",
            rate=rate if state in ("ok", "slow") else 0.0,
            size=self._source_size,
            age=age,
            frames=self._count,
            reconnects=self._reconnects,
        )

    def _judge(self, problem: str | None, age: float | None, rate: float, span: float) -> tuple[State, str]:
        if problem:
            return "lost", problem
        if age is None or self._source_size is None:
            overdue = self._kind == "device" and time.monotonic() - self._began > _OPEN_TIMEOUT_MS / 1000
            return "opening", _NO_FIRST_FRAME if overdue else "has sent no frame yet. Check that it is on."
        if age > max(STALLED_AFTER_S, 3 / (rate or self._fps or _DEFAULT_FPS)):
            return "stalled", f"has sent no frame for {age:.1f} s. Check its cable or its server."
        gives = "gives {}x{}".format(*self._source_size) + (f" at {rate:.1f} frames a second" if rate else "")
        if self._fps and span > _RATE_WINDOW_S / 2 and rate < SLOW_SHARE * self._fps:
            remedy = " Add light, lower the size, or give it a USB port of its own."
            return "slow", f"{gives}, not {self._fps:g}.{remedy if self._kind == 'device' else ''}"
        scaled = self._size and tuple(self._size) != self._source_size
        return "ok", gives + (", scaled to {}x{}.".format(*self._size) if self._size and scaled else ".")

    def close(self) -> None:
        self._closing.set()
        with self._changed:
            self._changed.notify_all()
        # OpenCV aborts the process if the interpreter ends while a read is under way.
        self._thread.join((_OPEN_TIMEOUT_MS + _READ_TIMEOUT_MS) / 1000)

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                for capture in self._frames():
                    self._deliver(capture)
            except (_LostError, InputError, cv2.error) as error:
                self._problem = str(error) if isinstance(error, _LostError) else f"failed: {error}"
                self._closing.wait(_RETRY_S)

    def _deliver(self, capture: _Capture) -> None:
        now = time.monotonic()
        with self._changed:
            if self._problem and self._count:
                self._reconnects += 1
                self._arrivals.clear()
            self._arrivals.append(now)
            while len(self._arrivals) > 2 and self._arrivals[0] < now - _RATE_WINDOW_S:
                self._arrivals.popleft()
            self._unread, self._problem, self._source_size = capture, None, capture.size
            self._count += 1
            self._changed.notify_all()

    def _frames(self) -> Iterator[_Capture]:
        if self._kind == "picture":
            picture = read_image(Path(self._source).expanduser())
            for _ in self._ticks(self._fps or _DEFAULT_FPS):
                yield _Capture(picture.copy, size_of(picture), time.time_ns())
            return
        capture = self._open()
        try:
            jpeg_size = _leave_jpegs_packed(capture) if self._kind == "stream" else None
            stamps = self._play(capture) if self._kind == "video" else self._follow(capture)
            yield from _retrieved(capture, at_most(self._fps, stamps) if self._fps else stamps, jpeg_size)
        finally:
            capture.release()

    def _ticks(self, rate: float) -> Iterator[None]:
        due = time.monotonic()
        while not self._closing.wait(max(0.0, due - time.monotonic())):
            yield
            due = max(due + 1 / rate, time.monotonic() - 1 / rate)

    def _play(self, capture: cv2.VideoCapture) -> Iterator[int]:
        """Grab a video's frames on time, and yield each one's stamp."""
        rate = capture.get(cv2.CAP_PROP_FPS)
        for number, _ in enumerate(self._ticks(rate if 0 < rate <= 1000 else _DEFAULT_FPS)):
            if capture.grab():
                yield time.time_ns()
            elif number:
                return
            else:
                raise _LostError("holds no frame that OpenCV can decode. Convert it to H.264 or MJPEG.")

    def _follow(self, capture: cv2.VideoCapture) -> Iterator[int]:
        """Grab a live source's frames as they come, and yield each one's stamp."""
        if self._kind == "stream":
            _skip_backlog(capture)
        problem = _NO_FIRST_FRAME if self._kind == "device" else _STOPPED
        while not self._closing.is_set():
            if not capture.grab():
                raise _LostError(problem)
            stamp_ns, problem = time.time_ns(), _STOPPED
            if self._kind == "device":
                stamp_ns -= buffer_age_ns(capture.get(cv2.CAP_PROP_POS_MSEC), time.monotonic_ns())
            yield stamp_ns

    def _open(self) -> cv2.VideoCapture:
        if self._kind == "device":
            return _open_device(self._source, self._size, self._fps)
        # FFmpeg's decoder holds back one frame for each of its threads.
        options = [cv2.CAP_PROP_N_THREADS, 1]
        options += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_TIMEOUT_MS]
        options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_TIMEOUT_MS]
        capture = cv2.VideoCapture(os.path.expanduser(self._source), cv2.CAP_FFMPEG, options)
        if capture.isOpened():
            return capture
        if self._kind == "video":
            raise _LostError("is not a video that OpenCV can read. Convert it to H.264 or MJPEG.")
        raise _LostError("does not answer with a video stream. Check the address, and that its server runs.")


def _kind_of(source: str) -> Literal["device", "stream", "video", "picture"]:
    if source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/")):
        return "device"
    if re.match(r"[a-zA-Z][a-zA-Z0-9+]*://", source):
        try:
            urlsplit(source)
        except ValueError as error:
            raise InputError(f"The camera's address is not a URL ({error}). Mend it.") from None
        return "stream"
    path = Path(source).expanduser()
    if path.is_file():
        return "picture" if path.suffix.lower() in PICTURE_SUFFIXES else "video"
    if source.startswith("/dev/") or path.is_char_device():
        return "device"
    raise InputError(
        f"There is no camera or file {source!r}. Give an index such as 0, a device such as /dev/video0, "
        "a stream's URL, a video or a picture."
    )


def _open_device(source: str, size: Size | None, fps: float | None) -> cv2.VideoCapture:
    on_linux = sys.platform == "linux"
    path = f"/dev/video{source}" if source.isdecimal() else source
    if on_linux and not os.path.exists(path):
        raise _LostError(f"is not plugged in: there is no {path}. `ls /dev/v4l/by-id` lists those that are.")
    if on_linux and not os.access(path, os.R_OK | os.W_OK):
        raise _LostError("may not be opened by you. Run `sudo usermod -aG video $USER`, and log in again.")
    capture = cv2.VideoCapture(path, cv2.CAP_V4L2) if on_linux else cv2.VideoCapture(int(source))
    if not capture.isOpened():
        raise _LostError(
            "cannot be opened. Close any program that uses it. A USB camera has two devices, and only the "
            "first gives pictures."
        )
    for setting, value in device_settings(size, fps):
        capture.set(setting, value)
    return capture


def device_settings(size: Size | None, fps: float | None) -> list[tuple[int, float]]:
    """OpenCV properties, in the order to set them: setting the format or the size resets the rate.

    Two uncompressed 640x480 cameras are more than one USB 2 bus carries, so MJPEG is asked for. A camera
    without it keeps its own format.
    """
    settings: list[tuple[int, float]] = [(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))]
    if size:
        settings += [(cv2.CAP_PROP_FRAME_WIDTH, size[0]), (cv2.CAP_PROP_FRAME_HEIGHT, size[1])]
    return settings + ([(cv2.CAP_PROP_FPS, fps)] if fps else [])


def buffer_age_ns(buffer_ms: float, now_ns: int) -> int:
    """How long ago V4L2 stamped a frame, on the monotonic clock. Zero where the driver uses another."""
    age = now_ns - buffer_ms * 1e6
    return int(age) if 0 <= age < 1e9 else 0


def _leave_jpegs_packed(capture: cv2.VideoCapture) -> Size | None:
    """For an MJPEG stream, its size. A reader that decoded every frame would fall behind on a busy machine,
    and then stamp old frames as new.
    """
    codec = (int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").lower()
    size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    return size if codec.startswith(b"mjp") and capture.set(cv2.CAP_PROP_FORMAT, -1) else None


def at_most(fps: float, stamps: Iterable[int]) -> Iterator[int]:
    """The stamps that keep to a rate, since some cameras give MJPEG only at 120 frames a second.

    One frame time of slack lets all frames of a camera that only jitters through.
    """
    period, due = round(1e9 / fps), 0
    for stamp in stamps:
        if not due - 2 * period <= stamp < due:  # Any earlier, and the clock was set back.
            yield stamp
            due = min(max(due + period, stamp), stamp + period)


def _retrieved(
    capture: cv2.VideoCapture, stamps: Iterable[int], jpeg_size: Size | None
) -> Iterator[_Capture]:
    """The frame that was grabbed at each stamp."""
    bad = 0
    for stamp_ns in stamps:
        try:
            found, content = capture.retrieve()
        except cv2.error:  # An empty JPEG fails an assertion.
            found = False
        if found:
            bad, pixels = 0, np.asarray(content, dtype=np.uint8)
            convert = partial(_to_rgb, pixels, packed=bool(jpeg_size))
            yield _Capture(convert, jpeg_size or size_of(pixels), stamp_ns)
        elif (bad := bad + 1) > MAX_BAD_FRAMES:
            raise _LostError(f"sent {bad} frames in a row that cannot be decoded. Check its cable.")


def _to_rgb(content: Image, *, packed: bool) -> Image | None:
    bgr = cv2.imdecode(content, cv2.IMREAD_COLOR) if packed else content
    return None if bgr is None else np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))


def _skip_backlog(capture: cv2.VideoCapture) -> None:
    """Discard the old frames that FFmpeg buffered while it probed the format."""
    for _ in range(300):
        wall, work = time.monotonic(), time.thread_time()
        if not capture.grab():
            raise _LostError(_STOPPED)
        if (time.monotonic() - wall) - (time.thread_time() - work) > 0.008:
            return


# OpenCV's environment is set on import, since a later change could crash another thread.
# Its logs would print several lines at every attempt to reconnect. ``status`` says the same once.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    getattr(getattr(cv2.utils, "logging", cv2), "setLogLevel", int)(0)
# FFmpeg sends even this machine's own streams to a proxy, which cannot reach them.
if "http_proxy" in os.environ and (exempt := os.environ.get("no_proxy", "")) != "*":
    hosts = [*filter(None, exempt.split(",")), "127.0.0.1", "localhost"]
    os.environ["no_proxy"] = ",".join(dict.fromkeys(hosts))
