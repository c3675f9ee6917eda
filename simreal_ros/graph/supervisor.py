"""Runs a graph's processes without ``launch``, and leaves none behind."""

import _thread
import contextlib
import functools
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType

from simreal_ros.errors import SimrealError
from simreal_ros.graph.isolation import check_unclaimed
from simreal_ros.graph.process import Process, Stage
from simreal_ros.signals import STOP_SIGNALS, end_with_parent, on_signals

logger = logging.getLogger(__name__)

STAGE_TIMEOUT_S = 15.0


def start_child(
    command: Sequence[str],
    *,
    stdout: int | None = None,
    stderr: int | None = None,
    folder: Path | None = None,
) -> subprocess.Popen[bytes]:
    """Start a process that the terminal's keys do not reach, and that gets SIGTERM if we are killed."""
    tie = functools.partial(end_with_parent, signal.SIGTERM)
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        cwd=folder,
        start_new_session=True,
        preexec_fn=tie,
    )


def simreal_command() -> list[str]:
    """The command that runs ``simreal``. ``-P`` keeps files in the working folder from hiding a library."""
    safe = sys.version_info >= (3, 11) and Path(__file__).resolve().parents[2] != Path.cwd().resolve()
    return [sys.executable, *(["-P"] if safe else []), "-m", "simreal_ros"]


def command_line(process: Process) -> list[str]:
    if process.package is None:
        line = [*simreal_command(), *process.arguments]
    else:
        line = [find_executable(*process.package), *process.arguments]
    if process.namespace is not None:
        names = ["-r", f"__ns:={process.namespace}", "-r", f"__node:={process.name}"]
        line += ["--ros-args", *names, *process.ros_arguments]
    return line


def find_executable(package: str, name: str) -> str:
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    found = shutil.which(
        name, path=os.pathsep.join(f"{prefix}/lib/{package}" for prefix in prefixes if prefix)
    )
    if found is None:
        raise SimrealError(
            f"RViz needs the ROS package {package}. Install it and source ROS 2, or go without RViz."
        )
    return found


def _signal_again(thread: int, number: int) -> None:
    time.sleep(0.002)
    signal.pthread_kill(thread, number)


@contextlib.contextmanager
def signals_interrupt(first: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Make any stop signal call ``first`` and raise KeyboardInterrupt. Later ones are ignored.

    Raising inside ``threading`` would leave a lock held or release one twice. So there the signal is resent
    until the main thread has left that module, or is at the same instruction twice, and so is blocked.
    """
    last_step: tuple[FrameType, int] | None = None

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last_step
        while frame and frame.f_code is interrupt.__code__:  # This handler was itself interrupted.
            frame, last_step = frame.f_back, None
        if frame and frame.f_globals is vars(threading) and last_step != (frame, frame.f_lasti):
            last_step = frame, frame.f_lasti
            _thread.start_new_thread(_signal_again, (threading.get_ident(), number))  # takes no such lock
            return
        for each in STOP_SIGNALS:
            signal.signal(each, lambda *_: None)
        first()
        raise KeyboardInterrupt

    with on_signals(interrupt):
        yield


class Supervisor:
    """A context in which the processes run. Leaving it stops them, stage by stage."""

    def __init__(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        self._children: list[tuple[Process, subprocess.Popen[bytes]]] = []

    def __enter__(self) -> "Supervisor":
        check_unclaimed(self._processes)
        lines = [command_line(process) for process in self._processes]
        try:
            for process, line in zip(self._processes, lines, strict=True):
                # Results alone go to stdout, and nodes have none.
                self._children.append((process, start_child(line, stdout=2)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for stage in Stage:
            children = self.signal(stage)
            deadline = time.monotonic() + STAGE_TIMEOUT_S
            for process, child in children:
                try:
                    child.wait(max(0.0, deadline - time.monotonic()))
                except subprocess.TimeoutExpired:
                    logger.warning(
                        "%s did not stop within %g s, so it was killed.", process.label, STAGE_TIMEOUT_S
                    )
                    child.kill()
                    child.wait()

    def signal(self, stage: Stage) -> list[tuple[Process, subprocess.Popen[bytes]]]:
        """Ask one stage's processes to stop. Safe from any thread."""
        children = [(process, child) for process, child in self._children if process.stage is stage]
        for _, child in children:
            child.terminate()
        return children

    def ended(self) -> bool:
        """Whether a process has finished the graph's work. Raises if one has failed."""
        ended = [
            (p, child.returncode) for p, child in self._children if child.poll() is not None and p.essential
        ]
        for process, code in ended:
            if code:
                how = f"was killed by signal {-code}" if code < 0 else "failed, for the reason given above"
                raise SimrealError(f"The {process.label} process {how}. The graph is shut down.")
        return bool(ended)

    def check(self) -> None:
        """Raise unless the whole graph still runs."""
        if self.ended():
            raise SimrealError("A process of the graph has ended, so the rest are shut down.")

    def wait(self) -> None:
        while not self.ended():
            time.sleep(0.02)
