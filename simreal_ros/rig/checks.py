"""What a policy expects against what a rig offers, compared before the arm moves."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from simreal_ros.arm.cameras import CAMERAS, is_on_wrist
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
    hardware_type: str = "mujoco"


def check_rig(spec: PolicySpec, offered: Offered) -> None:
    """Raise one error that lists every mismatch. Warn of those that only degrade the policy."""
    missing = [camera for camera in spec.cameras if camera not in offered.cameras]
    problems = [_missing_cameras(missing, spec, offered)] if missing else []
    problems += [problem for camera in spec.cameras if (problem := _size_problem(camera, spec, offered))]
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


def _missing_cameras(missing: list[str], spec: PolicySpec, offered: Offered) -> str:
    wanted = f"the {_listed(missing)} camera{'s' if len(missing) > 1 else ''}"
    seen = f"The policy expects {wanted}; the rig offers {_listed([*offered.cameras]) or 'no camera'}."
    if offered.hardware_type != "mujoco":
        source = "=SOURCE" if offered.hardware_type == "real" else ""
        flags = " ".join(f"--camera {camera}{source}" for camera in missing)
        remedy = f"Give {flags}. If you have, check that each is connected and that cameras are on."
    elif unknown := [camera for camera in missing if camera not in CAMERAS]:
        remedy = (
            f"The twin draws only {_listed([*CAMERAS])}, and the cameras of its --bench: it does not know "
            f"the view of {_listed(unknown)}. `simreal mirror` makes a bench file from your dataset. "
            "Real trials need no twin, and the emulated rig takes any camera."
        )
    else:
        remedy = "Turn cameras on."
    spare = [camera for camera in offered.cameras if camera not in spec.cameras]
    alike = [
        (theirs, ours) for theirs in missing for ours in spare if is_on_wrist(theirs) == is_on_wrist(ours)
    ]
    if alike:
        remedy += (
            " If {0} is the rig's {1}, say so with `simreal serve --camera {0}={1}`, or call it {1} in the "
            "policy's spec or YAML."
        ).format(*alike[0])
    return f"{seen} {remedy}"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _size_problem(camera: str, spec: PolicySpec, offered: Offered) -> str | None:
    size = offered.cameras.get(camera)
    if size is None or spec.resizes_images:
        return None
    (width, height), (have_width, have_height) = spec.cameras[camera], size
    seen = (
        f"The policy expects {width}x{height} from the {camera} camera; "
        f"the rig offers {have_width}x{have_height}"
    )
    remedy = f"Give --camera {camera}=SOURCE,size={width}x{height}, or set `fit` in a policy YAML."
    if not same_shape(size, (width, height)):
        if same_shape(size, (height, width)):
            remedy = f"If it was rotated for training, give --camera {camera}=SOURCE,rotation=90 or 270."
        return f"{seen}, another shape. {remedy}"
    if have_width < width:
        return f"{seen}, which has less detail. {remedy}"
    return None
