"""Prompts to the operator and their answers. None of them names a policy, so trials stay blind."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.rig.protocol import Rig
from simreal_ros.tasks.objects import Start
from simreal_ros.tasks.task import Task
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, encode_image
from simreal_ros.vision.target import draw_ghost

logger = logging.getLogger(__name__)

PLACING_TOLERANCE = 0.015
MAX_REASON = 500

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
class Prompt:
    kind: Literal["place", "review", "rescore", "pause", "park"]
    text: str
    progress: float | None = None
    """The score that the tracker proposes, with ``success``. None if it lost the object."""
    success: bool | None = None
    past: bool = False
    """Whether it is about an earlier sitting's trial. Its ``photograph`` then replaces the live view."""
    photograph: Path | None = None
    keep_draft: Callable[[Answer], None] | None = None
    """Stores a score that has been typed and not yet confirmed."""

    @property
    def actions(self) -> tuple[str, ...]:
        return _ACTIONS[self.kind]

    def check(self, answer: Answer) -> None:
        if answer.action not in self.actions:
            raise InputError(f"The answer now is one of: {', '.join(self.actions)}.")
        if answer.action in ("redo", "discard") and not answer.reason.strip():
            raise InputError(f"Give a reason to {answer.action} the trial. It stays in the log.")
        if len(answer.reason) > MAX_REASON:
            raise InputError(f"Keep the reason within {MAX_REASON} characters.")
        if answer.action == "confirm":
            if answer.progress is None or not 0 <= answer.progress <= 1:
                raise InputError("Give the progress as a number from 0 to 1.")
            if answer.success is None:
                raise InputError("Say whether the trial succeeded.")


class Operator(Protocol):
    def tell(self, status: str) -> None: ...

    def ask(self, prompt: Prompt) -> Answer:
        """Wait for an answer that passes ``prompt.check``."""


class OperatorConsole:
    """The stop button, camera view and placing guidance that the page and the terminal share. Thread-safe."""

    def __init__(self, rig: Rig, task: Task, camera: CameraCalibration | None) -> None:
        self.rig, self.task, self._camera = rig, task, camera
        self.start: Start | None = None
        """Where to put the object. None except while it is being placed."""
        self.ghosts: dict[str, Image] = {}
        """By camera, a picture to show over the live one."""
        self.stopped = threading.Event()
        self.lost: Fault | None = None
        """Set with ``stopped``, where it was not the operator who stopped the arm but their absence."""
        self._lock = threading.Lock()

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

    def picture(self) -> bytes | None:
        """The top camera's view as a JPEG, with a ghost of the object while it is being placed."""
        if (rgb := self.rig.image("top")) is None:
            return None
        if (start := self.start) and self._camera:
            rgb = draw_ghost(rgb, self._camera, self.task.target, start.pose)
        return encode_image(rgb)

    def misplacement(self) -> tuple[float, float] | None:
        """The (x, y) move in metres that would put the object on its start. None if it is not seen."""
        start, pose = self.start, self.rig.object_pose()
        return None if start is None or pose is None else (start.x - pose[0], start.y - pose[1])

    def guidance(self) -> str:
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
