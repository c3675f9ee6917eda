"""Prompts to the operator and their answers. None of them names a policy, so trials stay blind."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig.protocol import Rig
from simreal_ros.tasks.objects import Start
from simreal_ros.tasks.task import Task
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, encode_image
from simreal_ros.vision.shift import blend
from simreal_ros.vision.target import draw_ghost

logger = logging.getLogger(__name__)

PLACING_TOLERANCE = 0.015
MAX_REASON = 500
QUIET_S = 0.7
"""A question takes no answer until this long after the last key or click. A double click is quicker, and
so is a held key's first repeat."""
SAME_PROGRESS = 1e-3

_ACTIONS = {
    "place": ("start", "quit"),
    "review": ("confirm", "redo", "discard", "quit"),
    "rescore": ("confirm", "discard", "quit"),
    "pause": ("continue", "quit"),
    "park": ("continue", "hold"),
}
"""``quit`` rests the arm and leaves. ``hold`` leaves without enabling it, as does an operator who is gone."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    action: str
    progress: float | None = None
    success: bool | None = None
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Stage:
    """How far a trial got, and what that scores."""

    name: str
    meaning: str
    progress: float
    success: bool

    def matches(self, progress: float | None, success: bool | None) -> bool:
        near = progress is not None and abs(progress - self.progress) < SAME_PROGRESS
        return near and success == self.success


@dataclass(frozen=True, kw_only=True)
class Prompt:
    kind: Literal["place", "review", "rescore", "pause", "park"]
    text: str
    progress: float | None = None
    """The score that the tracker proposes, with ``success``. None if it lost the object."""
    success: bool | None = None
    stages: tuple[Stage, ...] = ()
    """The only scores that may be given, by their key. The first is for no stage at all."""
    may_look: bool = False
    """Whether the arm may be moved aside, for the tracker to look again."""
    past: bool = False
    """Whether it is about an earlier sitting's trial. Its ``photograph`` then replaces the live view."""
    photograph: Path | None = None
    keep_draft: Callable[[Answer], None] | None = None
    """Stores a score that has been typed and not yet confirmed."""

    @property
    def actions(self) -> tuple[str, ...]:
        first, *rest = _ACTIONS[self.kind]
        return (first, "look", *rest) if self.may_look else (first, *rest)

    def stage_of(self, progress: float | None, success: bool | None) -> int | None:
        return next((n for n, stage in enumerate(self.stages) if stage.matches(progress, success)), None)

    def check(self, answer: Answer) -> None:
        if answer.action not in self.actions:
            raise InputError(f"The answer now is one of: {', '.join(self.actions)}.")
        if answer.action in ("redo", "discard") and not answer.reason.strip():
            raise InputError(f"Give a reason to {answer.action} the trial. It stays in the log.")
        if len(answer.reason) > MAX_REASON:
            raise InputError(f"Keep the reason within {MAX_REASON} characters.")
        if answer.action == "confirm":
            if self.stages and self.stage_of(answer.progress, answer.success) is None:
                raise InputError(f"Give the last stage that it reached, from 0 to {len(self.stages) - 1}.")
            if answer.progress is None or not 0 <= answer.progress <= 1:
                raise InputError("Give the progress as a number from 0 to 1, such as 0.4 or 40%.")
            if answer.success is None:
                raise InputError("Say whether the trial succeeded.")


def parse_progress(text: str) -> float | None:
    """Read 0.4, 0,4 or 40%. None for a slip such as 01 or 0_1, which ``float`` would take for 1."""
    number = text.strip().replace(",", ".")
    if not re.fullmatch(r"(?!0\d)(\d+\.?\d*|\.\d+) ?%?", number):
        return None
    return float(number.rstrip("%")) / (100 if number.endswith("%") else 1)


class Operator(Protocol):
    def tell(self, status: str) -> None: ...

    def ask(self, prompt: Prompt) -> Answer:
        """Wait for an answer that passes ``prompt.check``."""


class OperatorConsole:
    """Stop, Done, the pictures and the guidance, which the page and the terminal share. Thread-safe."""

    def __init__(self, rig: Rig, task: Task, calibrations: Mapping[str, CameraCalibration] | None) -> None:
        """The object's ghost is drawn in the fixed cameras that have ``calibrations``."""
        self.rig, self.task, self._calibrations = rig, task, calibrations or {}
        self.start: Start | None = None
        """Where to put the object. None except while it is being placed."""
        self.ghosts: dict[str, Image] = {}
        """By camera, a picture to show over the live one."""
        self.advice: Callable[[], str] | None = None
        """A live line to show in place of the placing guidance."""
        self.began: float | None = None
        """When the trial that is running did, on the monotonic clock."""
        self.done = threading.Event()
        """Whether the operator has said that the latest trial is done."""
        self.stopped = threading.Event()
        self.lost: Fault | None = None
        """Set with ``stopped``, where it was not the operator who stopped the arm but their absence."""
        self._lock = threading.Lock()

    @cached_property
    def cameras(self) -> list[str]:
        """The rig's, with the fixed ones first."""
        cameras = self.rig.cameras
        return sorted(cameras, key=lambda name: cameras[name].on_wrist)

    @property
    def ghosted(self) -> list[str]:
        """The cameras whose pictures now have a ghost."""
        shown = self.ghosts or (self._calibrations if self.start else {})
        return [camera for camera in self.cameras if camera in shown]

    @contextmanager
    def running_trial(self) -> Iterator[None]:
        self.done.clear()
        self.began = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self.began = None

    def is_running(self) -> bool:
        """Whether a trial is, and nothing has frozen its arm."""
        return self.began is not None and not (self.done.is_set() or self.stopped.is_set() or self.rig.fault)

    def finish_trial(self) -> None:
        """End the trial that is running, if one is. The driver freezes the arm, whatever the policy does."""
        with self._lock:
            if self.is_running():
                self.done.set()
                self.rig.stop()

    def stop(self) -> None:
        self.stopped.set()
        with self._lock:
            self.rig.stop()

    def lose_operator(self, how: str) -> None:
        """Freeze the arm, since nobody could stop it any more."""
        if not self.stopped.is_set():
            self.lost = Fault(Cause.OPERATOR_LOST, f"{how}, so the arm was stopped.")
            logger.warning("%s", self.lost)
            try:
                self.stop()
            except SimrealError as error:
                logger.warning("%s", error)

    def note_answer(self) -> None:
        self.lost = None
        self.stopped.clear()

    def check(self) -> None:
        """Raise if the arm has been stopped here since the last answer."""
        if self.stopped.is_set():
            raise SimrealError(str(self.lost or "You stopped the arm."))

    def enable(self) -> None:
        """Enable the arm, unless the operator has pressed stop since their last answer."""
        with self._lock:
            if not self.stopped.is_set():
                self.rig.enable()

    def picture(self, camera: str) -> bytes | None:
        """A camera's view as a JPEG, with its ghost, or that of the object while it is being placed."""
        if (rgb := self.rig.image(camera)) is None:
            return None
        if (ghost := self.ghosts.get(camera)) is not None:
            rgb = blend(ghost, rgb)
        elif (start := self.start) and camera in self._calibrations:
            rgb = draw_ghost(rgb, self._calibrations[camera], self.task.target, start.pose)
        return encode_image(rgb)

    def misplacement(self) -> tuple[float, float] | None:
        """The (x, y) move in metres that would put the object on its start. None if it is not seen."""
        start, pose = self.start, self.rig.object_pose()
        return None if start is None or pose is None else (start.x - pose[0], start.y - pose[1])

    def guidance(self) -> str:
        if advice := self.advice:
            return advice()
        if (move := self.misplacement()) is None:
            return ""
        if math.hypot(*move) <= PLACING_TOLERANCE:
            return f"The object is in place, {1000 * math.hypot(*move):.0f} mm from its start."
        ahead = f"{abs(1000 * move[0]):.0f} mm {'forward' if move[0] > 0 else 'back'}"
        aside = f"{abs(1000 * move[1]):.0f} mm {'left' if move[1] > 0 else 'right'}"
        return f"Move the object {ahead} and {aside}, as the arm sees it."


def describe_start(task: Task, seed: int) -> str:
    places = [("the object", task.target, task.start(seed))]
    places += [(name, task.props[name], start) for name, start in task.prop_starts(seed).items()]
    return " ".join(
        f"Put {name} {100 * start.x:.1f} cm ahead of the base and {abs(100 * start.y):.1f} cm to the arm's "
        f"{'left' if start.y >= 0 else 'right'}{_describe_turn(start.yaw, item.symmetry)}."
        for name, item, start in places
    )


def _describe_turn(yaw: float, symmetry: float) -> str:
    """Describe the smallest turn that is equivalent to ``yaw``, given the object's symmetry."""
    degrees = round(math.degrees(math.remainder(yaw, symmetry))) if symmetry else 0
    return f", turned {abs(degrees)}° {'anticlockwise' if degrees > 0 else 'clockwise'}" if degrees else ""
