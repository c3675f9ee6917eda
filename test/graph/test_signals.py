"""A stop signal may come between any two steps of the main thread."""

import itertools
import signal
import sys
import threading
import time

import pytest

from simreal_ros.graph.supervisor import signals_interrupt


def signal_at(step):
    """A trace function that runs the handler before that line of `threading`, as Python would."""
    steps = itertools.count()

    def trace(frame, event, _):
        if event == "line" and frame.f_globals is vars(threading) and next(steps) == step:
            signal.getsignal(signal.SIGTERM)(signal.SIGTERM, frame)
        return trace

    return trace


def test_a_signal_amid_a_wait_leaves_its_lock_free():
    for step in range(20):
        changed = threading.Condition(lock := threading.Lock())
        with pytest.raises(KeyboardInterrupt), signals_interrupt():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # or it could land in the tracer
            sys.settrace(signal_at(step))
            try:
                for _ in range(2):
                    with changed:
                        changed.wait(1e-5)
            finally:
                sys.settrace(None)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
            time.sleep(30)
        assert not lock.locked(), step


def test_a_signal_ends_a_wait_that_would_not_end():
    stopped = []
    with pytest.raises(KeyboardInterrupt), signals_interrupt(lambda: stopped.append(True)):
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM)).start()
        threading.Event().wait()
    assert stopped == [True]
