"""Serving a checkpoint that has the zero pose that LeRobot used before mid-2025."""

from collections.abc import Callable, Sequence

import numpy as np

from simreal_ros.arm.joints import FloatArray
from simreal_ros.policies.served import Served
from simreal_ros.serving.server import Frame, ModelSession


class OldZeroSession:
    """A model session that is spoken to from today's zero pose, so that no client needs to know."""

    def __init__(self, new_session: Callable[[], ModelSession], served: Served) -> None:
        self._session, self._state_key = new_session(), served.state_key
        self._scale, self._offset = np.array(served.old_zero)

    def reset(self) -> None:
        self._session.reset()

    def infer(self, frames: Sequence[Frame], prompt: str, seed: int) -> FloatArray:
        key = self._state_key
        old = [
            frame | {key: (frame[key] * self._scale + self._offset).astype(np.float32)} for frame in frames
        ]
        chunk = self._session.infer(old, prompt, seed)
        return ((chunk - self._offset) / self._scale).astype(chunk.dtype)
