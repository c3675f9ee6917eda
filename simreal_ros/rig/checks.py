"""What a policy expects against what a rig offers, compared before the arm moves."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from simreal_ros.errors import InputError
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.vision.images import same_shape

logger = logging.getLogger(__name__)

SLOWEST_CAMERA = 0.45
"""As a share of the policy's rate. Below it, a frame is shown to the policy three times or more."""


@dataclass(frozen=True, kw_only=True)
class Offered:
    """What a rig can give a policy."""

    cameras: Mapping[str, tuple[int, int] | None] = field(default_factory=dict)
    """Width and height by camera; None for a rendered one, which takes any size."""
    camera_rates: Mapping[str, float] = field(default_factory=dict)
    """Frames a second, where known."""
    object_pose: bool = False
    rate: float | None = None
    """Control cycles a second; None where the rig steps at any rate."""


def check_rig(spec: PolicySpec, offered: Offered) -> None:
    """Raise one error that lists every mismatch. Warn of those that only degrade the policy."""
    problems = [problem for camera in spec.cameras if (problem := _camera_problem(camera, spec, offered))]
    if spec.needs_object_pose and not offered.object_pose:
        problems.append(
            "The policy expects the object's pose; the rig offers none. "
            "Give a task and, on a real arm, a calibrated top camera to track its object."
        )
    if offered.rate is not None and spec.rate > offered.rate * 1.001:
        problems.append(
            f"The policy expects to act at {spec.rate:g} Hz; the rig offers {offered.rate:g} Hz, "
            "so actions would be lost."
        )
    if problems:
        raise InputError("The policy does not fit this rig.\n" + "\n".join(f"- {text}" for text in problems))
    for camera in spec.cameras:
        if (fps := offered.camera_rates.get(camera, spec.rate)) < SLOWEST_CAMERA * spec.rate:
            logger.warning(
                "The policy expects %g frames a second; the %s camera offers %.1f, so frames will repeat.",
                *(spec.rate, camera, fps),
            )


def _camera_problem(camera: str, spec: PolicySpec, offered: Offered) -> str | None:
    if camera not in offered.cameras:
        have = " and ".join(offered.cameras) or "no camera"
        return (
            f"The policy expects the {camera} camera; the rig offers {have}. Connect it, or turn cameras on."
        )
    size = offered.cameras[camera]
    if size is None or spec.resizes_images:
        return None
    (width, height), (have_width, have_height) = spec.cameras[camera], size
    seen = (
        f"The policy expects {width}x{height} from the {camera} camera; "
        f"the rig offers {have_width}x{have_height}"
    )
    if not same_shape(size, (width, height)):
        return f"{seen}, another shape. Change the camera's size, or set `fit` in a policy YAML."
    if have_width < width:
        return f"{seen}, which has less detail. Change the camera's size, or set `fit` in a policy YAML."
    return None
