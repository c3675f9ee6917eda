"""Adapting a policy with other units, joint order or image formats to the Policy protocol."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray
from simreal_ros.arm.units import Units, check_zero, from_radians, to_radians
from simreal_ros.policies.chunks import BadAction, as_chunk
from simreal_ros.policies.images import fit_image
from simreal_ros.policies.interface import Announcement, CameraInput, plausible_units
from simreal_ros.policies.protocol import Observation, Policy, PolicySpec, spec_of

logger = logging.getLogger(__name__)


class Adapted:
    """Wraps a policy. With ``doubt_units``, each episode's first action must fit the stated unit."""

    def __init__(
        self, policy: Policy, interface: Announcement, calibration: Calibration, *, doubt_units: bool
    ) -> None:
        self._policy, self._interface, self._calibration = policy, interface, calibration
        self.units: Units = interface.units or "radians"
        self.zero = interface.zero
        check_zero(self.units, self.zero)
        middles = (calibration.range_min + calibration.range_max)[:GRIPPER] / 2
        if self.zero == "2048" and np.all(np.abs(middles - 2048) <= 1):
            logger.warning(
                "`zero: 2048` needs the arm's own calibration, and every range of this one is centred on "
                "tick 2048, as an assumed one is. Give --calibration, or joints may be several degrees off."
            )
        self._to_theirs = [JOINTS.index(name) for name in interface.joints]
        self._to_ours = np.argsort(self._to_theirs)
        self._doubt_units = self._unchecked = doubt_units
        self.checkpoint = interface.checkpoint
        self.spec = _spec(interface, spec_of(policy))

    def __getattr__(self, name: str) -> Any:
        """The optional members are the policy's own."""
        if name not in ("warmup", "finished", "close"):
            raise AttributeError(name)
        return getattr(self._policy, name)

    def trust_units(self) -> None:
        """Stop refusing actions that do not fit the stated unit. Only for actions that move no arm."""
        self._doubt_units = self._unchecked = False

    def reset(self, seed: int) -> None:
        self._unchecked = self._doubt_units
        self._policy.reset(seed)

    def act(self, observation: Observation) -> FloatArray:
        theirs = self._convert(observation)
        chunk = as_chunk(self._policy.act(theirs))
        if self._unchecked:
            self._unchecked = False
            self._check_units(chunk, theirs.position)
        return to_radians(chunk[:, self._to_ours], self.units, self._calibration, self.zero)

    def _convert(self, observation: Observation) -> Observation:
        cameras = self._interface.cameras
        position = from_radians(observation.position, self.units, self._calibration, self.zero)
        return replace(
            observation,
            position=position[self._to_theirs],
            images={
                name: _convert_image(observation.images[name], camera) for name, camera in cameras.items()
            },
            instruction=observation.instruction or self._interface.instruction,
            earlier=tuple(map(self._convert, observation.earlier)),
        )

    def _check_units(self, chunk: FloatArray, position: FloatArray) -> None:
        likely = plausible_units(chunk)
        # All zeros are the same pose in any unit, and an arm near its zero has small angles in each.
        if self.units not in likely and chunk.any() and self.units in plausible_units(position):
            values = ", ".join(f"{value:.3g}" for value in chunk[0])
            raise BadAction(
                f"returned [{values}], which looks like {' or '.join(likely)}, but its YAML says "
                f"`units: {self.units}`"
            )


def _spec(interface: Announcement, own: PolicySpec) -> PolicySpec:
    sizes = {}
    for name, camera in interface.cameras.items():
        assert camera.size is not None
        sizes[name] = _four_by_three(camera.size, camera.fit) if camera.fit else camera.size
    return replace(
        own,
        rate=interface.rate or own.rate,
        cameras=sizes,
        resizes_images=own.resizes_images or any(camera.fit for camera in interface.cameras.values()),
        needs_object_pose=own.needs_object_pose or interface.object_pose_key is not None,
        history=max(own.history, interface.history),
        family=interface.family or own.family,
    )


def _four_by_three(size: tuple[int, int], fit: str) -> tuple[int, int]:
    """The 4:3 size to render, so that rendered and real frames are padded or cropped alike."""
    choose = min if fit == "pad" else max
    unit = max(1, round(choose(size[0] / 4, size[1] / 3)))
    return 4 * unit, 3 * unit


def _convert_image(image: NDArray[np.uint8], camera: CameraInput) -> NDArray[np.uint8]:
    assert camera.size is not None
    image = fit_image(image, camera.size, camera.fit or "stretch")
    if camera.colour == "bgr":
        image = image[..., ::-1]
    return np.ascontiguousarray(image.transpose(2, 0, 1) if camera.layout == "chw" else image)
