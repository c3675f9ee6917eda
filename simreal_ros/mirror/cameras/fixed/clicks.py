"""Placing a fixed camera from clicks on the fingertip: which pictures to ask about, and the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import pydantic
from scipy.optimize import least_squares

from simreal_ros import files
from simreal_ros.arm import links
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import WRIST_ROLL, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.mirror.cameras.fixed import view as terms
from simreal_ros.mirror.cameras.fixed.moments import most_unlike
from simreal_ros.mirror.cameras.fixed.shape import Indices
from simreal_ros.mirror.cameras.fixed.view import Projection
from simreal_ros.mirror.cameras.footage import Footage, Shot

VERSION = 1
CLICKS_PAGE = "clicks.html"
ASKED, FEWEST = 20, 8

_MOST_CLIPS = 24
_CLICK_ERROR = 0.006
"""Half diagonals: 2.4 pixels at 640x480."""
_MISCLICK = 5 * _CLICK_ERROR
_FREE = [*range(terms.LAG), terms.ZEROS.start + WRIST_ROLL - 1]
_SPREAD = np.array([np.inf] * terms.NEARNESS + [3.0, 0.005, 0.02, 0.5])
"""Of the free terms. A few clicks tell little about the lens."""
_USUAL_ASPECTS = (4 / 3, 16 / 9)

_Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class Click(files.Document):
    episode: int
    time: float
    """Of the picture, on its episode's clock."""
    at: tuple[_Share, _Share]
    """From the picture's top left corner, as shares of its width and height."""


class ClicksFile(files.Document):
    version: int = VERSION
    cameras: dict[str, Annotated[list[Click], pydantic.Field(max_length=5 * ASKED)]]


def read_clicks(path: Path, footages: Sequence[Footage]) -> dict[str, list[Click]]:
    """By camera. Clicks that are too few, or are of other videos, are refused."""
    document = files.read_json(path)
    files.check_version(document, newest=VERSION, source=path)
    cameras = files.validate(ClicksFile, document, source=path).cameras
    named = {footage.name: footage for footage in footages}
    if not cameras:
        raise InputError(f"{path} has no clicks. Click the fingertip on the page, and save again.")
    for name, clicks in cameras.items():
        if name not in named:
            raise InputError(
                f"{path} has clicks for {name!r}, but the cameras are: {', '.join(named) or 'none'}. "
                "Give the source that the page was made from."
            )
        if (count := len({(click.episode, click.time) for click in clicks})) < FEWEST:
            raise InputError(
                f"{path} has {count} clicks for {name}, and {FEWEST} are needed. Click some more."
            )
        for click in clicks:
            _readings(named[name], click)
    return cameras


def _readings(footage: Footage, click: Click) -> FloatArray:
    for clip in footage.clips:
        frame = np.argmin(np.abs(clip.time - click.time))
        if clip.episode.index == click.episode and abs(clip.time[frame] - click.time) < 1e-3:
            return clip.positions(frame)
    raise InputError(
        f"A click is on a picture that {footage.name} does not have, at {click.time:.2f} s in episode "
        f"{click.episode}. Give the source and the --episodes that the page was made from."
    )


def fingertip(readings: FloatArray, geometry: Geometry) -> FloatArray:
    position, rotation = gripper_pose(readings, geometry)
    return position + rotation @ np.array(links.FINGERTIP)


def shots_to_click(footage: Footage, geometry: Geometry) -> Iterator[Shot]:
    """The fingertip in places far apart, and slow, so that it is sharp and lag does not count."""
    clips = footage.spread(_MOST_CLIPS)
    tips = np.vstack([fingertip(clip.positions(), geometry) for clip in clips])
    earlier = np.vstack([fingertip(clip.positions(lag=0.15), geometry) for clip in clips])
    owner = np.concatenate([np.full(len(clip.time), number) for number, clip in enumerate(clips)])
    frame = np.concatenate([np.arange(len(clip.time)) for clip in clips])
    moved = np.linalg.norm(tips - earlier, axis=1)
    slow = np.flatnonzero(moved <= max(0.006, np.quantile(moved, 0.25)))
    chosen = np.sort(slow[most_unlike(tips[slow], ASKED)])
    for number, clip in enumerate(clips):
        frames = frame[chosen[owner[chosen] == number]]
        for index, picture in zip(frames.tolist(), clip.pictures(frames), strict=False):
            yield Shot(clip=clip, frame=index, picture=picture)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClickFit:
    view: FloatArray
    errors: FloatArray
    """Pixels from each click to where the other clicks put it."""
    agreeing: int
    uncertainty: float
    """Metres: the standard error of the position."""


class ClickSolver:
    def __init__(
        self, footage: Footage, clicks: Sequence[Click], projection: Projection, geometry: Geometry
    ) -> None:
        self._projection, self._geometry = projection, geometry
        self._readings = np.array([_readings(footage, click) for click in clicks])
        self._pixels = np.array([click.at for click in clicks]) * projection.size - 0.5
        # A square picture is as often a squeezed one as a cropped one.
        width, height = projection.size
        self._aspects = [0.0, *(-np.log(usual) for usual in _USUAL_ASPECTS if width == height)]

    def misses(self, view: FloatArray) -> FloatArray:
        """Shape (N, 2), in units of a click's usual error."""
        tips = fingertip(self._readings + np.append(0, view[terms.ZEROS]), self._geometry)
        misses = self._projection.project(view, tips)[0] - self._pixels
        return misses / (_CLICK_ERROR * self._projection.half_diagonal)

    def agreeing(self, view: FloatArray) -> Indices:
        return np.flatnonzero(np.linalg.norm(self.misses(view), axis=1) < _MISCLICK / _CLICK_ERROR)

    def _starts(self) -> Iterator[FloatArray]:
        projection, tips = self._projection, fingertip(self._readings, self._geometry)
        for focal in (0.6, 1.0, 1.6, 2.6):
            for aspect in self._aspects:
                scale = focal * projection.half_diagonal * np.exp([aspect / 2, -aspect / 2])
                found, turn, translation, _ = cv2.solvePnPRansac(
                    tips - projection.middle,
                    (self._pixels - projection.centre) / scale,
                    np.eye(3),
                    np.zeros(4),
                    reprojectionError=2 * _MISCLICK / focal,
                    flags=cv2.SOLVEPNP_AP3P,
                )
                if found and (depth := translation[2, 0]) > 0.05:
                    shift = translation[:2, 0] * focal / depth
                    start = [*turn.ravel(), *shift, np.log(focal / depth), 1 / depth, aspect]
                    yield np.pad(start, (0, terms.TERMS - len(start)))

    def _fit(self, start: FloatArray, used: Indices) -> tuple[FloatArray, float, FloatArray]:
        """The view, its cost and the Jacobian."""
        usual = np.zeros(terms.TERMS)
        usual[terms.LOG_ASPECT] = min(self._aspects, key=lambda aspect: abs(aspect - start[terms.LOG_ASPECT]))

        def filled(values: FloatArray) -> FloatArray:
            view = start.copy()
            view[_FREE] = values
            view[terms.NEARNESS] = max(view[terms.NEARNESS], 0.2)
            return view

        def residuals(values: FloatArray) -> FloatArray:
            return np.append(self.misses(filled(values))[used], (values - usual[_FREE]) / _SPREAD)

        result = least_squares(residuals, start[_FREE], loss="cauchy", f_scale=2.5, max_nfev=30)
        return filled(result.x), result.cost, result.jac

    def solve(self) -> ClickFit | None:
        """None if no camera fits enough of the clicks."""
        every = np.arange(len(self._pixels))
        if not (fits := [self._fit(start, every) for start in self._starts()]):
            return None
        view = min(fits, key=lambda fit: fit[1])[0]
        if len(used := self.agreeing(view)) < max(FEWEST - 1, 0.7 * len(every)):
            return None
        view, _, jacobian = self._fit(view, used)
        left_out = np.array([self.misses(self._fit(view, used[used != one])[0])[one] for one in every])
        nudged = view + 1e-5 * np.eye(terms.TERMS)[_FREE]
        slopes = (
            np.array([*map(self._projection.position, nudged)]) - self._projection.position(view)
        ) / 1e-5
        covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-6 * np.eye(len(_FREE)))
        scatter = max(float(np.sqrt(np.mean(left_out[used] ** 2))), 0.5)
        return ClickFit(
            view=view,
            errors=np.linalg.norm(left_out, axis=1) * _CLICK_ERROR * self._projection.half_diagonal,
            agreeing=len(used),
            uncertainty=scatter * float(np.sqrt(np.trace(slopes.T @ covariance @ slopes))),
        )
