"""The queue of actions that a policy has given and the arm has not yet been sent."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.errors import SimrealError

_EMPTY = np.empty((0, len(JOINTS)))


class BadAction(SimrealError):
    """What a policy returned cannot be sent to an arm."""


def as_chunk(answer: ArrayLike) -> FloatArray:
    """A finite copy of a policy's answer, of shape (steps, 6)."""
    try:
        chunk = np.array(answer, dtype=float, ndmin=2)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise BadAction(f"returned a {type(answer).__name__}, which is not an array of numbers") from error
    if chunk.ndim != 2 or chunk.shape[1] != len(JOINTS) or not len(chunk):
        seen = "None" if answer is None else f"shape {np.shape(answer)}"
        raise BadAction(f"returned {seen}, where (6,) or (steps, 6) is needed")
    # For one action, Python's sum is several times quicker than numpy's test.
    if not math.isfinite(sum(chunk.ravel().tolist())):
        joints = [name for name, column in zip(JOINTS, chunk.T, strict=True) if not np.isfinite(column).all()]
        raise BadAction(f"returned NaN or infinity for {', '.join(joints) or 'a joint'}")
    return chunk


class ActionQueue:
    def __init__(self, blend_steps: int) -> None:
        self._blend_steps = blend_steps
        self._actions: FloatArray = _EMPTY
        self.left = 0

    def pop(self) -> JointVector | None:
        if not self.left:
            return None
        self.left -= 1
        return self._actions[-1 - self.left]

    def merge(self, chunk: FloatArray) -> None:
        """Replace what is queued with a chunk that starts now, fading linearly into it."""
        if overlap := self.left and min(self.left, len(chunk), self._blend_steps):
            old = self._actions[-self.left :][:overlap]
            weight = np.arange(1, overlap + 1)[:, None] / (overlap + 1)
            chunk[:overlap] = old + weight * (chunk[:overlap] - old)
        self._actions, self.left = chunk, len(chunk)

    def clear(self) -> None:
        self._actions, self.left = _EMPTY, 0
