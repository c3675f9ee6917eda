"""Deadlines for a policy that is called on the main thread, in a process that may be ended for it."""

import os
import signal
import threading
import time

from simreal_ros.policies.caller import Call

HUNG_EXIT_CODE = 124
_GRACE_S = 2.0
_POLL_S = 0.1


class _Overdue(BaseException):
    """Not an Exception, which the policy might catch."""


class Watchdog:
    """Interrupts an overdue call with a signal, and ends the process if the call still does not return.

    Handing each call to another thread would cost a panel a quarter of its speed.
    """

    def __init__(self) -> None:
        self._call: Call | None = None
        signal.signal(signal.SIGUSR1, self._interrupt)
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def run(self, call: Call) -> None:
        try:
            self._call = call
            call.run()
        except _Overdue:  # The signal came just as the call returned.
            pass
        self._call = None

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
        os._exit(HUNG_EXIT_CODE)
