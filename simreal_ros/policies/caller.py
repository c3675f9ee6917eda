"""Calling a policy on a thread of its own, so that a call that hangs can be abandoned."""

import contextlib
import ctypes
import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from simreal_ros.plugins import describe_error

logger = logging.getLogger(__name__)

CLOSE_DEADLINE = 5.0


class Call:
    """One call of a policy. Once ``wait`` has returned true, it has a ``value`` or an ``error``."""

    __slots__ = ("_argument", "_done", "_function", "deadline", "error", "seconds", "started", "value")

    def __init__(self, function: Callable[[Any], Any], argument: Any, deadline: float) -> None:
        self._function, self._argument, self.deadline = function, argument, deadline
        # A bare lock wakes its waiter several times sooner than an Event does.
        self._done = threading.Lock()
        self._done.acquire()
        self.value: Any = None
        self.error: BaseException | None = None
        self.seconds: float | None = None
        self.started = time.perf_counter()

    def run(self, catch: type[BaseException] = BaseException) -> None:
        try:
            self.value = self._function(self._argument)
        except catch as error:
            self.error = error
        self.seconds = time.perf_counter() - self.started
        self._done.release()

    def wait(self, timeout: float) -> bool:
        return self.seconds is not None or self._done.acquire(timeout=max(timeout, 0.0))

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started if self.seconds is None else self.seconds


class PolicyThread:
    """Runs calls in order, on a thread that starts with the first."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()

    def run(self, call: Call) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=_work, args=(self._calls,), name="policy", daemon=True)
            self._thread.start()
        self._calls.put(call)

    def release(self, *, interrupt: bool = False) -> None:
        """Let the thread end, without waiting for it. The next call gets a new one."""
        if self._thread is None:
            return
        if interrupt:
            # A policy that spins would keep the interpreter from everyone else. One that is blocked in
            # native code meets this exception when it comes back, before it can touch its own state.
            thread_id = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))
        self._calls.put(None)
        self._thread, self._calls = None, queue.SimpleQueue()


def _work(calls: "queue.SimpleQueue[Call | None]") -> None:
    with contextlib.suppress(SystemExit):
        while (call := calls.get()) is not None:
            call.run()


def close_policy(policy: object) -> None:
    """Call the policy's ``close``, if it has one. One that hangs or fails there loses no result."""
    if (close := getattr(policy, "close", None)) is None:
        return
    thread, call = PolicyThread(), Call(lambda _: close(), None, CLOSE_DEADLINE)
    thread.run(call)
    done = call.wait(CLOSE_DEADLINE)
    thread.release(interrupt=not done)
    if not done or call.error is not None:
        reason = describe_error(call.error) if done and call.error else f"it took over {CLOSE_DEADLINE:g} s"
        logger.warning("The policy did not close: %s", reason)
