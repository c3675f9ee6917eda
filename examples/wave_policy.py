"""A policy in one file: ``simreal up --hardware-type mujoco --policy examples/wave_policy.py:Wave``."""

import numpy as np

from simreal_ros import Observation, PolicySpec

RAISED = np.array([0.0, -0.6, -0.2, 0.4, 0.0, 0.5])


class Wave:
    """Rises from wherever the arm is, and waves to the side that the seed picks."""

    spec = PolicySpec(rate=30)

    def __init__(self, amplitude: float = 0.4) -> None:
        self.amplitude = amplitude

    def reset(self, seed: int) -> None:
        self.side = np.random.default_rng(seed).choice([-1, 1])
        self.start: np.ndarray | None = None

    def act(self, observation: Observation) -> np.ndarray:
        if self.start is None:
            self.start = observation.position
        times = observation.time + np.arange(10)[:, None] / self.spec.rate
        chunk = self.start + np.clip(times / 3, 0, 1) * (RAISED - self.start)
        chunk[:, :1] += self.side * self.amplitude * np.sin(2 * np.clip(times - 3, 0, None))
        return chunk
