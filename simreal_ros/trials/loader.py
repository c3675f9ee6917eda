"""Which policies are in memory, and a wait for loading that says nothing of whose turn it is.

A cache would give the turn away: no wait would mean the same policy again. So either every checkpoint stays
loaded, or none does: each trial then loads its own afresh, and waits as long as the slowest has needed.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping

from simreal_ros.errors import SimrealError
from simreal_ros.trials.dialogue import Leave
from simreal_ros.trials.policy_process import PolicyProcess

KEEP_LOADED = 3
_MARGIN = 1.25
"""Over the slowest load so far, since a load that outlasts the wait can be noticed."""


class PolicyLoader:
    """``checkpoints`` names those of the ``policies`` of which at most ``keep`` are in memory at once."""

    def __init__(
        self,
        policies: Mapping[str, PolicyProcess],
        checkpoints: Collection[str] = (),
        keep: int = KEEP_LOADED,
    ) -> None:
        self._policies, self._checkpoints, self._keep = policies, checkpoints, keep
        self._slowest = 0.0
        self._began: float | None = None
        """When this turn's wait began. None where every policy is loaded already."""

    def load_each(self) -> Iterator[tuple[str, PolicyProcess, list[tuple[int, str]]]]:
        """Yield every policy as it loads, with what it logged, so that one that cannot run is named now."""
        in_turn = self._in_turn(self._policies)
        for name, policy in self._policies.items():
            if name not in self._checkpoints:
                policy.start()
        for name, policy in self._policies.items():
            policy.start()  # Checkpoints load one by one, as they will later, and so take as long.
            yield name, policy, policy.await_loaded()
            if name in in_turn:
                self._slowest = max(self._slowest, policy.load_seconds)
                policy.unload()

    def begin(self, name: str, in_play: Collection[str]) -> None:
        """Have the next policy load while the scene is set. ``in_play`` are all that may yet run."""
        in_turn = self._in_turn(in_play)
        staying = [policy for one, policy in self._policies.items() if one in in_play and one not in in_turn]
        for one in self._checkpoints:
            if self._policies[one] not in staying:
                self._policies[one].unload()
        # All that have ended, and not just the next, or the wait would say whose turn it is.
        for policy in staying:
            policy.start()
        with _unnamed():
            for policy in staying:
                policy.await_loaded()
        self._began = time.monotonic() if in_turn else None
        self._policies[name].start()

    def take(self, name: str, on_wait: Callable[[], None]) -> PolicyProcess:
        """The policy, loaded. ``on_wait`` is called before a wait, which is the same for any policy."""
        policy = self._policies[name]
        if self._began is None:
            return policy
        ready_at = self._began + _MARGIN * self._slowest
        if time.monotonic() < ready_at:
            on_wait()
        with _unnamed():
            policy.await_loaded()
        if name in self._checkpoints:
            self._slowest = max(self._slowest, policy.load_seconds)
        time.sleep(max(0.0, ready_at - time.monotonic()))
        return policy

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for policy in self._policies.values():
                stack.callback(policy.close)

    def _in_turn(self, in_play: Collection[str]) -> list[str]:
        """The checkpoints that must take turns in memory: all of those in play, or none."""
        checkpoints = [name for name in self._checkpoints if name in in_play]
        return checkpoints if len(checkpoints) > self._keep else []


@contextlib.contextmanager
def _unnamed() -> Iterator[None]:
    try:
        yield
    except SimrealError:
        raise Leave(
            "A policy did not load again, or its server is gone or replaced. Check that all are served, and "
            "that no checkpoint has changed."
        ) from None
