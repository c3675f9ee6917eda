"""Deadlines for a policy that is called on the main thread, in a process that may be ended for it."""

import os
import signal
import threading
import time

from simreal_ros.policies.caller import Call

HUNG_EXIT_CODES = (124, -signal.SIGALRM)
"""Of a process that its watchdog's thread ended, and of one that the kernel did."""
_GRACE_S = 2.0
_POLL_S = 0.1


class _Overdue(BaseException):
    """Not an Exception, which the policy might catch."""


def end_process_after(deadline: float | None) -> None:
    """Have the kernel end this process a little after ``deadline`` seconds, or with None cancel that.

    Native code that hangs with the GIL held lets no thread and no Python signal handler run.
    """
    signal.setitimer(signal.ITIMER_REAL, 0 if deadline is None else min(deadline + 2 * _GRACE_S, 1e8))


class Watchdog:
    """Interrupts an overdue call with a signal, and ends the process if the call still does not return.

    Handing each call to another thread would cost a panel a quarter of its speed.
    """

    def __init__(self) -> None:
        self._call: Call | None = None
        signal.signal(signal.SIGUSR1, self._interrupt)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def run(self, call: Call) -> None:
        try:
            self._call = call
            end_process_after(call.deadline)
            call.run()
        except _Overdue:  # The signal came just as the call returned.
            pass
        self._call = None
        end_process_after(None)

    def _interrupt(self, *_: object) -> None:
        if self._overdue_s() > 0:
            raise _Overdue

    def _overdue_s(self) -> float:
        call = self._call
        return 0.0 if call is None or call.seconds is not None else call.elapsed - call.deadline

    def _watch(self) -> None:
        while (overdue := self._overdue_s()) < _GRACE_S:
            if overdue > 0:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
            time.sleep(_POLL_S)
        os._exit(HUNG_EXIT_CODES[0])
