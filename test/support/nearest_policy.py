"""Policies for checks: one that repeats the nearest demonstration, with the faults that users make."""

import time

import cv2
import numpy as np

from simreal_ros import PolicySpec
from simreal_ros.episodes.convention import Convention


class Nearest:
    """With ``blind``, it takes pictures and ignores them. ``noise`` is in degrees, and has no seed."""

    def __init__(
        self, memory, units="radians", old=False, elbow=0.0, swap=False, bgr="", blind=False, noise=0.0
    ):
        self.spec = PolicySpec(cameras={"top": (64, 48), "wrist": (64, 48)})
        self._memory = dict(np.load(memory))
        self._convention = Convention(units, old_zero=old)
        self._offset = np.radians([0, 0, elbow, 0, 0, 0])
        self._feeds = ("wrist", "top") if swap else ("top", "wrist")
        self._bgr, self._blind, self._noise = bgr, blind, np.radians(noise)
        self._rng = np.random.default_rng(0)
        self._known = np.hstack([self._memory[name].reshape(-1, 576) for name in ("top", "wrist")])
        self._known = self._known.astype(np.float32) / 255
        self._lengths = (self._known**2).sum(axis=1)

    def reset(self, seed):
        pass

    def act(self, observation):
        seen = []
        for name in self._feeds:
            image = cv2.resize(observation.images[name], (16, 12), interpolation=cv2.INTER_AREA)
            seen.append(image[..., ::-1] if name in self._bgr else image)
            observation.images[name][:] = 0  # as one that normalises in place
        position = self._convention.to_radians(observation.position) - self._offset
        distance = ((self._memory["position"] - position) ** 2).sum(axis=1)
        if not self._blind:
            distance += self._lengths - 2 * self._known @ (np.ravel(seen).astype(np.float32) / 255)
        chunk = self._memory["chunk"][distance.argmin()] + self._rng.normal(0, self._noise, (15, 6))
        return self._convention.from_radians(chunk + self._offset)


class Counter:
    """It plays the first demonstration by counting its calls, five steps to each."""

    def __init__(self, memory):
        self._chunks = np.load(memory)["chunk"]

    def reset(self, seed):
        self._last = None
        self._tick = 0

    def act(self, observation):
        if self._last is not None:
            self._tick += min(round(30 * (observation.time - self._last)), 5)
        self._last = observation.time
        return self._chunks[self._tick, :5]


class Gated(Counter):
    """Like a node's gate, it acts only in an episode that was announced."""

    __module__ = "simreal_ros.gated"  # Only the project's own policies are told.

    def on_episode(self, *, running, instruction):
        self._open = running and instruction == "Stack the cubes"

    def act(self, observation):
        assert self._open
        return super().act(observation)


class Drifting:
    """It keeps half a radian from where the arm was a tick ago."""

    spec = PolicySpec(history=2)

    def reset(self, seed):
        pass

    def act(self, observation):
        assert len(observation.earlier) == (observation.time > 0)
        return (observation.earlier or [observation])[-1].position + 0.5


class Broken:
    def __init__(self, how):
        self._how = how

    def reset(self, seed):
        pass

    def act(self, observation):
        while self._how == "hangs":
            time.sleep(0.01)
        return [np.nan] * 6 if self._how == "nans" else 1 / 0
