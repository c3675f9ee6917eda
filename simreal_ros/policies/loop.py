"""The one policy loop: it builds observations and schedules chunks, for the policy node and for panels."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.errors import ServerError
from simreal_ros.plugins import describe_error
from simreal_ros.policies.caller import Call, PolicyThread
from simreal_ros.policies.chunks import ActionQueue, BadAction, as_chunk
from simreal_ros.policies.failure import Failure, FailureKind
from simreal_ros.policies.images import fit_image
from simreal_ros.policies.options import REAL_TIME_DEADLINE, SIMULATED_TIME_DEADLINE, LoopOptions
from simreal_ros.policies.protocol import Observation, Policy, spec_of
from simreal_ros.policies.timing import Timing
from simreal_ros.policies.watchdog import Watchdog

logger = logging.getLogger(__name__)

RESET_DEADLINE = 10.0
CLOSE_TIMEOUT = 1.0
_DEFAULT_OPTIONS = LoopOptions()


class Sensors(Protocol):
    """The rig at one tick. Only ``time`` is read on a tick whose observation the policy will not see."""

    @property
    def time(self) -> float:
        """Seconds, on any clock."""

    @property
    def position(self) -> JointVector: ...

    @property
    def age(self) -> float:
        """Seconds since the oldest part of the observation was sampled. Read after the images."""

    def object_pose(self) -> FloatArray | None: ...

    def image(self, camera: str) -> NDArray[np.uint8] | None:
        """RGB, which the rig will not overwrite. None while the camera has no fresh frame."""


class _Images(dict[str, NDArray[np.uint8]]):
    def __missing__(self, camera: str) -> NoReturn:
        raise KeyError(f"{camera}, which is not among the cameras of the policy's PolicySpec")


def episode_hook(policy: Policy) -> Callable[..., None] | None:
    """Only of our own policies, since a user's may have a method of that name for something else."""
    return getattr(policy, "on_episode", None) if type(policy).__module__.startswith("simreal_ros.") else None


class PolicyLoop:
    """Call ``reset`` before each episode, and ``step`` once a tick at the policy's rate.

    In simulated time ``step`` waits for each answer, and only ``options.latency`` delays it, so a run
    repeats exactly. In real time ``step`` waits for at most half a period.

    The policy is called on a thread of its own or, given a ``watchdog`` in simulated time, on this one.
    Our own policies may set two attributes: ``never_blocks``, to be called directly in any case, and
    ``warmup``, the seconds that their next call may take if no deadline was asked for. One that needs to
    know when it has the arm has a method ``on_episode``.
    """

    def __init__(
        self,
        policy: Policy,
        options: LoopOptions = _DEFAULT_OPTIONS,
        *,
        simulated_time: bool,
        watchdog: Watchdog | None = None,
    ) -> None:
        self.policy, self.options, self.spec = policy, options, spec_of(policy)
        self._simulated_time = simulated_time
        self._period = 1 / self.spec.rate
        self._deadline = options.deadline or (
            SIMULATED_TIME_DEADLINE if simulated_time else REAL_TIME_DEADLINE
        )
        self._latency_ticks = options.latency_ticks(self.spec.rate)
        self._prefetch = options.prefetch if options.execution == "async" else 0.0
        self._thread = PolicyThread()
        self._run: Callable[[Call], None] = watchdog.run if watchdog else self._thread.run
        # Not inherited: a user's subclass of one of ours may block.
        if vars(type(policy)).get("never_blocks"):
            self._run = lambda call: call.run(Exception)
        self._queue = ActionQueue(blend_steps=round(options.blend * self.spec.rate))
        self._earlier: deque[Observation] = deque(maxlen=self.spec.history - 1)
        self._call: Call | None = None
        self._on_episode = episode_hook(policy)
        self._begin("")

    def _begin(self, instruction: str) -> None:
        self.failure: Failure | None = None
        """Why the policy stopped acting."""
        self._instruction = instruction
        self._timing = Timing(self._period, self.options.latency)
        self._origin: float | None = None
        self._now = self._due = self._began = 0.0
        self._no_frame_since: float | None = None
        self._ask_at = 0  # the length of the queue at which to ask again
        self._asked_tick = 0
        self._asked_left = 0
        self._queue.clear()
        self._earlier.clear()

    def reset(self, seed: int, instruction: str = "") -> None:
        """Start an episode. A policy that fails here is recorded in ``failure``, like any other."""
        self._drop_call(timeout=self._call.deadline if self._call else 0.0)
        self._begin(instruction)
        deadline = max(self._deadline, RESET_DEADLINE)
        call = self._call = Call(self._reset, seed, deadline)
        self._run(call)
        if not call.wait(deadline - call.elapsed) or call.elapsed > deadline:
            self._fail(FailureKind.LATE, f"reset did not return within {deadline:g} s")
        elif call.error is not None:
            kind = FailureKind.ABSENT if isinstance(call.error, ServerError) else FailureKind.CRASHED
            self._fail(kind, describe_error(call.error))
        self._call = None

    def _reset(self, seed: int) -> None:
        self.policy.reset(seed)
        if self._on_episode:
            self._on_episode(running=True, instruction=self._instruction)

    def end(self) -> None:
        """The policy's time is up. A failure from here on is no longer its episode's."""
        if on_episode := self._on_episode:
            self._drop_call(timeout=self._call.elapsed + CLOSE_TIMEOUT if self._call else 0.0)
            self._call = Call(lambda _: on_episode(running=False, instruction=self._instruction), None, 10.0)
            self._run(self._call)
            self._drop_call(timeout=CLOSE_TIMEOUT)

    def step(self, sensors: Sensors) -> JointVector | None:
        """The goal for this tick, or None to hold: while a chunk is awaited, and after a failure."""
        self._timing.ticks += 1
        if self.failure is None:
            if self._simulated_time and self.spec.real_time:
                self._keep_pace()
            self._schedule(sensors)
        goal = self._queue.pop()
        if goal is None:
            self._timing.held_ticks += 1
        return goal

    def timing(self) -> dict[str, float]:
        return self._timing.summary()

    def close(self) -> None:
        """Release the thread. The policy stays open, for whoever loaded it to close."""
        self._drop_call(timeout=CLOSE_TIMEOUT)
        self._thread.release()

    def _keep_pace(self) -> None:
        """Wait for this tick's time on the wall clock. A slow twin does not then rush to catch up."""
        now = time.monotonic()
        if self._timing.ticks == 1:
            self._began = self._due = now
            return
        self._due = max(self._due + self._period, now - 2 * self._period)
        time.sleep(max(self._due - now, 0.0))
        self._timing.speed = (self._timing.ticks - 1) * self._period / (max(self._due, now) - self._began)

    def _schedule(self, sensors: Sensors) -> None:
        if self._origin is None:
            self._origin = sensors.time
        self._now = sensors.time - self._origin
        # Ask a slow policy of single actions again as its answer goes out, or it would act at half its rate.
        # Not a quick one: after a single slow call, it would stay a tick behind for good.
        call = self._call
        overlap = call is not None and self._collect() == 1 and self._is_slow(call)
        if self.failure is not None:
            return
        if self._call is None and (overlap or self._queue.left <= self._ask_at):
            self._ask(sensors)
            if self._call is not None and not overlap:
                self._collect()
        elif self.spec.history > 1:
            due_soon = self._call is not None or self._queue.left - self._ask_at < self.spec.history
            self._remember(self._observe(sensors) if due_soon else None)

    def _is_slow(self, call: Call) -> bool:
        return self._latency_ticks > 0 or call.elapsed > self._period / 2

    def _ask(self, sensors: Sensors) -> None:
        observation = self._observe(sensors)
        if self.spec.history > 1:
            earlier = tuple(self._earlier)
            self._remember(observation)
            observation = observation and replace(observation, earlier=earlier)
        if observation is None:
            return
        self._timing.observation_age.append(sensors.age)
        self._asked_tick, self._asked_left = self._timing.ticks, self._queue.left
        deadline = self.options.deadline or max(self._deadline, getattr(self.policy, "warmup", 0.0))
        self._call = Call(self._act, observation, deadline)
        self._run(self._call)

    def _act(self, observation: Observation) -> FloatArray:
        return as_chunk(self.policy.act(observation))

    def _remember(self, observation: Observation | None) -> None:
        if observation is None:
            self._earlier.clear()
        else:
            self._earlier.append(observation)

    def _observe(self, sensors: Sensors) -> Observation | None:
        images = _Images()
        for camera, size in self.spec.cameras.items():
            if (image := sensors.image(camera)) is None:
                self._note_missing_frame(camera)
                return None
            images[camera] = image if self.spec.resizes_images else fit_image(image, size)
        self._no_frame_since = None
        pose = sensors.object_pose()
        return Observation(
            time=self._now,
            position=sensors.position.copy(),
            images=images,
            object_pose=None if pose is None else pose.copy(),
            instruction=self._instruction,
        )

    def _note_missing_frame(self, camera: str) -> None:
        if self._no_frame_since is None:
            self._no_frame_since = self._now
        elif self._now - self._no_frame_since > REAL_TIME_DEADLINE:
            self._fail(FailureKind.BLIND, f"the {camera} camera gave no frame for {REAL_TIME_DEADLINE:g} s")

    def _collect(self) -> int:
        """Queue the answer if it is due. Returns the length of its chunk, or 0."""
        call = self._call
        assert call is not None
        deadline = call.deadline
        waited = self._timing.ticks - self._asked_tick
        due = waited >= self._latency_ticks
        if self._simulated_time:
            timeout = deadline - call.elapsed
        else:
            timeout = self._period / 2 if due and not self._queue.left else 0.0
        done = call.wait(timeout)
        if call.elapsed > deadline or (not due and waited * self._period >= deadline):
            self._timing.inference.append(call.elapsed)
            self._fail(FailureKind.LATE, f"no action within the deadline of {deadline:g} s")
        elif done and due:
            self._call = None
            return self._accept(call)
        return 0

    def _accept(self, call: Call) -> int:
        self._timing.inference.append(call.elapsed)
        if isinstance(call.error, BadAction):
            self._fail(FailureKind.INVALID, f"the policy {call.error}")
        elif call.error is not None:
            self._fail(FailureKind.CRASHED, describe_error(call.error))
        if call.error is not None:
            return 0
        chunk = call.value
        if self.options.horizon:
            chunk = chunk[: self.options.horizon]
        steps = len(chunk)
        # The old chunk ran on during inference, so the same number of new steps lie in the past.
        passed = min(self._asked_left - self._queue.left, steps - 1)
        self._queue.merge(chunk[passed:] if passed else chunk)
        self._ask_at = min(int(self._prefetch * steps), steps - 1)
        return steps

    def _fail(self, kind: FailureKind, detail: str) -> None:
        self.failure = Failure(kind, detail.rstrip("."), self._now)
        logger.debug("The arm holds: %s", self.failure)
        self._queue.clear()
        self._drop_call(timeout=0.0)

    def _drop_call(self, timeout: float) -> None:
        """Give a call that is still running the rest of ``timeout`` seconds, then abandon it."""
        call, self._call = self._call, None
        if call is not None and not call.wait(timeout - call.elapsed):
            self._thread.release(interrupt=True)
