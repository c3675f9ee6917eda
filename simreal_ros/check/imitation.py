"""How far a policy's actions are from the demonstrated ones, beside holding still. Errors are in degrees."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.check.moments import Moments

Actions = Mapping[Moments, FloatArray]
"""A policy's chunks in each episode: shape (moments, steps, 6), in radians."""


@dataclass(frozen=True)
class ActionError:
    """Mean absolute differences from the demonstrated commands."""

    mean: float
    joints: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Imitation:
    error: ActionError
    holding: ActionError
    """Of commanding, at every step, the position at which the chunk was asked for."""
    grasp_error: ActionError | None
    grasp_holding: ActionError | None
    """None where no step falls near a grasp."""
    mean_pose: float
    """The error of commanding the demonstrations' mean pose throughout."""
    motion: float
    """How far the policy's actions are from holding still."""
    followed: float
    """The share of the demonstrated motion that they make: the slope of one on the other."""

    @property
    def beats_holding(self) -> bool:
        return self.error.mean < 0.9 * self.holding.mean


def compare(actions: Actions) -> Imitation:
    chunks = np.stack(list(actions.values()))
    steps = chunks.shape[2]
    shown = np.stack([moments.demonstrated(steps) for moments in actions])
    still = np.stack([moments.positions(moments.ticks) for moments in actions])[:, :, None]
    known = np.isfinite(chunks + shown).all(axis=-1)
    near = known & np.stack([moments.around_grasps(steps) for moments in actions])
    made, wanted = (chunks - still)[known], (shown - still)[known]
    return Imitation(
        error=_error((chunks - shown)[known]),
        holding=_error(wanted),
        grasp_error=_error((chunks - shown)[near]) if near.any() else None,
        grasp_holding=_error((still - shown)[near]) if near.any() else None,
        mean_pose=_error(shown[known] - shown[known].mean(axis=0)).mean,
        motion=_error(made).mean,
        followed=float((made * wanted).sum() / max((wanted**2).sum(), 1e-12)),
    )


def bias(actions: Actions) -> FloatArray:
    """Each joint's median signed error, in radians."""
    errors = [chunks - moments.demonstrated(chunks.shape[1]) for moments, chunks in actions.items()]
    return np.asarray(np.nanmedian(errors, axis=(0, 1, 2)))


def _error(differences: FloatArray) -> ActionError:
    degrees = np.degrees(np.abs(differences).mean(axis=0))
    return ActionError(float(degrees.mean()), dict(zip(JOINTS, degrees.tolist(), strict=True)))
