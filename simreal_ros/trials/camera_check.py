"""Catching a fixed camera that has moved since a study began, or since its dataset was recorded."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.trials.dialogue import Dialogue
from simreal_ros.trials.interlock import Interlock
from simreal_ros.trials.operator.prompts import Prompt
from simreal_ros.vision.images import Image, fit_image, read_image, size_of, write_image
from simreal_ros.vision.shift import LEAST_SHIFT, CameraShift, measure_shift

logger = logging.getLogger(__name__)

FOLDER_NAME = "cameras"
DATASET_FRAMES = 9
"""How many of a dataset's first frames make its picture of the bench."""


@dataclass(frozen=True, eq=False)
class CameraFinding:
    camera: str
    reference: Image
    since: str
    """When the reference was taken, as the end of a sentence."""
    shift: CameraShift | None
    """None where it cannot be measured."""

    @property
    def moved(self) -> bool:
        return self.shift is not None and self.shift.moved

    def __str__(self) -> str:
        if self.shift is None:
            return (
                f"Whether the {self.camera} camera has moved since {self.since} cannot be measured: too "
                "little of its picture is the same. It may be covered, dark, or far out of place."
            )
        if not self.moved:
            return f"The {self.camera} camera is where it was when {self.since}."
        return (
            f"The {self.camera} camera has moved since {self.since}: its picture is {_direction(self.shift)}."
        )


def _direction(shift: CameraShift) -> str:
    parts = [
        f"{abs(amount):g}{unit} {positive if amount > 0 else negative}"
        for amount, unit, positive, negative in (
            (round(shift.right), " px", "right", "left"),
            (round(shift.down), " px", "down", "up"),
            (round(shift.clockwise_deg, 1), "°", "clockwise", "anticlockwise"),
        )
        if amount
    ]
    return ", ".join(parts)


class CameraCheck:
    """Compares live pictures with a study's first ones, which it keeps in the study's folder.

    Until a camera has a first picture, it is compared with its ``dataset`` frames, if there are any.
    """

    def __init__(
        self,
        folder: Path,
        cameras: Sequence[str],
        live: Callable[[str], Image | None],
        dataset: Mapping[str, Sequence[Image]] | None = None,
    ) -> None:
        self._paths = {camera: folder / FOLDER_NAME / f"{camera}.png" for camera in cameras}
        self._live = live
        self._first = {camera: read_image(path) for camera, path in self._paths.items() if path.is_file()}
        # The median of several starts shows the bench without the objects.
        self._dataset = {
            camera: np.median([fit_image(one, size_of(frames[0])) for one in frames], axis=0).astype(np.uint8)
            for camera, frames in (dataset or {}).items()
            if camera in self._paths
        }
        self._accepted: dict[str, CameraShift | None] = {}
        self.findings: Sequence[CameraFinding] = ()
        """The last that were accepted."""

    def measure(self) -> list[CameraFinding]:
        findings = []
        for camera in self._paths:
            of_dataset = camera in self._dataset and camera not in self._first
            since = "the dataset was recorded" if of_dataset else "the study began"
            picture = self._live(camera)
            # With nothing earlier, a picture is tried against itself, which a dark or blank one fails.
            if (reference := self._first.get(camera, self._dataset.get(camera, picture))) is not None:
                shift = None if picture is None else measure_shift(reference, picture)
                findings.append(CameraFinding(camera, reference, since, shift))
        return findings

    def is_news(self, finding: CameraFinding) -> bool:
        """Whether a finding differs from the camera's last accepted one, so that nobody is told twice."""
        before, now = self._accepted.get(finding.camera, CameraShift()), finding.shift
        if before is None or now is None:
            return before is not now and (now is None or now.moved)
        change = math.hypot(now.right - before.right, now.down - before.down, now.pixels - before.pixels)
        return now.moved and (not before.moved or change > 2 * LEAST_SHIFT)

    def accept(self, findings: Sequence[CameraFinding]) -> None:
        self.findings = findings
        self._accepted |= {one.camera: one.shift for one in findings}

    def keep_first_pictures(self) -> None:
        """Photograph the cameras that have no first picture yet. Call it as a trial begins."""
        for camera, path in self._paths.items():
            # A dark or covered camera's picture could never be found again.
            picture = None if camera in self._first else self._live(camera)
            if picture is not None and measure_shift(picture, picture):
                write_image(path, picture)
                self._first[camera] = picture
                self._accepted.pop(camera, None)


def line_up(check: CameraCheck, dialogue: Dialogue, interlock: Interlock) -> bool:
    """Measure the cameras, and have the operator put back any that has moved. Returns whether it asked."""
    findings = check.measure()
    news = [one for one in findings if check.is_news(one)]
    if asks := bool(news) and dialogue.attended:
        _ask_to_line_up(news, check, dialogue)
        interlock.resume()
        findings = check.measure()
    else:
        for one in news:
            logger.warning("%s", one)
    check.accept(findings)
    return asks


def _ask_to_line_up(news: Sequence[CameraFinding], check: CameraCheck, dialogue: Dialogue) -> None:
    console, cameras = dialogue.console, [one.camera for one in news]
    # Measured in the background, since a page that waited for it would seem stalled.
    with ThreadPoolExecutor(1) as background:
        latest, measuring = news, background.submit(check.measure)

        def advice() -> str:
            nonlocal latest, measuring
            if measuring.done():
                latest, measuring = measuring.result(), background.submit(check.measure)
            return " ".join(str(one) for one in latest if one.camera in cameras)

        console.ghosts, console.advice = {one.camera: one.reference for one in news}, advice
        try:
            dialogue.tell("waiting for a camera to be lined up.")
            text = (
                "The ghost is the earlier picture. Turn the camera until still things no longer look double, "
                "or continue as it is: the log keeps the shift. Then keep clear."
            )
            dialogue.ask(Prompt(kind="pause", text=text))
        finally:
            console.ghosts, console.advice = {}, None


def log_cells(findings: Sequence[CameraFinding]) -> dict[str, Any]:
    """The ``camera_shift`` and ``camera_notes`` of an attempt."""
    measured = [round(one.shift.pixels, 1) for one in findings if one.shift is not None]
    notes = " ".join(str(one) for one in findings if one.moved or one.shift is None)
    return {"camera_shift": max(measured, default=None), "camera_notes": notes}
