"""Placing one fixed camera: from the arm's motion, or else from clicks on the fingertip."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import ARM_JOINTS, FloatArray
from simreal_ros.arm.kinematics import link_poses
from simreal_ros.mirror.cameras.fixed import view as terms
from simreal_ros.mirror.cameras.fixed.clicks import CLICKS_PAGE, Click, ClickSolver
from simreal_ros.mirror.cameras.fixed.halves import STEPS, AgreedView, NotPlaced, fit_halves
from simreal_ros.mirror.cameras.fixed.moments import LONGEST_SIDE, Moment, choose_frames, read_moments
from simreal_ros.mirror.cameras.fixed.view import Projection
from simreal_ros.mirror.cameras.footage import Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera

PICTURES = 60
"""In each half."""
MOST_UNCERTAIN = 0.04
"""Metres of standard error, beyond which clicks do not place a camera."""

_FURTHEST = 5.0
_DOUBTED_DEGREES = 6
_REMEDY = (
    f"Click the fingertip in {CLICKS_PAGE}, or give --camera-motions a recording of "
    "`simreal capture --motions cameras`."
)


def fit_fixed(footage: Footage, geometry: Geometry, clicks: Sequence[Click] = ()) -> RecoveredCamera:
    """With ``clicks``, the arm's outline only refines the camera that they give."""
    readings = np.vstack([clip.positions(slice(None, None, 10)) for clip in footage.clips])
    middle = link_poses(readings, geometry)[:, 3:, :, 3].mean(axis=(0, 1))
    projection = Projection(footage.size_within(LONGEST_SIDE), middle)
    try:
        if clicks:
            camera = _from_clicks(footage, projection, geometry, clicks)
        else:
            camera = _from_outline(footage, projection, _agreed_view(footage, projection, geometry))
        return dataclasses.replace(camera, table=geometry.table)
    except NotPlaced as reason:
        return RecoveredCamera(
            footage=footage, mount="fixed", doubts=(f"It was not placed: {reason}.", _REMEDY)
        )


def _agreed_view(
    footage: Footage, projection: Projection, geometry: Geometry, start: FloatArray | None = None
) -> AgreedView:
    chosen = choose_frames(footage, geometry, PICTURES)
    halves: tuple[list[Moment], list[Moment]] = [], []
    with tqdm(total=STEPS + 1, desc=f"Placing {footage.name}", unit="step", leave=False, disable=None) as bar:
        for clip, rows in chosen:
            for half, moment in read_moments(clip, rows, projection.size):
                halves[half].append(moment)
        bar.update()
        return fit_halves(halves, projection, geometry, start=start, tick=bar.update)


def _from_outline(footage: Footage, projection: Projection, agreed: AgreedView) -> RecoveredCamera:
    metres, degrees, share = agreed.difference
    finding = (
        f"It was placed from the arm's outline. Two halves of the pictures agree within "
        f"{1000 * metres:.0f} mm, {degrees:.1f}° and {share:.1%} of the focal length."
    )
    return _placed(
        footage.without(agreed.inconsistent),
        projection,
        agreed.view,
        agreed.held_out_pixels,
        finding,
        agreed.inconsistent,
    )


def _from_clicks(
    footage: Footage, projection: Projection, geometry: Geometry, clicks: Sequence[Click]
) -> RecoveredCamera:
    solver = ClickSolver(footage, clicks, projection, geometry)
    if (fit := solver.solve()) is None:
        raise NotPlaced(
            "no camera fits the clicks. Either they are not on the fixed finger's tip, or the "
            "pictures contradict their joints"
        )
    try:
        agreed = _agreed_view(footage, projection, geometry, fit.view)
    except NotPlaced:
        pass
    else:
        if len(solver.agreeing(agreed.view)) >= fit.agreeing - 1:
            return _from_outline(footage, projection, agreed)
    if fit.uncertainty > MOST_UNCERTAIN:
        raise NotPlaced(
            f"the clicks leave its position uncertain by {1000 * fit.uncertainty:.0f} mm. It needs "
            "more of them, with the fingertip near the camera and far from it"
        )
    finding = (
        f"It was placed from {fit.agreeing} of {len(clicks)} clicks, with a standard error of "
        f"{1000 * fit.uncertainty:.0f} mm. They do not show its lag."
    )
    return _placed(footage, projection, fit.view, float(np.median(fit.errors)), finding)


def _placed(
    footage: Footage,
    projection: Projection,
    view: FloatArray,
    pixels: float,
    finding: str,
    inconsistent: tuple[int, ...] = (),
) -> RecoveredCamera:
    position = projection.position(view)
    if position[2] <= 0 or np.linalg.norm(position) > _FURTHEST:
        raise NotPlaced("the best fit is under the table, or too far from it")
    return RecoveredCamera(
        footage=footage,
        mount="fixed",
        calibration=projection.calibration(view, footage.size),
        lag=max(float(view[terms.LAG]), 0.0),
        held_out_pixels=pixels * footage.size[0] / projection.size[0],
        inconsistent=inconsistent,
        findings=(finding,),
        doubts=tuple(_doubted_zeros(view)),
    )


def _doubted_zeros(view: FloatArray) -> Iterator[str]:
    for joint, zero in zip(ARM_JOINTS[1:], np.degrees(view[terms.ZEROS]), strict=False):
        if abs(zero) > _DOUBTED_DEGREES:
            yield (
                f"Its pictures show {joint} {zero:+.0f}° from where the twin has it. If the twin's pictures "
                f"look so too, add {np.radians(zero):.2f} to that joint's zero in twin.yaml."
            )
