"""The backend node's three clocks, which decide when the arm is sampled and written. They need no ROS."""

import abc
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

RATE = 100.0
SHADOW_LAG_NS = 300_000_000
REPEAT_S = 0.1


class JointCommand(NamedTuple):
    values: Sequence[float]
    names: Sequence[str] = ()
    stamp: int = 0
    """Nanoseconds, like every stamp here; 0 for none."""
    bare: bool = False
    """Its message has no stamp to echo, so in lockstep it answers the last state."""


class ClockedArm(Protocol):
    """What a clock drives. ``observe`` publishes a state, ``accept`` sets the target, and ``act`` writes."""

    def step_seconds(self) -> float: ...
    def moves_unprompted(self) -> bool: ...
    def advance(self, seconds: float) -> None: ...
    def observe(self, stamp: int) -> None: ...
    def accept(self, command: JointCommand, age: float = 0.0) -> bool: ...
    def act(self, stamp: int, dt: float) -> None: ...


class Clock(abc.ABC):
    """``now`` gives the present time as a stamp, and ``stamp`` is the time that the arm has reached."""

    def __init__(self, arm: ClockedArm, now: Callable[[], int]) -> None:
        self._arm, self._now = arm, now
        self.stamp = now()

    @abc.abstractmethod
    def tick(self) -> None:
        """Call this ``RATE`` times a second."""

    @abc.abstractmethod
    def command(self, command: JointCommand) -> None: ...

    def _advance_to(self, stamp: int) -> float:
        dt = min(max(stamp - self.stamp, 0) / 1e9, 1.0)
        self._arm.advance(dt)
        self.stamp = stamp
        return dt

    def _observe_at(self, stamp: int) -> float:
        dt = self._advance_to(stamp)
        self._arm.observe(stamp)
        return dt


class RealTimeClock(Clock):
    """Samples and writes once a tick. The first command after a tick is written at once, not at the next."""

    _accepted = 0

    def tick(self) -> None:
        dt = self._observe_at(self._now())
        accepted, self._accepted = self._accepted, 0
        if not accepted:
            self._arm.act(self.stamp, dt)
        elif accepted > 1:
            self._write_early()

    def command(self, command: JointCommand) -> None:
        if self._arm.accept(command, (self._now() - command.stamp) / 1e9 if command.stamp else 0.0):
            self._write_early()

    def _write_early(self) -> None:
        self._accepted += 1
        if self._accepted == 1:
            self._advance_to(self._now())
            self._arm.act(self.stamp, 1 / RATE)


class ShadowClock(Clock):
    """Applies another arm's commands at their stamps. Without any, it runs ``SHADOW_LAG_NS`` behind."""

    def __init__(self, arm: ClockedArm, now: Callable[[], int]) -> None:
        super().__init__(arm, now)
        self.stamp -= SHADOW_LAG_NS

    def tick(self) -> None:
        if (due := self._now() - SHADOW_LAG_NS) > self.stamp:
            self._arm.act(due, self._observe_at(due))

    def command(self, command: JointCommand) -> None:
        dt = self._observe_at(command.stamp) if self.stamp < command.stamp <= self._now() else 0.0
        self._arm.accept(command)
        self._arm.act(self.stamp, max(dt, 1 / RATE))


class LockstepClock(Clock):
    """Steps when a command echoes the last stamp. Until then it repeats that state, for late subscribers.

    During a slow move or a trajectory, it steps once a tick.
    """

    def __init__(self, arm: ClockedArm, steady: Callable[[], float] = time.monotonic) -> None:
        super().__init__(arm, lambda: 10**9)
        self._steady, self._repeat_at, self._restarted = steady, 0.0, False

    def restart(self) -> None:
        """Begin an episode at the next whole second."""
        self._restarted = True
        self._publish((self.stamp // 10**9 + 1) * 10**9)

    def tick(self) -> None:
        if self._arm.moves_unprompted():
            self._step()
        elif self._steady() > self._repeat_at:
            self._publish(self.stamp)

    def command(self, command: JointCommand) -> None:
        if command.stamp in (0, self.stamp) and command.values:
            self._arm.accept(command)
        if command.stamp == self.stamp or command.bare:
            self._step()

    def _step(self) -> None:
        if self._restarted:
            # Whoever answers has opened their bag by now, so this copy is sure to be recorded.
            self._restarted = False
            self._publish(self.stamp)
        dt = self._arm.step_seconds()
        self._arm.act(self.stamp, dt)
        self._arm.advance(dt)
        self._publish(self.stamp + round(dt * 1e9))

    def _publish(self, stamp: int) -> None:
        self.stamp, self._repeat_at = stamp, self._steady() + REPEAT_S
        self._arm.observe(stamp)
