"""Asking a policy for its actions at recorded moments, under changed conventions or pictures."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.units import Units
from simreal_ros.check.moments import Moments, Ticks
from simreal_ros.check.pictures import Pictures
from simreal_ros.episodes.convention import Convention
from simreal_ros.errors import SimrealError
from simreal_ros.plugins import describe_error
from simreal_ros.policies.adapter import Adapted
from simreal_ros.policies.caller import Call, PolicyThread
from simreal_ros.policies.chunks import BadAction, as_chunk
from simreal_ros.policies.loop import episode_hook
from simreal_ros.policies.protocol import Observation, Policy, spec_of
from simreal_ros.vision.images import Image

ZeroPose = Literal["middle", "2048", "old"]


class OutOfTime(SimrealError):
    """The check's time ran out."""


class PolicyFailed(SimrealError):
    """The policy raised, or returned something that is no action."""


class DamagedVideo(SimrealError):
    """An episode's pictures end before its moments do."""


@dataclass(frozen=True, kw_only=True)
class Condition:
    """What the policy is taken to expect, and what it is shown."""

    units: Units
    zero: ZeroPose
    offsets: tuple[float, ...] = (0.0,) * len(JOINTS)
    """Radians by which the policy's angles exceed the source's."""
    cameras: tuple[tuple[str, str], ...] = ()
    """Each of the policy's cameras that is fed from another of the source's, with that one."""
    reversed_colours: tuple[str, ...] = ()
    rendered: tuple[str, ...] = ()
    """The cameras whose pictures are the twin's."""

    def convention(self, calibration: Calibration) -> Convention:
        zero: Literal["middle", "2048"] = "2048" if self.zero == "2048" else "middle"
        return Convention(self.units, calibration, zero, old_zero=self.zero == "old")


class Asker:
    """A policy with no memory is reset and asked at each moment. One with memory is played the episode.

    A seed goes with a stage of the task, so that sampling is no part of a difference between two answers.
    """

    def __init__(
        self, policy: Policy, calibration: Calibration, *, horizon: int | None, until: float
    ) -> None:
        """``until`` is the time, by ``time.monotonic``, at which even a running call is abandoned."""
        self._policy, self.spec, self.calibration = policy, spec_of(policy), calibration
        self._horizon, self.until = horizon, until
        self._thread = PolicyThread()
        self.pictures = Pictures(self.spec)
        self.as_given = Condition(units="radians", zero="middle")
        if isinstance(policy, Adapted):
            policy.trust_units()  # Others are tried here, which tells more than a refusal would.
            self.as_given = Condition(units=policy.units, zero=policy.zero)
        self.steps = 1
        """Of each chunk, that are compared."""
        self.has_memory = False
        self._is_node = self.spec.real_time or episode_hook(policy) is not None

    def probe(self, moments: Moments) -> None:
        """Find the chunks' length, and whether earlier calls change an answer more than sampling does."""
        if self._is_node:
            self.has_memory = True  # It has a life of its own between calls.
            return
        memory = sampling = 0.0
        ticks = moments.ticks[1::3].tolist()
        fresh = [self._play(moments, [tick], self.as_given, 0)[0] for tick in ticks]
        self.steps = min(max(map(len, fresh)), self._horizon or np.iinfo(int).max)
        for tick, chunk in zip(ticks, fresh, strict=True):
            lead_in = sorted({0, tick // 2, max(tick - 2, 0), max(tick - 1, 0), tick})
            memory += _apart(chunk, self._play(moments, lead_in, self.as_given, 0)[-1])
            sampling += _apart(chunk, self._play(moments, [tick], self.as_given, 1)[0])
        self.has_memory = memory > 2 * sampling + 1e-5

    def actions(self, moments: Moments, condition: Condition) -> FloatArray:
        """Shape (moments, steps, 6), in radians. NaN after a chunk that is shorter."""
        asked = moments.ticks.tolist()
        if self.has_memory:
            calls = sorted({*range(0, max(asked), self.steps), *asked})
            played = dict(zip(calls, self._play(moments, calls, condition, 0), strict=True))
            chunks = [played[tick] for tick in asked]
        else:
            calls = sorted(set(asked))
            seen = dict(zip(calls, self._observations(moments, calls, condition), strict=True))
            chunks = []
            for stage, tick in enumerate(asked):
                self._call(self._policy.reset, stage)
                chunks.append(self._act(seen[tick], condition))
        actions = np.full((len(asked), self.steps, len(JOINTS)), np.nan)
        for row, chunk in zip(actions, chunks, strict=True):
            row[: len(chunk)] = chunk[: self.steps]
        return actions

    def close(self) -> None:
        self._thread.release()

    def _play(self, moments: Moments, calls: list[int], condition: Condition, seed: int) -> list[FloatArray]:
        self._call(self._policy.reset, seed)
        self._announce(moments, running=True)
        chunks, began = [], time.monotonic()
        for seen in self._observations(moments, calls, condition):
            if self.spec.real_time:
                time.sleep(max(began + seen.time - time.monotonic(), 0))
            chunks.append(self._act(seen, condition))
        self._announce(moments, running=False)
        return chunks

    def _announce(self, moments: Moments, *, running: bool) -> None:
        if on_episode := episode_hook(self._policy):
            self._call(lambda text: on_episode(running=running, instruction=text), moments.instruction)

    def _act(self, observation: Observation, condition: Condition) -> FloatArray:
        chunk = self._call(lambda seen: as_chunk(self._policy.act(seen)), _copy(observation))
        return self._convert(chunk, self.as_given, condition) - condition.offsets

    def _convert(self, radians: FloatArray, written: Condition, read: Condition) -> FloatArray:
        """The angles that result when one convention's numbers are read in another."""
        if (written.units, written.zero) == (read.units, read.zero):
            return radians
        numbers = written.convention(self.calibration).from_radians(radians)
        return read.convention(self.calibration).to_radians(numbers)

    def _observations(
        self, moments: Moments, calls: list[int], condition: Condition
    ) -> Iterator[Observation]:
        history, wanted = self.spec.history, set(calls)
        ticks = np.unique(np.maximum(np.array(calls)[:, None] - np.arange(history), 0))
        positions = self._convert(moments.positions(ticks) + condition.offsets, condition, self.as_given)
        streams = {camera: self._stream(moments, ticks, camera, condition) for camera in self.spec.cameras}
        earlier: deque[Observation] = deque(maxlen=history - 1)
        for tick, position in zip(ticks.tolist(), positions, strict=True):
            images = {
                camera: image for camera in streams if (image := next(streams[camera], None)) is not None
            }
            if len(images) < len(streams):
                raise DamagedVideo(f"The pictures of episode {moments.episode.index} end early")
            observation = Observation(
                time=tick / self.spec.rate,
                position=position,
                images=images,
                object_pose=moments.object_pose(tick),
                instruction=moments.instruction,
            )
            if tick in wanted:
                yield replace(observation, earlier=tuple(earlier))
            earlier.append(observation)

    def _stream(self, moments: Moments, ticks: Ticks, camera: str, condition: Condition) -> Iterator[Image]:
        if camera in condition.rendered:
            return self.pictures.rendered(moments, ticks, camera)
        pictures = self.pictures.real(moments, ticks, camera, dict(condition.cameras).get(camera, camera))
        return (one[..., ::-1] for one in pictures) if camera in condition.reversed_colours else pictures

    def _call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        if (left := self.until - time.monotonic()) <= 0:
            raise OutOfTime
        self._thread.run(call := Call(function, argument, left))
        if not call.wait(left):
            self._thread.release(interrupt=True)
            raise OutOfTime
        if call.error is not None:
            is_answer = isinstance(call.error, BadAction)
            raise PolicyFailed(f"it {call.error}" if is_answer else describe_error(call.error).rstrip("."))
        return call.value


def _apart(first: FloatArray, second: FloatArray) -> float:
    steps = min(len(first), len(second))
    return float(np.abs(first[:steps] - second[:steps]).mean())


def _copy(observation: Observation) -> Observation:
    """A policy may write into what it is given, and the same pictures are shown again."""
    return replace(
        observation,
        position=observation.position.copy(),
        images={camera: image.copy() for camera, image in observation.images.items()},
        earlier=tuple(map(_copy, observation.earlier)),
    )
